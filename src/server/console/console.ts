// Puts the console in front of a service's handler.
import { hasFormat } from "../http/body.js";
import { malformed, type Handler, type WireReply, type WireRequest } from "../http/message.js";
import { json, problem, readJson, toRefusal } from "../http/own.js";
import { DEFAULT_TENANT, isCallerName } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import { getOwn, isObject, type Json } from "../../core/model/json.js";
import { createId } from "../../core/values/random.js";
import { readPairs } from "../../core/wire/pairs.js";
import type { Service } from "../service/service.js";
import { Door, type Access, type Entrance } from "./access.js";
import { DOWNLOADS, READS, WRITES } from "./api.js";
import type { Call, SandboxFacts } from "./call.js";
import { PAGE_FILE, readStaticFile } from "./files.js";
import { findTenant } from "./tenants.js";
import { withUploads } from "./uploads.js";

export interface ConsoleHost extends Entrance {
  /** Asked at each request, because a reload replaces the service. */
  readonly service: () => Service;
  readonly sandbox?: SandboxFacts;
  /** The reload that is under way, if one is, and the sandbox's revision at which one last dropped the data. */
  readonly reloads?: { readonly current?: Promise<void>; readonly droppedAt?: number };
  /** Hears of each write, download and sign-in, and of credentials that were wrong. */
  readonly audit?: (entry: Readonly<Record<string, string | number | undefined>>) => void;
}

/** A request, with its path below the console's and its query. */
interface Visit {
  readonly request: WireRequest;
  readonly path: string;
  readonly search: string;
}

const CONSOLE_URL = /^\/_console(?:\/([^?]*))?(?:\?(.*))?$/s;

const SAFETY_HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
};

const CHALLENGE = { "www-authenticate": "Bearer" };

/** Room for the ids of a recovery, however small a spec's bodies are. */
const LEAST_BODY = 512 * 1024;
const SIGN_IN_BODY = 8 * 1024;

function refuse({ engine }: Service, error: unknown): WireReply {
  const refusal = toRefusal(error, engine.observe, "a request from the console");
  const reply = problem(refusal, refusal.message, refusal.code === "otp_required" ? 401 : 409);
  return reply.status === 401 ? { ...reply, headers: { ...reply.headers, ...CHALLENGE } } : reply;
}

function readInput(
  { model: { limits, exact } }: Service,
  request: WireRequest,
  most?: number,
): Promise<Json> {
  // The input is one level down, beside the operation's name.
  const body = most ?? Math.max(LEAST_BODY, limits.body + 4096);
  return readJson(request, { ...limits, body, nesting: limits.nesting + 2 }, exact);
}

function openCall(host: ConsoleHost, service: Service, { request, search }: Visit, access: Access): Call {
  const { engine, model } = service;
  const query = new URLSearchParams(readPairs(search));
  if ([...query.values()].some((value) => value.includes("\0"))) throw malformed("The query holds a NUL.");
  const tenant = query.get("tenant") ?? DEFAULT_TENANT;
  if (!isCallerName(tenant)) throw malformed('A tenant has 1 to 255 characters and does not start with "$".');
  const actor = {
    ...engine.system(tenant),
    operator: access.operator && { ...access.operator, tenant },
    requestId: createId("console_"),
    deadline: performance.now() + model.limits.timeout,
  };
  const { sandbox, reloads } = host;
  const { visitor } = access;
  return {
    service,
    engine,
    sandbox,
    droppedAt: reloads?.droppedAt,
    tenant,
    actor,
    visitor,
    request,
    query,
    body: {},
  };
}

async function checkWriter({ engine, tenant, visitor, actor }: Call, path: string): Promise<void> {
  if (visitor.readOnly) throw new Refusal("forbidden", "Your role may look, but not change anything.");
  // A write would bring the tenant into being.
  if (
    actor.operator !== undefined &&
    path !== "tenants/move" &&
    (await findTenant(engine, tenant)) === undefined
  )
    throw new Refusal("not_found", "There is no such tenant.");
}

/** Only what runs an operation, or says which may run, needs it. A tenant that is not there has no place for anyone. */
async function place(call: Call, path: string, { placeIn }: Access): Promise<Call> {
  const isNeeded = path === "run" || path === "status";
  if (!isNeeded || placeIn === undefined || call.visitor.readOnly) return call;
  return (await findTenant(call.engine, call.tenant))
    ? { ...call, placed: await placeIn(call.tenant) }
    : call;
}

async function callApi(
  host: ConsoleHost,
  service: Service,
  visit: Visit,
  access: Access,
): Promise<WireReply> {
  const { request, path } = visit;
  const key = `${request.method} ${path}`;
  const route = getOwn(READS, key) ?? getOwn(DOWNLOADS, key) ?? getOwn(WRITES, key);
  if (route === undefined) throw new Refusal("not_found", "The console has no such route.");
  const opened = await place(openCall(host, service, visit, access), path, access);
  const record = ({ body, tenant, query, actor }: Call, more: { id?: string; refused?: string }): void =>
    host.audit?.({
      action: isObject(body) && typeof body.operation === "string" ? body.operation : path,
      tenant,
      address: request.address,
      resource: query.get("resource") ?? undefined,
      by: actor.operator?.id,
      request_id: actor.requestId,
      ...more,
    });
  const refuseWrite = (call: Call, error: unknown): never => {
    if (key in WRITES && error instanceof Refusal) record(call, { refused: error.code });
    throw error;
  };
  if (key in WRITES) await checkWriter(opened, path).catch((error: unknown) => refuseWrite(opened, error));
  const answer = async (call: Call): Promise<WireReply> => {
    const started = performance.now();
    const result = await Promise.resolve(route(call)).catch((error: unknown) => refuseWrite(call, error));
    if (!(key in READS)) record(call, { id: (result as { id?: string }).id });
    const reply = path.endsWith(".csv") ? (result as WireReply) : json(200, result);
    // The page asks the less often, the longer an answer takes.
    const timing = `work;dur=${(performance.now() - started).toFixed(1)}`;
    return { ...reply, headers: { ...reply.headers, "cache-control": "no-store", "server-timing": timing } };
  };
  if (path === "run" && service.engine.files !== undefined && hasFormat(request, "multipart"))
    return await withUploads(opened, answer);
  return await answer(
    request.method === "POST" ? { ...opened, body: await readInput(service, request) } : opened,
  );
}

async function enter(host: ConsoleHost, door: Door, service: Service, visit: Visit): Promise<WireReply> {
  const { request, path } = visit;
  const { method, address, headers } = request;
  const note = (error: unknown): never => {
    const isGuess = path === "sign-in" || headers.authorization !== undefined;
    if (isGuess && error instanceof Refusal && error.code === "unauthenticated")
      host.audit?.({ action: "refused", address });
    throw error;
  };
  if (path === "ways" && method === "GET") return json(200, door.listWays(service.model));
  if (path === "sign-in" && method === "POST") {
    const { token, by } = await door
      .signIn(service, request, await readInput(service, request, SIGN_IN_BODY))
      .catch(note);
    if (token !== undefined) host.audit?.({ action: path, address, by });
    return json(200, { token });
  }
  const access = await door.admit(service, request).catch(note);
  if (path !== "sign-out" || method !== "POST") return await callApi(host, service, visit, access);
  await door.signOut(service, request, access);
  return json(200, {});
}

/** A reload closes the service under whatever it is doing. A read is then made again, in the new one. */
async function outlastReloads(host: ConsoleHost, door: Door, visit: Visit): Promise<WireReply> {
  await host.reloads?.current;
  const service = host.service();
  try {
    return await enter(host, door, service, visit);
  } catch (error) {
    if (host.reloads?.current === undefined && host.service() === service) throw error;
    if (!(`${visit.request.method} ${visit.path}` in WRITES)) return await outlastReloads(host, door, visit);
    if (error instanceof Refusal) throw error;
    throw new Refusal(
      "unavailable",
      "The spec was reloaded meanwhile. See whether this was stored, and try again.",
    );
  }
}

/** The page names its files by relative paths, which hold behind a proxy that takes a prefix off. */
async function readPage({ url }: WireRequest): Promise<WireReply> {
  const page = await readStaticFile(PAGE_FILE);
  if (url.startsWith("/_console/")) return page;
  return { ...page, body: page.body?.replaceAll('"./', '"./_console/') };
}

async function serveConsole(host: ConsoleHost, door: Door, visit: Visit): Promise<WireReply> {
  const { request, path } = visit;
  const refusal = host.guard(request);
  if (refusal !== undefined && refusal.code !== "unauthenticated") throw refusal;
  if (path.startsWith("api/") || (request.method !== "GET" && request.method !== "HEAD"))
    return await outlastReloads(host, door, { ...visit, path: path.replace(/^api\//, "") });
  // The files hold no data, and are what asks for credentials. Their status must not tell whether a guess was right.
  const file = path === "" || path === PAGE_FILE ? await readPage(request) : await readStaticFile(path);
  const isLocked =
    path === "" && host.guard({ ...request, headers: { ...request.headers, authorization: undefined } });
  return isLocked ? { ...file, status: 401, headers: { ...file.headers, ...CHALLENGE } } : file;
}

/** Answers what is under `/_console`, and leaves the rest to `handle`. */
export function withConsole(handle: Handler, host: ConsoleHost): Handler {
  const door = new Door(host, host.service().model);
  return (request) => {
    const match = CONSOLE_URL.exec(request.url);
    if (match === null) return handle(request);
    return serveConsole(host, door, { request, path: match[1] ?? "", search: match[2] ?? "" })
      .catch((error: unknown) => refuse(host.service(), error))
      .then((reply) => ({ ...reply, headers: { ...reply.headers, ...SAFETY_HEADERS } }));
  };
}
