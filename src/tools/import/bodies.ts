// What a request's body holds.
import { findRecord, located } from "./envelopes.js";
import { isJson, Unbindable, type Content, type Operation } from "./operations.js";
import { isFile, isRecord, Shape } from "./shape.js";
import type { Use } from "./uses.js";

export type Sent = Pick<Use, "request" | "body" | "formats">;

export function formatOf({ mediaType }: Content): string | undefined {
  if (isJson(mediaType)) return "json";
  return /urlencoded/.test(mediaType) ? "form" : /form-data/.test(mediaType) ? "multipart" : undefined;
}

const hasFile = ({ shape }: Content): boolean => [...shape.first.properties.values()].some(isFile);

/** A body that is one value, as that of the member `name`. */
function bare(request: Content, shape: Shape, name: string, formats: readonly string[]): Sent {
  return { request, body: { ...located([], shape.asMember(name)), bare: name }, formats };
}

/**
 * A body that is the bytes of a file is taken as the member `name`. With `isPart`, so is any other
 * that has no members.
 */
export function readBody(
  { bodies, method }: Operation,
  noun: string,
  name = "content",
  isPart = false,
): Sent {
  const [first] = bodies;
  if (first === undefined || method === "GET") return { formats: [] };
  const request =
    bodies.find((one) => formatOf(one) === "multipart" && hasFile(one) && hasFile(first)) ??
    bodies.find((one) => formatOf(one) !== undefined);
  if (request === undefined || (isFile(request.shape) && request.shape.kind !== "array")) {
    const { shape, mediaType } = request ?? first;
    if (
      isRecord(shape.first) ||
      shape.kind === "array" ||
      (/^(multipart|text)\/|xml|yaml/.test(mediaType) && !isFile(shape))
    )
      throw new Unbindable(`Its body is ${mediaType}, not JSON, a form or a file.`);
    const bytes = shape.document.warnings.standIn({ type: "file" }, shape.written[0] ?? {});
    return bare(request ?? first, new Shape(shape.document, [bytes]), name, ["file"]);
  }
  const alike = bodies.filter((one) => one.shape.isSameAs(request.shape) || formatOf(one) !== "json");
  const formats =
    formatOf(request) !== "json" && hasFile(request)
      ? ["multipart"]
      : [...new Set([request, ...alike].flatMap((one) => formatOf(one) ?? []))];
  const body = findRecord(request.shape, noun);
  const shape = request.shape.first;
  if (body !== undefined || (shape.kind === "object" && shape.closed)) return { request, body, formats };
  if (isPart && formatOf(request) === "json") return bare(request, request.shape, name, ["json"]);
  throw new Unbindable(
    shape.kind === "array"
      ? "Its body is a list: a batch, or a JSON Patch."
      : "Its body has no named fields to store.",
  );
}
