import { messageOf, Refusal } from "../model/errors.js";
import type { Json } from "../model/json.js";
import type { Limits } from "../model/limits.js";
import { decodeText, quote } from "../values/text.js";
import { formatSize } from "../values/units.js";
import { headerOf, malformed, type WireRequest } from "./message.js";

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\s*(?:;|$)/i;

function nestsDeeper(value: Json | undefined, room: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((member: Json | undefined) => nestsDeeper(member, room - 1));
}

function parseJson(bytes: Buffer): Json {
  const text = decodeText(bytes);
  if (text === undefined) throw malformed("The body is not valid UTF-8.");
  try {
    return text.trim() === "" ? {} : (JSON.parse(text) as Json);
  } catch (error) {
    throw malformed(`The body is not valid JSON: ${messageOf(error).toWellFormed()}.`);
  }
}

/** Checks size, media type and syntax, in that order. An empty body is `{}`, whatever its media type. */
export async function readBody(request: WireRequest, limits: Limits): Promise<Json> {
  const bytes = await request.readBody(limits.body);
  if (bytes === undefined)
    throw new Refusal("body_too_large", `The body may have at most ${formatSize(limits.body)}.`);
  if (bytes.length === 0) return {};
  const type = headerOf(request, "content-type") ?? "";
  // A JSON Patch is JSON too, but means something else.
  if (!JSON_TYPE.test(type) || /json-patch/i.test(type)) {
    const sent = type === "" ? "has no Content-Type" : `is ${quote(type)}`;
    throw new Refusal("unsupported_media_type", `The body ${sent}. Send application/json.`);
  }
  if ((headerOf(request, "content-encoding") ?? "identity") !== "identity") {
    throw new Refusal("unsupported_media_type", "The body must not be compressed.");
  }
  const body = parseJson(bytes);
  if (nestsDeeper(body, limits.nesting))
    throw malformed(`The body may nest at most ${limits.nesting} levels deep.`);
  return body;
}
