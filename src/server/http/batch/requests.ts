// The requests in a batch, as requests of their own, and the names by which they use each other's ids.
import { parseExact, writeExact } from "../../../core/model/exact-json.js";
import { Refusal, refuseInput, type Violation } from "../../../core/model/errors.js";
import type { Json, JsonObject } from "../../../core/model/json.js";
import type { Model } from "../../../core/model/model.js";
import type { Id } from "../../../core/model/value.js";
import { mapLeaves } from "../../../core/versions/paths.js";
import { takeFromQuery } from "../../../core/wire/pairs.js";
import type { Admitted, WireReply, WireRequest } from "../message.js";

export interface Asked {
  readonly method: string;
  readonly path: string;
  readonly body?: Json;
  readonly headers?: Readonly<Record<string, string>>;
  readonly name?: string;
}

/** By name, the ids of the requests so far. One that gave no record has none. */
export type Ids = ReadonlyMap<string, Id | undefined>;

const IN_URL = /(?:\{|%7[Bb])(\w+)(?:\}|%7[Dd])/g;
const WHOLE = /^\{(\w+)\}$/;
/** They describe the batch's own body, or ask for what a reply in a batch cannot be. */
const NOT_INHERITED = /^(content-|transfer-encoding$|accept$|expect$|last-event-id$)/;

/** The headers that a request has for itself. All others are the batch's. */
function listOwnHeaders({ limits }: Model): string[] {
  return [
    "if-match",
    "if-none-match",
    ...(limits.idempotency.header ? [limits.idempotency.header.toLowerCase()] : []),
  ];
}

/** `find` gives what stands for a name, or nothing to leave it. In a body, only a whole value is a name. */
function replaceNames(asked: Asked, find: (name: string) => Id | undefined): Asked {
  const inUrl = (written: string, name: string): string => {
    const id = find(name);
    return id === undefined ? written : encodeURIComponent(id);
  };
  const inBody = (leaf: Json): Json =>
    (typeof leaf === "string" ? find(WHOLE.exec(leaf)?.[1] ?? "") : undefined) ?? leaf;
  const { path, body } = asked;
  return {
    ...asked,
    path: path.replace(IN_URL, inUrl),
    body: body === undefined ? body : mapLeaves(body, [], inBody),
  };
}

export function checkParts(model: Model, requests: readonly Asked[]): void {
  const violations: Violation[] = [];
  const [allowed, names] = [listOwnHeaders(model), requests.map(({ name }) => name)];
  const places = new Map([...names.entries()].toReversed().map(([at, name]) => [name, at]));
  for (const [at, asked] of requests.entries()) {
    const blame = (code: string, detail: string, ...path: string[]): undefined =>
      void violations.push({ path: ["requests", at, ...path], code, detail });
    if (asked.name !== undefined && places.get(asked.name) !== at)
      blame("unique", "is an earlier request's", "name");
    for (const header of Object.keys(asked.headers ?? {}))
      if (!allowed.includes(header.toLowerCase()))
        blame(
          "forbidden",
          `cannot differ from the batch's. Only these can: ${allowed.join(", ")}`,
          "headers",
          header,
        );
    replaceNames(asked, (name) =>
      (places.get(name) ?? -1) >= at ? blame("ref", `uses {${name}} before that request has run`) : undefined,
    );
  }
  if (violations.length > 0) throw refuseInput(violations);
}

function findId(ids: Ids, name: string): Id | undefined {
  const id = ids.get(name);
  if (id !== undefined || !ids.has(name)) return id;
  throw new Refusal("malformed_request", `This request uses {${name}}, and that request gave no record.`);
}

export function usesNames(asked: Asked, requests: readonly Asked[]): boolean {
  let found = false;
  replaceNames(
    asked,
    (name) => void (found ||= name !== "" && requests.some((other) => other.name === name)),
  );
  return found;
}

export function withIds(asked: Asked, ids: Ids): Asked {
  return ids.size === 0 ? asked : replaceNames(asked, (name) => findId(ids, name));
}

function toBody(body: Json | undefined): WireRequest["readBody"] {
  const bytes = Buffer.from(body === undefined ? "" : writeExact(body));
  return (limit) => Promise.resolve(bytes.length > limit ? undefined : bytes);
}

/** With the batch's credentials, tenant and version. */
export function toRequest(
  model: Model,
  { request }: Admitted,
  { method, path, body, headers = {} }: Asked,
): WireRequest {
  const own = listOwnHeaders(model);
  const inherited = Object.entries(request.headers).filter(
    ([name]) => !NOT_INHERITED.test(name) && !own.includes(name),
  );
  const sent = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
  const carriers = new Set(model.auth.schemes.flatMap(({ query }) => query ?? []));
  const credentials = new URLSearchParams([
    ...takeFromQuery(request.url.replace(/^[^?]*\??/, ""), carriers).taken,
  ]).toString();
  const { address, origin, prefix } = request;
  return {
    method,
    url: credentials === "" ? path : `${path}${path.includes("?") ? "&" : "?"}${credentials}`,
    headers: Object.fromEntries([
      ...inherited,
      ...sent,
      ["content-type", "application/json"],
    ]) as WireRequest["headers"],
    address,
    origin,
    prefix,
    readBody: toBody(body),
  };
}

/** A request that was admitted with names in it, once their ids are known. */
export function fillIn(exchange: Admitted, asked: Asked, ids: Ids): Admitted {
  const inUrl = (path: string): string => withIds({ ...asked, path, body: undefined }, ids).path;
  const inParameter = (text: string): string =>
    text.replace(/\{(\w+)\}/g, (written, name: string) => String(findId(ids, name) ?? written));
  const { body } = withIds(asked, ids);
  return {
    ...exchange,
    path: inUrl(exchange.path),
    query: inUrl(exchange.query),
    parameters: new Map(Array.from(exchange.parameters, ([name, text]) => [name, inParameter(text)])),
    request: { ...exchange.request, readBody: toBody(body) },
    body: exchange.body === undefined ? undefined : (body ?? {}),
  };
}

/** As the batch's reply holds it. */
export function toEntry({ status, headers, body }: WireReply): JsonObject {
  const isJson = body !== undefined && /[/+]json\s*(;|$)/i.test(headers["content-type"] ?? "");
  return { status, body: isJson ? (parseExact(body) as Json) : body };
}
