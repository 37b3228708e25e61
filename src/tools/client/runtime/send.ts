import createFetchClient from "openapi-fetch";
import { encodeBody, encodeQuery, fillPath, present, withValue } from "./encoding.js";
import { ConnectionError, findError, type ServiceError } from "./errors.js";
import { describeFile, describeRange, holdsFile, type RangeOption } from "./files.js";
import {
  parseJson,
  toText,
  valueAt,
  type RouteSettings,
  type SchemeSettings,
  type Settings,
} from "./settings.js";

export interface RetryOptions {
  /** How often to try again after the first attempt. Default: 2. */
  retries?: number | undefined;
  /** The first gap in milliseconds, which then doubles. Default: 500. */
  retryDelay?: number | undefined;
  /** The longest gap. A `Retry-After` beyond it ends the attempts. Default: 60,000. */
  maxRetryDelay?: number | undefined;
  /** Milliseconds for each attempt. Default: the service's time-out and five seconds. An upload has only its call's own,
   * and a route that holds its reply adds that time to the client's. */
  timeout?: number | undefined;
}

export interface ClientOptions extends RetryOptions {
  /** Where the service is, without the base path of its routes. */
  baseUrl: string;
  /** An API key or a token, or a function that gives one for each attempt. */
  key?: string | (() => string | undefined | Promise<string | undefined>) | undefined;
  /** The name of the scheme that the key belongs to. Default: that of accounts for a session, or else the first. */
  scheme?: string | undefined;
  /** The user name, where the key is the password of HTTP Basic. */
  user?: string | undefined;
  /** The id of the tenant to act in, for a caller who has several. */
  tenant?: string | undefined;
  /** With `include`, a browser sends the session's cookie to another origin. */
  credentials?: "include" | "same-origin" | "omit" | undefined;
  headers?: Record<string, string> | undefined;
  fetch?: ((request: Request) => Promise<Response>) | undefined;
}

export interface CallOptions extends RetryOptions {
  /** Default: a new one, where the route takes one. */
  idempotencyKey?: string | undefined;
  /** In place of the client's. */
  tenant?: string | undefined;
  headers?: Record<string, string> | undefined;
  signal?: AbortSignal | undefined;
}

export interface AnyInput extends CallOptions, RangeOption {
  path?: Record<string, unknown>;
  query?: Record<string, unknown>;
  body?: unknown;
}

export interface Answer<Data = unknown> {
  data: Data;
  response: Response;
}

export type Send = (route: RouteSettings, input: AnyInput) => Promise<Answer>;

const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];
/** Shorter random keys could meet by chance, and one write would then pass for another. */
const SHORTEST_KEY = 16;

export function drawKey(length: number): string {
  const bytes = crypto.getRandomValues(new Uint8Array(24));
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .slice(0, length);
}

/** The input with one idempotency key in it, for all attempts. A key that the caller put there stays. */
export function withKey(
  { keyLength }: Settings,
  { key: places, address }: RouteSettings,
  input: AnyInput,
): [AnyInput, string?] {
  if (places === undefined) {
    if (input.idempotencyKey !== undefined) throw new TypeError(`${address} takes no idempotency key.`);
    return [input];
  }
  const { header, query, body = [] } = places;
  const own = [
    header === undefined ? undefined : new Headers(input.headers).get(header),
    ...body.map((path) => valueAt(input.body, path)),
    query === undefined ? undefined : input.query?.[query],
  ].find((value) => value !== undefined && value !== null);
  if (own !== undefined) {
    if (toText(own) !== (input.idempotencyKey ?? toText(own)))
      throw new TypeError(`${address} was given two idempotency keys.`);
    return [input, toText(own)];
  }
  const key = input.idempotencyKey ?? (keyLength < SHORTEST_KEY ? undefined : drawKey(keyLength));
  if (key === undefined) return [input];
  if (header !== undefined) return [{ ...input, headers: { ...input.headers, [header]: key } }, key];
  if (query !== undefined) return [{ ...input, query: { ...input.query, [query]: key } }, key];
  return [{ ...input, body: withValue(input.body, body[0] ?? [], key) }, key];
}

function readRetryAfter(response: Response): number {
  const text = response.headers.get("retry-after") ?? "";
  return (/^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now()) || 0;
}

export function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted === true ? 0 : milliseconds);
    signal?.addEventListener("abort", end);
  });
}

function parseBody(settings: Settings, text: unknown, response: Response): unknown {
  if (text === "" || typeof text !== "string") return text || undefined;
  return /json/i.test(response.headers.get("content-type") ?? "") ? parseJson(settings, text) : text;
}

/** An error may come with the status of a success, and then has no file's headers. */
async function readFile(settings: Settings, route: RouteSettings, response: Response): Promise<unknown> {
  if (settings.errors.disguises.length > 0 && !response.headers.has("content-disposition"))
    return parseBody(settings, await response.text(), response);
  return route.streams ? (response.body ?? new Blob([]).stream()) : response.blob();
}

/** openapi-fetch without its types, which let a misspelt optional field pass. `Call` has stricter ones. */
type Fetcher = (
  method: string,
  path: string,
  init: object,
) => Promise<{ data?: unknown; error?: unknown; response: Response }>;

export function createSend(settings: Settings, options: ClientOptions): Send {
  const { version, schemes, errors } = settings;
  const named = schemes.find(({ name }) => name === options.scheme);
  if (named === undefined && options.scheme !== undefined)
    throw new TypeError(
      `There is no scheme "${options.scheme}". There are: ${schemes.map(({ name }) => name).join(", ")}.`,
    );
  const findScheme = (secret: string): SchemeSettings | undefined =>
    named ??
    schemes.find(({ prefix }) => prefix !== undefined && secret.startsWith(prefix)) ??
    schemes.find(({ prefix }) => prefix === undefined) ??
    schemes[0];
  // A redirect would take the credentials to wherever it leads.
  const request = createFetchClient({ baseUrl: options.baseUrl, redirect: "manual" }).request as Fetcher;

  async function prepare(route: RouteSettings, input: AnyInput): Promise<object> {
    const body =
      input.body === undefined && route.file !== "upload" ? undefined : encodeBody(route, input.body);
    const headers = new Headers(body instanceof Blob ? describeFile(body) : describeRange(input));
    if (typeof body === "string" && route.format === "form")
      headers.set("content-type", "application/x-www-form-urlencoded");
    if (version?.header !== undefined) headers.set(version.header, version.name);
    const { tenant = options.tenant } = input;
    if (route.tenant !== undefined && tenant !== undefined) headers.set(route.tenant, tenant);
    else if (input.tenant !== undefined) throw new TypeError(`${route.address} takes no tenant in a header.`);
    const secret = typeof options.key === "function" ? await options.key() : options.key;
    const scheme = findScheme(secret ?? "");
    const carried = scheme && secret !== undefined ? present(scheme, secret, options.user, headers) : {};
    for (const [name, value] of [options.headers, input.headers].flatMap((more) =>
      Object.entries(more ?? {}),
    ))
      headers.set(name, value);
    const query = encodeQuery(route, { ...input.query, ...carried });
    return {
      ...(options.credentials && { credentials: options.credentials }),
      // Where it might follow a redirect, Node's fetch keeps a copy of all that it has sent.
      ...(holdsFile(input.body) &&
        route.statuses.every((status) => status < 300) && { redirect: "error", window: null }),
      headers,
      body,
      bodySerializer: () => body,
      querySerializer: () => query,
      parseAs: route.streams || route.file === "download" ? "stream" : "text",
    };
  }

  return async (route, given) => {
    const [input, key] = withKey(settings, route, given);
    const { signal, retries = options.retries ?? 2, retryDelay = options.retryDelay ?? 500 } = input;
    const {
      maxRetryDelay = options.maxRetryDelay ?? 60_000,
      timeout = (options.timeout ?? settings.timeout) + (route.held ?? 0),
    } = input;
    const path = fillPath(route, { ...input.path, ...(version && { version: version.name }) });
    const downloads = route.file === "download";
    // How long an upload takes depends on its size. The service ends one that stalls.
    const isTimed = holdsFile(input.body) ? input.timeout !== undefined : downloads || !route.streams;
    let unsettled: Error | undefined;
    for (let attempt = 0; ; attempt++) {
      signal?.throwIfAborted();
      const init = await prepare(route, input);
      const expiry = new AbortController();
      const expire = (): void => expiry.abort(new DOMException("The time-out has passed.", "TimeoutError"));
      const timer = isTimed ? setTimeout(expire, timeout) : undefined;
      let sent = false;
      const send = (outgoing: Request): Promise<Response> => (
        (sent = true),
        (options.fetch ?? fetch)(outgoing)
      );
      let failure: ServiceError | ConnectionError;
      try {
        const { data, error, response } = await request(route.method, path, {
          ...init,
          fetch: send,
          signal: AbortSignal.any([...(signal ? [signal] : []), expiry.signal]),
        }).finally(() => clearTimeout(timer));
        const body = !response.ok
          ? error
          : downloads
            ? await readFile(settings, route, response)
            : parseBody(settings, data, response);
        const found = findError(errors, route.statuses, body, response, key);
        if (found === undefined) return { data: body, response };
        failure = found;
      } catch (cause) {
        signal?.throwIfAborted();
        if (!sent) throw cause;
        failure = new ConnectionError(route.address, cause, key);
      }
      const passing =
        failure instanceof ConnectionError ||
        PASSING_STATUSES.includes(failure.status) ||
        errors.passing.includes(failure.code);
      const asked = failure instanceof ConnectionError ? 0 : readRetryAfter(failure.response);
      const repeatable = route.safe || key !== undefined;
      if (failure instanceof ConnectionError || failure.status >= 500) unsettled = failure;
      // Being turned away at the door says nothing of an earlier attempt, which may have written.
      const turnedAway =
        passing || (!(failure instanceof ConnectionError) && [401, 403].includes(failure.status));
      if (!repeatable || !passing || !(attempt < retries) || asked > maxRetryDelay)
        throw turnedAway && !route.safe ? (unsettled ?? failure) : failure;
      await pause(
        Math.max(asked, Math.min(maxRetryDelay, retryDelay * 2 ** attempt) * (0.5 + Math.random() / 2)),
        signal,
      );
    }
  };
}
