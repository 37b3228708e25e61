// Puts the console in front of a service's handler.
import { readBody } from "../http/body.js";
import { malformed, type Handler, type WireReply, type WireRequest } from "../http/message.js";
import { DEFAULT_TENANT, isCallerName } from "../../core/model/auth.js";
import { Refusal, SetupError, SpecFault, Unavailable, UnfitValue } from "../../core/model/errors.js";
import { getOwn, isObject, toPointer, type Json } from "../../core/model/json.js";
import type { Service } from "../service/service.js";
import { ROUTES, type SandboxFacts } from "./api.js";
import { PAGE_FILE, readStaticFile } from "./files.js";
import type { Problem } from "./types.js";

export interface ConsoleHost {
  /** Asked at each request, because a reload replaces the service. */
  readonly service: () => Service;
  /** Why a request is turned away, if it is. */
  readonly guard: (request: WireRequest) => Refusal | undefined;
  readonly sandbox?: SandboxFacts;
  /** Hears of each write, and of each token that was wrong. */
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

/** The spec may give these other statuses on its own routes. */
const STATUSES: Readonly<Record<string, number>> = {
  malformed_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  internal: 500,
  unavailable: 503,
};

const CHALLENGE = { "www-authenticate": "Bearer" };

function answer(status: number, body: object): WireReply {
  const type = status < 400 ? "application/json" : "application/problem+json";
  const headers = { "content-type": type, "cache-control": "no-store", ...(status === 401 && CHALLENGE) };
  return { status, headers, body: JSON.stringify(body) };
}

function explain({ engine }: Service, error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof SetupError || error instanceof UnfitValue)
    return new Refusal("validation_failed", error.message);
  if (error instanceof Unavailable) return new Refusal("unavailable", error.message);
  engine.observe({ kind: "fault", during: "a request from the console", error });
  return new Refusal(
    "internal",
    error instanceof SpecFault ? error.message : "That failed. The log has the cause.",
  );
}

function refuse(service: Service, error: unknown): WireReply {
  const { code, message, facts } = explain(service, error);
  const declared = service.model.errors.codes.get(code);
  const worded = facts.worded !== true && declared?.message?.kind === "literal" && !declared.builtIn;
  const problem: Problem = {
    code,
    detail: worded && typeof declared.message.value === "string" ? declared.message.value : message,
    errors: facts.violations?.map(({ path, detail }) => ({ pointer: toPointer(path), detail })),
  };
  const status = getOwn(STATUSES, code) ?? (code === "validation_failed" ? 422 : 409);
  return answer(status, { status, ...problem });
}

async function readJson({ model: { limits } }: Service, request: WireRequest): Promise<Json> {
  // The input is one level down, beside the operation's name.
  const body = await readBody(request, { ...limits, body: limits.body + 4096, nesting: limits.nesting + 2 }, [
    "json",
  ]);
  return "json" in body ? body.json : {};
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
  const query = new URLSearchParams(search);
  if ([...query.values()].some((value) => value.includes("\0"))) throw malformed("The query holds a NUL.");
  const tenant = query.get("tenant") ?? DEFAULT_TENANT;
  if (!isCallerName(tenant)) throw malformed('A tenant has 1 to 255 characters and does not start with "$".');
  const service = host.service();
  const body = method === "POST" ? await readJson(service, request) : {};
  const result = await route({ service, sandbox: host.sandbox, tenant, query, body, origin });
  if (method === "POST" && isObject(body)) {
    const action = typeof body.operation === "string" ? body.operation : path;
    host.audit?.({ action, tenant, address, id: (result as { id?: string }).id });
  }
  return answer(200, result);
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
