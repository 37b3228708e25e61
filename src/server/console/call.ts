// What a route of the console is given, and how it reads that.
import { z } from "zod";
import { Refusal, refuseInput } from "../../core/model/errors.js";
import type { Uploads } from "../../core/model/files.js";
import { isObject, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { listingOf } from "../../core/model/operations.js";
import type { Condition } from "../../core/model/query.js";
import type { Resource } from "../../core/model/resource.js";
import type { Identity } from "../../core/model/scheme.js";
import type { Values } from "../../core/model/value.js";
import { isUnstorable, quote } from "../../core/values/text.js";
import type { IssuedKey } from "../../runtime/auth/keyring.js";
import { selectAll, type Actor, type PageCall } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { malformed, type WireRequest } from "../http/message.js";
import type { Service } from "../service/service.js";
import { isBrowsable } from "./fields.js";
import { PAGE, type Caught, type SpecProblem, type Visitor } from "./types.js";

/** What the console uses of a sandbox. It does not import one, because `serve` must not load it. */
export interface SandboxFacts {
  readonly revision: number;
  readonly problem: SpecProblem | undefined;
  readonly key: IssuedKey;
  readonly tenants: { list(): string[]; has(tenant: string): boolean };
  readonly inbox: { list(tenant: string): readonly Caught[]; urlOf(tenant: string): string };
}

/** Who works, and in which tenant. */
export interface Desk {
  readonly engine: Engine;
  readonly tenant: string;
  /** The system, with the operator who has signed in, if one has. */
  readonly actor: Actor;
  /** Who the API takes that operator for here. */
  readonly placed?: Identity;
}

export interface Call extends Desk {
  readonly service: Service;
  readonly sandbox?: SandboxFacts;
  /** The sandbox's revision at which its data was last dropped. */
  readonly droppedAt?: number;
  readonly visitor: Visitor;
  readonly request: WireRequest;
  readonly query: URLSearchParams;
  readonly body: Json;
  readonly uploads?: Uploads;
}

export const text = z.string().refine((value) => !isUnstorable(value), "must be well-formed text");
export const object = z.custom<JsonObject>(isObject, "must be an object");

export function parse<T>(schema: z.ZodType<T>, body: Json): T {
  const { success, data, error } = schema.safeParse(body);
  if (success) return data;
  throw refuseInput(
    error.issues.map(({ path, code, message }) => ({ path: path as Path, code, detail: message })),
  );
}

/** How many come before the page that a query asks for. */
export function readOffset(query: URLSearchParams): number {
  const page = query.get("page") ?? "1";
  if (/^[1-9]\d{0,5}$/.test(page)) return (Number(page) - 1) * PAGE;
  throw malformed('"page" must be a whole number from 1.');
}

export function findResource(model: Model, name: string | null): Resource {
  const resource = model.resources.get(name ?? "");
  if (resource !== undefined && isBrowsable(resource)) return resource;
  throw new Refusal("not_found", `The spec has no resource ${quote(name ?? "")}.`);
}

/** Asks for records of any resource, also one whose spec has no list. Newest first, unless `query` has an order. */
export function pageOf(
  resource: Resource,
  query: Pick<PageCall, "where" | "limit"> & Partial<PageCall>,
): PageCall {
  const order = { field: resource.createdField, descending: true };
  return { output: "page", operation: listingOf(resource), selection: selectAll(resource), order, ...query };
}

/** The newest matches, in the trash or not. Where they are large, there may be fewer. */
export async function readSome(
  { engine, actor }: Desk,
  resource: Resource,
  where: Condition,
  limit: number,
): Promise<Values[]> {
  const operation = { ...listingOf(resource), finds: "any" } as const;
  const { records } = await engine.execute(
    actor,
    pageOf(resource, { operation, where, limit, elastic: true }),
  );
  return records.map(({ values }) => values);
}

export function countWhere(
  { engine, actor }: Desk,
  resource: Resource,
  where: Condition,
  operation = listingOf(resource),
): Promise<number> {
  return engine.execute(actor, pageOf(resource, { operation, where, limit: 0, counted: true }), {
    render: ({ total = 0 }) => total,
  });
}

export function isAmong(field: string, values: readonly (string | number)[]): Condition {
  return { op: "in", field, values: [...new Set(values)] };
}
