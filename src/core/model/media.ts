// A body is JSON or text, in UTF-8, whatever media type the spec gives it.
import { writeExact } from "./exact-json.js";
import type { Json } from "./json.js";

export const JSON_TYPE = "application/json";

const OTHER_CHARSET = /(?<=;\s*charset=)(?!"?utf-?8)[^;]*/i;

/** Whether a body of this type is one JSON document. */
export function isJsonType(mediaType: string): boolean {
  return /^[^;]*json/i.test(mediaType) && !/ndjson|json-?(l\b|lines|seq|stream)/i.test(mediaType);
}

export function namesOtherCharset(mediaType: string): boolean {
  return OTHER_CHARSET.test(mediaType);
}

/** What a body is truly sent as. One that is `structured`, a list or an object, can only be written as JSON. */
export function sentAs(mediaType: string, structured: boolean): string {
  if (mediaType === JSON_TYPE) return mediaType;
  const fits = !structured || isJsonType(mediaType) || /^text\/plain|^[^;]*yaml/i.test(mediaType);
  return fits ? mediaType.replace(OTHER_CHARSET, "utf-8") : JSON_TYPE;
}

/** A filled template as a body, and its Content-Type. */
export function writeBody(tree: Json, mediaType: string): [text: string, type: string] {
  const text = typeof tree === "string" && !isJsonType(mediaType) ? tree : writeExact(tree);
  return [text, sentAs(mediaType, typeof tree === "object" && tree !== null)];
}
