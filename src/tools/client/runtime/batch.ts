import { parseExact, writeExact } from "../../../core/model/exact-json.js";
import { encodeQuery, fillPath } from "./encoding.js";
import { holdsFile } from "./files.js";
import { drawKey, withKey, type AnyInput, type CallOptions, type Send } from "./send.js";
import type { RouteSettings, Settings } from "./settings.js";

/** One request for a batch. `Data` is what its call would give. */
export interface Part<Data = unknown> {
  /** Stands for the id of its record, as a whole value in a later part's path, query or body. */
  readonly id: string & number;
  readonly request: {
    method: string;
    path: string;
    body?: unknown;
    headers?: Record<string, string> | undefined;
  };
  /** Never set. */
  readonly data?: Data;
}

type Success<Data> = { ok: true; status: number; body: Data };
type Failure = { ok: false; status: number; body: unknown };
type Outcomes<Parts, Otherwise> = {
  -readonly [At in keyof Parts]: Parts[At] extends Part<infer Data> ? Success<Data> | Otherwise : never;
};

export interface BatchCall {
  /** All are stored, or none is and it throws the error of the first that failed. */
  <const Parts extends readonly Part[]>(
    parts: Parts,
    options?: CallOptions & { atomic?: true },
  ): Promise<Outcomes<Parts, never>>;
  /** Each stands alone. */
  <const Parts extends readonly Part[]>(
    parts: Parts,
    options: CallOptions & { atomic: boolean },
  ): Promise<Outcomes<Parts, Failure>>;
}

const MARK = /nf-part-[\w-]{32}/g;

export function toPart(settings: Settings, route: RouteSettings, given: AnyInput): Part {
  const { version } = settings;
  if (given.tenant !== undefined) throw new TypeError("A part is in the tenant of its batch.");
  if (holdsFile(given.body)) throw new TypeError("A file cannot be part of a batch.");
  const [{ path, query, body, headers }] =
    given.idempotencyKey === undefined ? [given] : withKey(settings, route, given);
  const search = encodeQuery(route, query);
  const filled = fillPath(route, { ...path, ...(version && { version: version.name }) });
  return {
    id: `nf-part-${drawKey(32)}` as never,
    request: { method: route.method, path: search === "" ? filled : `${filled}?${search}`, body, headers },
  };
}

export async function runBatch(
  send: Send,
  route: RouteSettings,
  parts: readonly Part[],
  { atomic, ...options }: CallOptions & { atomic?: boolean } = {},
): Promise<unknown> {
  const text = writeExact(parts.map(({ request }) => request));
  // By position, so that a repeat is the same request, and unlike any text that is sent.
  let prefix = "part";
  while (text.includes(`{${prefix}`) || text.includes(`%7B${prefix}`)) prefix += "_";
  const names = new Map<string, string>(parts.map(({ id }, at) => [id, `${prefix}${at}`]));
  const rename = (key: string, value: unknown): unknown =>
    typeof value !== "string"
      ? value
      : value.replace(MARK, (mark) => {
          if (names.has(mark) && (value === mark || key === "path")) return `{${names.get(mark)}}`;
          throw new TypeError("A part's id can only be a whole value in a later part of the same batch.");
        });
  const requests = (parseExact(text, rename) as object[]).map((request, at) => ({
    ...request,
    name: `${prefix}${at}`,
  }));
  const { data } = await send(route, { ...options, body: { requests, atomic } });
  const { replies } = data as { replies: { status: number; body?: unknown }[] };
  return replies.map(({ status, body }) => ({ ok: status < 400, status, body: body ?? undefined }));
}
