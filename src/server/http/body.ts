import { parseExact } from "../../core/model/exact-json.js";
import { messageOf, Refusal } from "../../core/model/errors.js";
import { nestsDeeper, type Json } from "../../core/model/json.js";
import type { Limits } from "../../core/model/limits.js";
import type { Model } from "../../core/model/model.js";
import { MEDIA_TYPES, type BodyFormat } from "../../core/model/requests.js";
import { createFileDecoder } from "../../core/values/file-text.js";
import { quote } from "../../core/values/text.js";
import { formatSize } from "../../core/values/units.js";
import { headerOf, malformed, type WireRequest } from "./message.js";
import { parsePairs, type Pair } from "./query.js";

/** A form is decoded later, when the types of its fields are known. */
export type Body = { readonly json: Json; readonly form?: undefined } | { readonly form: readonly Pair[] };

export const NO_BODY: Body = { json: {} };

export const MOST_FORM_FIELDS = 10_000;

const PATTERNS: Readonly<Record<BodyFormat, RegExp>> = {
  // A JSON Patch is JSON too, but means something else.
  json: /^application\/(?!json-patch)(?:[\w.-]+\+)?json\s*(?:;|$)/i,
  form: /^application\/x-www-form-urlencoded\s*(?:;|$)/i,
  multipart: /^multipart\/form-data\s*;/i,
};

export function tooLarge({ body }: Limits): Refusal {
  return new Refusal("body_too_large", `The body may have at most ${formatSize(body)}.`);
}

export function tooDeep(limit: number): Refusal {
  return malformed(`The body may nest at most ${limit} levels deep.`);
}

export function checkNesting(value: Json, limit: number, used = 0): Json {
  if (nestsDeeper(value, Math.max(0, limit - used))) throw tooDeep(limit);
  return value;
}

const UTF_8 = new TextDecoder("utf-8", { fatal: true });

function toText(bytes: Uint8Array): string {
  try {
    return UTF_8.decode(bytes);
  } catch {
    throw malformed("The body is not valid UTF-8.");
  }
}

export function fileToText(bytes: Uint8Array, name: string): string {
  try {
    return createFileDecoder(bytes).decode(bytes);
  } catch {
    throw malformed(`The file ${quote(name)} is not valid UTF-8.`);
  }
}

function parseJson(text: string, exact: boolean): Json {
  try {
    return text.trim() === "" ? {} : ((exact ? parseExact(text) : JSON.parse(text)) as Json);
  } catch (error) {
    throw malformed(`The body is not valid JSON: ${messageOf(error).toWellFormed()}.`);
  }
}

/** A file is taken as the text that it holds. */
async function parseMultipart(bytes: Buffer, type: string): Promise<Pair[]> {
  const parts = await new Response(bytes, { headers: { "content-type": type } }).formData().catch(() => {
    throw malformed("The body is not valid multipart/form-data.");
  });
  const pairs: Pair[] = [];
  for (const [name, value] of parts) {
    if (pairs.length === MOST_FORM_FIELDS)
      throw malformed(`The form may have at most ${MOST_FORM_FIELDS} parameters.`);
    pairs.push([
      name,
      typeof value === "string" ? value : fileToText(new Uint8Array(await value.arrayBuffer()), name),
    ]);
  }
  return pairs;
}

export async function readBytes(request: WireRequest, limits: Limits): Promise<Buffer> {
  const bytes = await request.readBody(limits.body);
  if (bytes !== undefined) return bytes;
  throw tooLarge(limits);
}

export function hasFormat(request: WireRequest, format: BodyFormat): boolean {
  return PATTERNS[format].test(headerOf(request, "content-type") ?? "");
}

export function checkUncompressed(request: WireRequest): void {
  if ((headerOf(request, "content-encoding") ?? "identity") !== "identity")
    throw new Refusal("unsupported_media_type", "The body must not be compressed.");
}

/** Checks size, media type and syntax, in that order. An empty body is `{}`, whatever its media type. */
export async function readBody(
  request: WireRequest,
  { limits, exact }: Pick<Model, "limits" | "exact">,
  formats: readonly BodyFormat[],
): Promise<Body> {
  const bytes = await request.readBody(limits.body);
  if (bytes === undefined) throw tooLarge(limits);
  if (bytes.length === 0) return NO_BODY;
  const type = headerOf(request, "content-type") ?? "";
  const format = formats.find((known) => PATTERNS[known].test(type));
  if (format === undefined) {
    const sent = type === "" ? "has no Content-Type" : `is ${quote(type)}`;
    const wanted = formats.map((known) => MEDIA_TYPES[known]).join(" or ");
    throw new Refusal("unsupported_media_type", `The body ${sent}. Send ${wanted}.`);
  }
  checkUncompressed(request);
  if (format === "multipart") return { form: await parseMultipart(bytes, type) };
  if (format === "form") return { form: parsePairs(toText(bytes), "form", MOST_FORM_FIELDS) };
  const json = parseJson(toText(bytes), exact);
  // Each level takes two bytes.
  return { json: bytes.length <= 2 * limits.nesting ? json : checkNesting(json, limits.nesting) };
}
