// The routes under /_sandbox.
import { unescape } from "node:querystring";
import { z } from "zod";
import { presentKey } from "../../runtime/auth/credentials.js";
import type { IssuedKey, KeyRequest } from "../../runtime/auth/keyring.js";
import { malformed, type WireReply, type WireRequest } from "../../server/http/message.js";
import { json } from "../../server/http/own.js";
import { QueryParameters } from "../../server/http/query.js";
import { Refusal } from "../../core/model/errors.js";
import { getOwn, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import { runAsSystem } from "../../runtime/engine/system.js";
import { accountsOf, DIRECTORY, foldAddress, type AccountScheme } from "../../core/model/accounts.js";
import { writeExact } from "../../core/model/exact-json.js";
import { randomText } from "../../core/values/random.js";
import { logInPerson } from "../../data/people/log-in.js";
import { expireLogins, forgetThrottles } from "../../data/people/logins.js";
import { applySeed } from "../../data/seed/apply.js";
import { parseSeed } from "../../data/seed/read.js";
import type { Service } from "../../server/service/service.js";
import { DURATION, parseDuration } from "../../core/values/units.js";
import { listEvents } from "./events.js";
import type { Faults } from "./faults.js";
import { inboxUrlOf, isMailTo, type Inbox, type Message } from "./inbox.js";
import type { Entry } from "./journal.js";
import type { RequestLog } from "./requests.js";
import type { Tenants } from "./tenants.js";
import { NO_CONTENT, parse, readInput } from "./wire.js";

export interface RouteParts {
  readonly service: Service;
  readonly tenants: Tenants;
  readonly faults: Faults;
  readonly inbox: Inbox;
  readonly requests: RequestLog;
  readonly revision: number;
  readonly problem: object | undefined;
}

interface Call {
  /** Empty outside a tenant's routes. */
  readonly tenant: string;
  readonly body: Json;
  readonly query: QueryParameters;
  readonly origin: string;
}

type Route = (parts: RouteParts, call: Call) => WireReply | Promise<WireReply>;

const A_DURATION = "must be a duration such as 500ms, 30s, 5m, 2h or 7d";
const A_COUNT = 'must be a whole number from 1, or "always"';
const duration = z.string().regex(DURATION, A_DURATION);
const anyJson = z.custom<Json>();

const BODIES = {
  none: z.strictObject({}),
  key: z.strictObject({
    subject: z.string().optional(),
    roles: z.array(z.string()).optional(),
    claims: z.custom<JsonObject>(isObject, "must be an object").optional(),
    scheme: z.string().optional(),
    expires: duration.optional(),
  }),
  person: z.strictObject({
    email: z.string().optional(),
    password: z.string().max(1024, "must have at most 1024 characters").optional(),
    roles: z.array(z.string()).optional(),
    profile: z.custom<JsonObject>(isObject, "must be an object").optional(),
  }),
  address: z.strictObject({ email: z.string() }),
  clock: z.strictObject({ advance: duration }),
  restore: z.strictObject({ snapshot: z.string() }),
  run: z.strictObject({
    operation: z.string(),
    id: z.union([z.string(), z.number()], "must be a string or a number").optional(),
    input: anyJson.optional(),
  }),
  fault: z.strictObject({
    operation: z.string(),
    error: z.string().optional(),
    delay: duration.optional(),
    drop: z.enum(["before", "after"], 'must be "before" or "after"').optional(),
    times: z.union([z.int(A_COUNT).min(1, A_COUNT), z.literal("always")], A_COUNT).optional(),
  }),
};

function readKeyRequest(body: Json): Omit<KeyRequest, "tenant"> {
  const { expires, ...rest } = parse(BODIES.key, body);
  return { ...rest, expires: expires === undefined ? undefined : parseDuration(expires) };
}

function showKey({ model }: Service, key: IssuedKey): JsonObject {
  return { key: key.secret, subject: key.subject, ...presentKey(model.auth, key) };
}

function showTenant({ engine }: Service, tenant: string): JsonObject {
  const now = engine.clock.now(tenant);
  // Rounded, as the two clocks are not read in the same instant.
  const ahead = Math.max(0, Math.round((now - Date.now()) / 100) * 100);
  return { tenant, now: new Date(now).toISOString(), ahead_ms: ahead, inbox_url: inboxUrlOf(tenant) };
}

function listAfter(entries: readonly Entry[], query: QueryParameters): WireReply {
  const after = query.take("after") ?? "0";
  query.refuseRest();
  if (!/^\d{1,15}$/.test(after)) throw malformed('"after" must be the seq of an entry.');
  return json(200, { data: entries.filter(({ seq }) => seq > Number(after)) });
}

function listMessages(messages: readonly Message[], query: QueryParameters): WireReply {
  const to = query.take("to");
  // A plus in a query that was not encoded arrives as a space.
  const wanted = foldAddress(to ?? "").replaceAll(" ", "+");
  return listAfter(to === undefined ? messages : messages.filter((one) => isMailTo(one, wanted)), query);
}

function findScheme({ model }: Service): AccountScheme {
  const scheme = accountsOf(model.auth);
  if (scheme !== undefined) return scheme;
  throw new Refusal("not_found", 'The spec has no scheme of the type "account", so it has no people.');
}

async function addPerson({ service }: RouteParts, { tenant, body }: Call): Promise<WireReply> {
  const { header = "Authorization", scheme } = findScheme(service);
  const { email = `${randomText(16).toLowerCase()}@example.com`, ...rest } = parse(BODIES.person, body);
  const { expiresAt, ...person } = await logInPerson(service.engine, tenant, { ...rest, email });
  const headers = {
    [header]: [...scheme.slice(0, 1), person.token].join(" "),
    [service.model.auth.tenantHeader ?? "Tenant"]: tenant,
  };
  return json(201, { ...person, expires_at: new Date(expiresAt).toISOString(), tenant, headers });
}

/** The routes of a tenant that `/accounts` has too. */
const SHARED = /^\/(?:clock|events|faults|inbox|requests)\/?$/;

const ROUTES: Readonly<Record<string, Readonly<Record<string, Route>>>> = {
  "": {
    GET: ({ service, revision, problem = null }) =>
      json(200, { service: service.model.service.name, revision, problem }),
  },
  "/inbox": { GET: ({ inbox }, { query }) => listMessages(inbox.list(), query) },
  "/requests": { GET: ({ requests }, { query }) => listAfter(requests.list(), query) },
  "/accounts": { GET: ({ service }) => json(200, showTenant(service, DIRECTORY)) },
  "/accounts/expire": {
    POST: ({ service }, { body }) =>
      expireLogins(service.engine, parse(BODIES.address, body).email).then(() => NO_CONTENT),
  },
  "/accounts/throttles": { DELETE: ({ service }) => forgetThrottles(service.engine).then(() => NO_CONTENT) },
  "/tenants": {
    GET: ({ service, tenants }) =>
      json(200, { data: tenants.list().map((name) => showTenant(service, name)) }),
    POST: async ({ service, tenants }, { body }) => {
      const key = await tenants.create(readKeyRequest(body));
      return json(201, { ...showTenant(service, key.tenant), ...showKey(service, key) });
    },
  },
  "/tenants/{}": {
    GET: ({ service }, { tenant }) => json(200, showTenant(service, tenant)),
    DELETE: ({ tenants }, { tenant }) => tenants.delete(tenant).then(() => NO_CONTENT),
  },
  "/tenants/{}/clock": {
    POST: async ({ tenants }, { tenant, body }) => {
      const now = await tenants.advance(tenant, parseDuration(parse(BODIES.clock, body).advance) ?? 0);
      return json(200, { now: new Date(now).toISOString() });
    },
  },
  "/tenants/{}/keys": {
    POST: async ({ service }, { tenant, body }) => {
      const key = await service.keys.create({ ...readKeyRequest(body), tenant });
      return json(201, { id: key.id, ...showKey(service, key) });
    },
  },
  "/tenants/{}/people": { POST: addPerson },
  "/tenants/{}/seed": {
    POST: async ({ service: { model, engine } }, { tenant, body }) => {
      const seed = parseSeed(model, writeExact(body, 1), "seed.json");
      return json(200, await applySeed(engine, seed, { tenant }));
    },
  },
  "/tenants/{}/reset": {
    POST: async ({ tenants }, { tenant, body }) => {
      parse(BODIES.none, body);
      await tenants.reset(tenant);
      return NO_CONTENT;
    },
  },
  "/tenants/{}/snapshots": {
    POST: async ({ tenants }, { tenant, body }) => {
      parse(BODIES.none, body);
      return json(201, { snapshot: await tenants.snapshot(tenant) });
    },
  },
  "/tenants/{}/restore": {
    POST: ({ tenants }, { tenant, body }) =>
      tenants.restore(tenant, parse(BODIES.restore, body).snapshot).then(() => NO_CONTENT),
  },
  "/tenants/{}/run": {
    POST: async ({ service }, { tenant, body }) =>
      json(200, await runAsSystem(service.engine, { ...parse(BODIES.run, body), tenant })),
  },
  "/tenants/{}/events": {
    GET: async ({ service }, { tenant, query, origin }) => {
      const [type, after] = [query.take("type"), query.take("after")];
      query.refuseRest();
      return json(200, await listEvents(service.engine, tenant, { type, after, origin }));
    },
  },
  "/tenants/{}/inbox": {
    GET: ({ inbox }, { tenant, query }) => listMessages(inbox.list(tenant), query),
    DELETE: ({ inbox }, { tenant }) => (inbox.clear(tenant), NO_CONTENT),
  },
  "/tenants/{}/requests": {
    GET: ({ requests }, { tenant, query }) => listAfter(requests.list(tenant), query),
    DELETE: ({ requests }, { tenant }) => (requests.clear(tenant), NO_CONTENT),
  },
  "/tenants/{}/faults": {
    GET: ({ faults }, { tenant }) => json(200, { data: faults.list(tenant) }),
    POST: ({ faults }, { tenant, body }) => json(201, faults.add(tenant, parse(BODIES.fault, body))),
    DELETE: ({ faults }, { tenant }) => (faults.clear(tenant), NO_CONTENT),
  },
};

export function isSandboxUrl(url: string): boolean {
  return /^\/_sandbox(?:[/?]|$)/.test(url);
}

/** Answers a request that the guard has admitted, or throws. */
export async function answerRoute(parts: RouteParts, request: WireRequest): Promise<WireReply> {
  const [, path = "", query = ""] = /^\/_sandbox([^?]*)\??(.*)$/s.exec(request.url) ?? [];
  const [, ofAccounts] = /^\/accounts(\/.*|)$/s.exec(path) ?? [];
  const isShared = SHARED.test(ofAccounts ?? "");
  const [, name, below] = isShared
    ? ["", DIRECTORY, ofAccounts]
    : (/^\/tenants\/([^/]+)(.*)$/s.exec(path) ?? []);
  const methods = getOwn(ROUTES, (name === undefined ? path : `/tenants/{}${below}`).replace(/\/$/, ""));
  if (methods === undefined) throw new Refusal("not_found", "The sandbox has no such route.");
  const route = getOwn(methods, request.method === "HEAD" ? "GET" : request.method);
  if (route === undefined) {
    const allow = Object.keys(methods).join(", ");
    throw new Refusal("method_not_allowed", `This path takes ${allow}.`, { allow });
  }
  const tenant = unescape(name ?? "");
  const body = request.method === "POST" ? await readInput(parts.service.model, request) : {};
  if (ofAccounts !== undefined) findScheme(parts.service);
  else if (tenant === DIRECTORY)
    throw new Refusal("not_found", `${DIRECTORY} is no tenant. Its routes are under /_sandbox/accounts.`);
  else if (name !== undefined) parts.tenants.check(tenant);
  return route(parts, { tenant, body, query: new QueryParameters(query), origin: request.origin });
}
