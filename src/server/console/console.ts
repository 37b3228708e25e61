// Puts the console in front of a service's handler.
import { hasFormat } from "../http/body.js";
import { malformed, type Handler, type WireReply, type WireRequest } from "../http/message.js";
import { json, problem, readJson, toRefusal } from "../http/own.js";
import { DEFAULT_TENANT, isCallerName } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Uploads } from "../../core/model/files.js";
import { getOwn, isObject, type Json } from "../../core/model/json.js";
import { readPairs } from "../../core/wire/pairs.js";
import type { Service } from "../service/service.js";
import { ROUTES, type SandboxFacts } from "./api.js";
import { PAGE_FILE, readStaticFile } from "./files.js";
import { withUploads } from "./uploads.js";

export interface ConsoleHost {
  /** Asked at each request, because a reload replaces the service. */
  readonly service: () => Service;
  /** Why a request is turned away, if it is. */
  readonly guard: (request: WireRequest) => Refusal | undefined;
  readonly sandbox?: SandboxFacts;
  /** Hears of each write and each link to a file, and of each token that was wrong. */
  readonly audit?: (entry: Readonly<Record<string, string | number | undefined>>) => void;
}

const CONSOLE_URL = /^\/_console(?:\/([^?]*))?(?:\?(.*))?$/s;

const SAFETY_HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
};

const CHALLENGE = { "www-authenticate": "Bearer" };

function refuse({ model, engine }: Service, error: unknown): WireReply {
  const refusal = toRefusal(error, engine.observe, "a request from the console");
  const declared = model.errors.codes.get(refusal.code);
  const worded = refusal.facts.worded !== true && declared?.message?.kind === "literal" && !declared.builtIn;
  const detail =
    worded && typeof declared.message.value === "string" ? declared.message.value : refusal.message;
  const reply = problem(refusal, detail, 409);
  return reply.status === 401 ? { ...reply, headers: { ...reply.headers, ...CHALLENGE } } : reply;
}

function readInput({ model: { limits, exact } }: Service, request: WireRequest): Promise<Json> {
  // The input is one level down, beside the operation's name.
  return readJson(request, { ...limits, body: limits.body + 4096, nesting: limits.nesting + 2 }, exact);
}

async function callApi(
  host: ConsoleHost,
  request: WireRequest,
  path: string,
  search: string,
): Promise<WireReply> {
  const { method, origin, address } = request;
  const route = getOwn(ROUTES, `${method} ${path}`);
  if (route === undefined) throw new Refusal("not_found", "The console has no such route.");
  const query = new URLSearchParams(readPairs(search));
  if ([...query.values()].some((value) => value.includes("\0"))) throw malformed("The query holds a NUL.");
  const tenant = query.get("tenant") ?? DEFAULT_TENANT;
  if (!isCallerName(tenant)) throw malformed('A tenant has 1 to 255 characters and does not start with "$".');
  const service = host.service();
  const answer = async (body: Json, uploads?: Uploads): Promise<WireReply> => {
    const result = await route({ service, sandbox: host.sandbox, tenant, query, body, uploads, origin });
    if (method === "POST" && isObject(body)) {
      const action = typeof body.operation === "string" ? body.operation : path;
      host.audit?.({ action, tenant, address, id: (result as { id?: string }).id });
    }
    return json(200, result);
  };
  if (path === "run" && service.engine.files !== undefined && hasFormat(request, "multipart"))
    return await withUploads(service.engine, tenant, request, query, answer);
  return await answer(method === "POST" ? await readInput(service, request) : {});
}

/** The page names its files by relative paths, which hold behind a proxy that takes a prefix off. */
async function readPage({ url }: WireRequest): Promise<WireReply> {
  const page = await readStaticFile(PAGE_FILE);
  if (url.startsWith("/_console/")) return page;
  return { ...page, body: page.body?.replaceAll('"./', '"./_console/') };
}

async function serveConsole(
  host: ConsoleHost,
  request: WireRequest,
  path: string,
  search: string,
): Promise<WireReply> {
  const refusal = host.guard(request);
  const isFile = !path.startsWith("api/") && (request.method === "GET" || request.method === "HEAD");
  // The files hold no data, and are what asks for the token.
  if (isFile && (refusal === undefined || refusal.code === "unauthenticated")) {
    const file = path === "" || path === PAGE_FILE ? await readPage(request) : await readStaticFile(path);
    return refusal && path === ""
      ? { ...file, status: 401, headers: { ...file.headers, ...CHALLENGE } }
      : file;
  }
  if (refusal === undefined) return callApi(host, request, path.replace(/^api\//, ""), search);
  if (request.headers.authorization !== undefined)
    host.audit?.({ action: "refused", address: request.address });
  throw refusal;
}

/** Answers what is under `/_console`, and leaves the rest to `handle`. */
export function withConsole(handle: Handler, host: ConsoleHost): Handler {
  return (request) => {
    const match = CONSOLE_URL.exec(request.url);
    if (match === null) return handle(request);
    return serveConsole(host, request, match[1] ?? "", match[2] ?? "")
      .catch((error: unknown) => refuse(host.service(), error))
      .then((reply) => ({ ...reply, headers: { ...reply.headers, ...SAFETY_HEADERS } }));
  };
}
