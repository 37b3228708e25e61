// A file as a reply: whole or in part, and in a way that no browser runs.
import { Readable } from "node:stream";
import { create } from "content-disposition";
import parseRange from "range-parser";
import { Refusal } from "../../../core/model/errors.js";
import { FILE_INDEX, filesIn, type StoredFile } from "../../../core/model/files.js";
import type { Field } from "../../../core/model/value.js";
import { readPairs } from "../../../core/wire/pairs.js";
import type { RecordCall, RecordResult, Scene } from "../../../runtime/engine/call.js";
import type { Engine } from "../../../runtime/engine/engine.js";
import { followLink } from "../../../runtime/files/links.js";
import { skipIfUnchanged } from "../etag.js";
import { headerOf, type Admitted, type Exchange, type WireReply, type WireRequest } from "../message.js";
import { replyWithRecord } from "../reply.js";

/** A browser shows these, and runs nothing in them. */
const INLINE = /^(image\/(png|jpeg|gif|webp|avif)|audio\/(mpeg|ogg|wav|mp4|webm)|video\/(mp4|webm|ogg))$/;
/** A page could load these whatever their disposition, as if they were its origin's own. */
const LOADABLE = /script|css|wasm/;

interface Found {
  readonly file: StoredFile;
  /** The route's own. */
  readonly headers?: WireReply["headers"];
}

/** Nothing for the whole file, which also answers a header that is malformed, stale or has several ranges. */
function readRange(
  request: WireRequest,
  size: number,
  etag: string,
): parseRange.Range | "beyond" | undefined {
  const [header = "", condition = etag] = [headerOf(request, "range"), headerOf(request, "if-range")];
  if (!/^bytes=(\d+-\d*|-\d+)$/i.test(header) || condition !== etag || size === 0) return undefined;
  const [first, last] = header.slice("bytes=".length).split("-");
  if (first === "" && Number(last) > size) return { start: 0, end: size - 1 };
  if (first !== "" && last !== "" && Number(first) > Number(last)) return undefined;
  const ranges = parseRange(size, header);
  return typeof ranges === "number" ? "beyond" : ranges[0];
}

/** Nothing, if the store does not have its bytes. */
async function replyWithFile(
  { files }: Engine,
  request: WireRequest,
  found: Found,
): Promise<WireReply | undefined> {
  const { name, type, size, sha256, key } = found.file;
  const etag = `"${sha256}"`;
  const headers = {
    "content-disposition": create(name, { type: INLINE.test(type) ? "inline" : "attachment" }),
    ...found.headers,
    // The compiler keeps routes from setting these, by `DOWNLOAD_HEADERS`.
    etag,
    "accept-ranges": "bytes",
    "content-type": LOADABLE.test(type) ? "application/octet-stream" : type,
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
  };
  const cached = skipIfUnchanged(request, { status: 200, headers });
  if (cached.status === 304) return cached;
  const range = readRange(request, size, etag);
  if (range === "beyond") return { status: 416, headers: { "content-range": `bytes */${size}` } };
  const stream = request.method === "HEAD" ? Readable.from([]) : await files?.read(key, range);
  const { start, end } = range ?? { start: 0, end: size - 1 };
  const extent = {
    "content-length": String(end - start + 1),
    ...(range && { "content-range": `bytes ${start}-${end}/${size}` }),
  };
  return stream && { status: range ? 206 : 200, headers: { ...headers, ...extent }, stream };
}

/** A file may be replaced and removed between the reading of its record and that of its bytes. */
async function serve(engine: Engine, request: WireRequest, find: () => Promise<Found>): Promise<WireReply> {
  for (let missed: string | undefined; ;) {
    const found = await find();
    if (found.file.key === missed) throw new Error(`${engine.files?.name} has lost the bytes of a file.`);
    const reply = await replyWithFile(engine, request, found);
    if (reply !== undefined) return reply;
    missed = found.file.key;
  }
}

/** Under the record's and the field's rules. */
export function download(
  engine: Engine,
  exchange: Admitted,
  call: RecordCall,
  field: Field,
): Promise<WireReply> {
  const { resource } = call.selection;
  const index = field.type.kind === "array" ? (exchange.parameters.get(FILE_INDEX) ?? "") : "0";
  const render = (result: RecordResult, scene: Scene): Found => {
    const { values } = result.record;
    const isShown = /^\d+$/.test(index) && scene.guard.reads(resource, values, field);
    const file = isShown ? filesIn(values[field.name])[Number(index)] : undefined;
    if (file === undefined)
      throw new Refusal("not_found", "There is no such file.", { resource: resource.name });
    const hasHeaders = exchange.route.reply.headers.size > 0;
    return {
      file,
      headers: hasHeaders ? replyWithRecord(scene, exchange, resource, result, new Map()).headers : {},
    };
  };
  return serve(engine, exchange.request, () =>
    engine.execute(exchange.actor, { ...call, file: field.name }, { render }),
  );
}

/** `count` applies the rate limits. Only a true link counts, so that a stranger cannot use up what others share. */
export function downloadLinked(
  engine: Engine,
  { request, query }: Exchange,
  count: () => Promise<void> | undefined,
): Promise<WireReply> {
  const token = new Map(readPairs(query)).get("token") ?? "";
  return serve(engine, request, async () => {
    const file = await followLink(engine, token);
    await count();
    return { file };
  });
}
