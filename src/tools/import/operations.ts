// The operations of a document, in one form for all its versions.
import { isObject, type Json, type JsonObject } from "../../core/model/json.js";
import { itemsOf, objectOf, textOf, type Document } from "./document.js";
import { Shape } from "./shape.js";

const METHODS = new Set(["get", "put", "post", "delete", "patch", "head", "options", "trace"]);

const PLACES = new Set(["path", "query", "header", "cookie", "body", "formData"]);

export interface Parameter {
  readonly name: string;
  readonly in: string;
  readonly required: boolean;
  readonly shape: Shape;
  /** What stands between the items of a list, unless the parameter repeats. */
  readonly separator?: string;
}

export interface Content {
  readonly mediaType: string;
  readonly shape: Shape;
}

export interface Reply {
  /** Such as `200`, `4XX` or `default`. */
  readonly status: string;
  /** JSON first. */
  readonly contents: readonly Content[];
}

export interface Operation {
  readonly method: string;
  readonly path: string;
  readonly summary?: string;
  readonly parameters: readonly Parameter[];
  /** JSON first. */
  readonly bodies: readonly Content[];
  readonly replies: readonly Reply[];
  readonly isPublic: boolean;
  /** A reference to a parameter, body or successful reply that could not be followed. */
  readonly broken?: string;
}

/** Thrown wherever it turns out that an operation cannot be bound. The message is the reason. */
export class Unbindable extends Error {}

export const isJson = (mediaType: string): boolean => /[/+]json\b|^\*\/\*/i.test(mediaType);

const SEPARATORS = new Map([
  ["csv", ","],
  ["form", ","],
  ["ssv", " "],
  ["spaceDelimited", " "],
  ["pipes", "|"],
  ["pipeDelimited", "|"],
  ["tsv", "\t"],
]);

function toContents(document: Document, entries: readonly [string, Json | undefined][]): Content[] {
  const rank = ({ mediaType }: Content): number =>
    mediaType === "application/json" ? 0 : isJson(mediaType) ? 1 : 2;
  return entries
    .map(([mediaType, schema = {}]) => ({ mediaType, shape: new Shape(document, [schema]) }))
    .toSorted((a, b) => rank(a) - rank(b));
}

/** The contents of a body or reply. Swagger 2 has one schema, and lists the media types elsewhere. */
function contentsOf(document: Document, holder: JsonObject, mediaTypes: Json | undefined): Content[] {
  const types = itemsOf(mediaTypes).flatMap((type) => textOf(type) ?? []);
  return toContents(
    document,
    holder.schema === undefined
      ? Object.entries(objectOf(holder.content)).map(([type, media]) => [type, objectOf(media).schema])
      : (types.length > 0 ? types : ["application/json"]).map((type) => [type, holder.schema]),
  );
}

function toParameter(document: Document, node: JsonObject): Parameter {
  const style = document.isSwagger
    ? (textOf(node.collectionFormat) ?? "csv")
    : node.explode === false
      ? (textOf(node.style) ?? "form")
      : "";
  return {
    name: textOf(node.name) ?? "",
    in: textOf(node.in) ?? "",
    required: node.required === true,
    shape: new Shape(document, [node.schema ?? node]),
    separator: SEPARATORS.get(style),
  };
}

function bodiesOf(document: Document, node: JsonObject, parameters: readonly JsonObject[]): Content[] {
  const consumes = node.consumes ?? document.root.consumes;
  const form = parameters.filter((parameter) => parameter.in === "formData");
  if (form.length === 0) {
    const body =
      parameters.find((parameter) => parameter.in === "body") ?? document.resolve(node.requestBody);
    return contentsOf(document, body, consumes);
  }
  const schema = {
    properties: Object.fromEntries(form.map((field) => [textOf(field.name) ?? "", field])),
    required: form.filter((field) => field.required === true).map((field) => field.name ?? ""),
  };
  const types = itemsOf(consumes).filter((type) => textOf(type)?.includes("form"));
  return contentsOf(document, { schema }, types.length > 0 ? types : ["application/x-www-form-urlencoded"]);
}

function toOperation(document: Document, path: string, method: string, item: JsonObject): Operation {
  const node = objectOf(item[method]);
  const written = [...itemsOf(item.parameters), ...itemsOf(node.parameters)].map((one) =>
    document.resolve(one),
  );
  const parameters = [...new Map(written.map((one) => [JSON.stringify([one.in, one.name]), one])).values()];
  for (const { name, in: place, $ref } of parameters) {
    if ($ref === undefined && !PLACES.has(textOf(place) ?? ""))
      document.warnings.add(
        `The parameter ${JSON.stringify(name)} of ${path} is left out: "in" cannot be ${JSON.stringify(place)}.`,
      );
  }
  const responses = Object.entries(objectOf(node.responses))
    .filter(([status]) => !status.startsWith("x-"))
    .map(([status, reply]) => [status, document.resolve(reply)] as const);
  const replies = responses.map(([status, reply]) => ({
    status,
    contents: contentsOf(document, reply, node.produces ?? document.root.produces),
  }));
  const bodies = bodiesOf(document, node, parameters);
  const security = itemsOf(node.security ?? document.root.security);
  const successes = responses.filter(([status]) => status.startsWith("2")).map(([, reply]) => reply);
  const contents = [bodies[0], replies.find(({ status }) => status.startsWith("2"))?.contents[0]];
  return {
    method: method.toUpperCase(),
    path,
    summary: textOf(node.summary),
    parameters: parameters.map((parameter) => toParameter(document, parameter)),
    bodies,
    replies,
    isPublic: security.length === 0 || security.some((one) => Object.keys(objectOf(one)).length === 0),
    broken: [
      ...[...written, document.resolve(node.requestBody), ...successes].map((one) => textOf(one.$ref)),
      ...contents.map((content) => content?.shape.broken ?? content?.shape.items.broken),
    ].find((ref) => ref !== undefined),
  };
}

export function listOperations(document: Document): Operation[] {
  return Object.entries(objectOf(document.root.paths)).flatMap(([path, node]) => {
    if (path.startsWith("x-")) return [];
    const item = document.resolve(node);
    return Object.keys(item).flatMap((key) => {
      if (METHODS.has(key) && isObject(item[key])) return [toOperation(document, path, key, item)];
      if (METHODS.has(key.toLowerCase()))
        document.warnings.add(
          `"${key}" under ${path} is no operation: that is a mapping under a lower-case method.`,
        );
      return [];
    });
  });
}

/** The status and content with which an operation answers when all goes well. */
export function successOf({ replies }: Operation): { status: number; content?: Content } {
  const good = replies.filter(({ status }) => status.startsWith("2"));
  if (good.length === 0 && replies.some(({ status }) => status.startsWith("3")))
    throw new Unbindable("It answers with a redirect.");
  const reply =
    good.find(({ contents }) => contents.length > 0) ??
    good[0] ??
    (replies.length === 1 && replies[0]?.status === "default" ? replies[0] : undefined);
  const status = Number(reply?.status) || 200;
  return { status, content: status === 204 ? undefined : reply?.contents[0] };
}
