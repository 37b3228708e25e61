// The routes under /_console/api/.
import { z } from "zod";
import { presentKey } from "../../runtime/auth/credentials.js";
import type { IssuedKey, StoredKey } from "../../runtime/auth/keyring.js";
import { malformed } from "../http/message.js";
import { isCallerName } from "../../core/model/auth.js";
import { Refusal, refuseInput } from "../../core/model/errors.js";
import type { Uploads } from "../../core/model/files.js";
import { isObject, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import type { Service } from "../service/service.js";
import { listTenants } from "../../store/tenants.js";
import { isUnstorable } from "../../core/values/text.js";
import { DURATION, parseDuration } from "../../core/values/units.js";
import { listEvents, readHistory } from "./events.js";
import { countAll, findResource, PAGE, readRecord, runOperation, searchRecords } from "./records.js";
import { describeSpec } from "./spec.js";
import { listTenantTimers, retryTimer } from "./timers.js";
import type { KeyView, SpecProblem, Status } from "./types.js";
import { linkFile } from "./uploads.js";
import { showTime } from "./values.js";

/** What the console uses of a sandbox. It does not import one, because `serve` must not load it. */
export interface SandboxFacts {
  readonly revision: number;
  readonly problem: SpecProblem | undefined;
  readonly key: IssuedKey;
  readonly tenants: { list(): string[]; has(tenant: string): boolean };
}

export interface Call {
  readonly service: Service;
  readonly sandbox?: SandboxFacts;
  readonly tenant: string;
  readonly query: URLSearchParams;
  readonly body: Json;
  readonly uploads?: Uploads;
  readonly origin: string;
}

const MOST_TENANTS = 200;

const text = z.string().refine((value) => !isUnstorable(value), "must be well-formed text");
const object = z.custom<JsonObject>(isObject, "must be an object");

const BODIES = {
  run: z.strictObject({
    operation: text,
    id: text.optional(),
    revision: z.int().optional(),
    input: object.optional(),
    subject: text.refine(isCallerName, 'must have 1 to 255 characters and not start with "$"').optional(),
  }),
  link: z.strictObject({ resource: text, id: text, field: text, index: z.int().min(0) }),
  timer: z.strictObject({ resource: text, record: text, transition: text }),
  key: z.strictObject({
    subject: text.optional(),
    roles: z.array(text).optional(),
    scheme: text.optional(),
    claims: object.optional(),
    expires: z.string().regex(DURATION, "must be a duration such as 2h or 30d").optional(),
  }),
  revoke: z.strictObject({ id: text }),
};

function parse<T>(schema: z.ZodType<T>, body: Json): T {
  const { success, data, error } = schema.safeParse(body);
  if (success) return data;
  throw refuseInput(
    error.issues.map(({ path, code, message }) => ({ path: path as Path, code, detail: message })),
  );
}

function readPageNumber(query: URLSearchParams): number {
  const page = query.get("page") ?? "1";
  if (/^[1-9]\d{0,5}$/.test(page)) return Number(page);
  throw malformed('"page" must be a whole number from 1.');
}

function resourceOf({ service, query }: Call): Resource {
  return findResource(service.model, query.get("resource") ?? "");
}

function showKey(
  { id, subject, roles, hint, createdAt, endsAt, expiresAt }: StoredKey,
  now: number,
): KeyView {
  const status =
    endsAt === undefined || endsAt > now ? "active" : endsAt === expiresAt ? "expired" : "revoked";
  const times = {
    createdAt: showTime(createdAt),
    endsAt: endsAt === undefined ? undefined : showTime(endsAt),
  };
  return { id, subject, roles, hint, status, ...times };
}

function readStatus({ service, sandbox, tenant }: Call): Status {
  const now = service.engine.clock.now(tenant);
  return {
    now: showTime(now),
    aheadMs: Math.max(0, now - Date.now()),
    sandbox: sandbox && {
      revision: sandbox.revision,
      problem: sandbox.problem,
      ownsTenant: sandbox.tenants.has(tenant),
      key: tenant === sandbox.key.tenant ? presentKey(service.model.auth, sandbox.key) : undefined,
    },
  };
}

export const ROUTES: Readonly<Record<string, (call: Call) => object | Promise<object>>> = {
  "GET status": readStatus,
  "GET spec": ({ service }) => describeSpec(service.model),
  "GET tenants": async ({ service, sandbox }) => {
    const stored = await listTenants(service.engine.database.reader, MOST_TENANTS);
    return { data: [...new Set([...(sandbox?.tenants.list().slice(0, MOST_TENANTS) ?? []), ...stored])] };
  },
  "GET counts": ({ service, tenant }) => countAll(service.engine, tenant),
  "GET records": (call) =>
    searchRecords(call.service.engine, call.tenant, resourceOf(call), {
      filters: call.query.getAll("where"),
      sort: call.query.get("sort") ?? undefined,
      page: readPageNumber(call.query),
      trashed: call.query.has("trashed"),
    }),
  "GET record": (call) =>
    readRecord(call.service.engine, call.tenant, resourceOf(call), call.query.get("id") ?? ""),
  "GET history": (call) =>
    readHistory(call.service.engine, call.tenant, resourceOf(call), call.query.get("id") ?? ""),
  "GET events": ({ service, tenant, query, origin }) =>
    listEvents(service.engine, tenant, {
      type: query.get("type") ?? undefined,
      page: readPageNumber(query),
      origin,
    }),
  "GET timers": async ({ service, tenant, query }) => {
    const timers = await listTenantTimers(service.engine, tenant, query.has("parked"), PAGE + 1);
    return { data: timers.slice(0, PAGE), hasMore: timers.length > PAGE };
  },
  "GET keys": async ({ service, tenant }) => ({
    data: (await service.keys.list(tenant))
      .toReversed()
      .map((key) => showKey(key, service.engine.clock.now(tenant))),
  }),
  "POST run": ({ service, tenant, body, uploads }) =>
    runOperation(service.engine, tenant, parse(BODIES.run, body), uploads),
  "POST link": async ({ service: { engine, model }, tenant, body }) => {
    const { resource, ...address } = parse(BODIES.link, body);
    return { id: address.id, link: await linkFile(engine, tenant, findResource(model, resource), address) };
  },
  "POST timers/retry": ({ service, tenant, body }) =>
    retryTimer(service.engine, { ...parse(BODIES.timer, body), tenant }).then(() => ({})),
  "POST keys": async ({ service, tenant, body }) => {
    const { expires, ...request } = parse(BODIES.key, body);
    const key = await service.keys.create({ ...request, tenant, expires: parseDuration(expires ?? "") });
    return { id: key.id, secret: key.secret, ...presentKey(service.model.auth, key) };
  },
  "POST keys/revoke": async ({ service, tenant, body }) => {
    const { id } = parse(BODIES.revoke, body);
    if (!(await service.keys.list(tenant)).some((key) => key.id === id))
      throw new Refusal("not_found", "The tenant has no such key.");
    await service.keys.revoke(id);
    return { id };
  },
};
