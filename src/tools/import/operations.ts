// The operations of a document, in one form for all its versions.
import { isObject, type Json, type JsonObject } from "../../core/model/json.js";
import { itemsOf, objectOf, textOf, type Document } from "./document.js";
import { shapeOf } from "./examples.js";
import { Shape } from "./shape.js";
import type { Spot } from "./warnings.js";

export const METHODS = new Set(["get", "put", "post", "delete", "patch", "head", "options", "trace"]);

const PLACES = new Set(["path", "query", "header", "cookie", "body", "formData"]);

export interface Parameter {
  readonly node: JsonObject;
  readonly name: string;
  readonly in: string;
  readonly required: boolean;
  readonly shape: Shape;
  /** What stands between the items of a list, unless the parameter repeats. */
  readonly separator?: string;
}

export interface Content {
  /** Where the document names its media type. */
  readonly spot: Spot;
  readonly mediaType: string;
  readonly shape: Shape;
}

export interface Reply {
  readonly node: JsonObject;
  /** Such as `200`, `4XX` or `default`. */
  readonly status: string;
  /** JSON first. */
  readonly contents: readonly Content[];
}

export interface Operation {
  readonly node: JsonObject;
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

/** The media type to answer with, for one that the document names, perhaps with wildcards. */
export function toSentType(mediaType: string): string {
  return /^[\w.-]+\/[\w.+-]+(?=\s*(;|$))/.exec(mediaType)?.[0] ?? "application/json";
}

const SEPARATORS = new Map([
  ["csv", ","],
  ["form", ","],
  ["ssv", " "],
  ["spaceDelimited", " "],
  ["pipes", "|"],
  ["pipeDelimited", "|"],
  ["tsv", "\t"],
]);

/** The contents of a body or reply. Swagger 2 has one schema, and lists the media types elsewhere. */
function contentsOf(document: Document, holder: JsonObject, mediaTypes: Json | undefined): Content[] {
  const rank = ({ mediaType }: Content): number =>
    /^application\/json(;|$)/.test(mediaType) ? 0 : isJson(mediaType) ? (mediaType.includes("*") ? 2 : 1) : 3;
  const [listed, content] = [itemsOf(mediaTypes), objectOf(holder.content)];
  const types = listed.flatMap((type) => textOf(type) ?? []);
  const contents =
    holder.schema === undefined
      ? Object.entries(content).map(([mediaType, media]): Content => ({
          mediaType,
          shape: shapeOf(document, objectOf(media)),
          spot: [content, mediaType],
        }))
      : (types.length > 0 ? types : ["application/json"]).map((mediaType): Content => ({
          mediaType,
          shape: shapeOf(document, { schema: holder.schema, example: objectOf(holder.examples)[mediaType] }),
          spot: types.length > 0 ? [listed, listed.indexOf(mediaType)] : [holder],
        }));
  return contents.toSorted((a, b) => rank(a) - rank(b));
}

function schemaIn(document: Document, parameter: JsonObject): JsonObject {
  const entries = Object.entries(parameter).filter(
    ([key]) => !/^(name|in|required|collectionFormat|allowEmptyValue)$/.test(key),
  );
  return document.warnings.standIn(Object.fromEntries(entries), parameter);
}

function toParameter(document: Document, node: JsonObject): Parameter {
  const style = document.isSwagger
    ? (textOf(node.collectionFormat) ?? "csv")
    : node.explode === false
      ? (textOf(node.style) ?? "form")
      : "";
  const [media] = Object.values(objectOf(node.content));
  // In Swagger 2 a parameter is its own schema.
  const schema =
    node.schema ?? objectOf(media).schema ?? (document.isSwagger ? schemaIn(document, node) : {});
  return {
    node,
    name: textOf(node.name) ?? "",
    in: textOf(node.in) ?? "",
    required: node.required === true,
    shape: new Shape(document, [schema]),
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
  const schema = document.warnings.standIn(
    {
      properties: Object.fromEntries(
        form.map((field) => [textOf(field.name) ?? "", schemaIn(document, field)]),
      ),
      required: form.filter((field) => field.required === true).map((field) => field.name ?? ""),
    },
    node,
  );
  const usual = form.some(({ type }) => type === "file")
    ? "multipart/form-data"
    : "application/x-www-form-urlencoded";
  const types = itemsOf(consumes).filter((type) => textOf(type)?.includes("form"));
  return contentsOf(document, { schema }, types.length > 0 ? types : [usual]).map((content) => ({
    ...content,
    spot: [node],
  }));
}

function toOperation(document: Document, path: string, method: string, item: JsonObject): Operation {
  const node = objectOf(item[method]);
  const written = [...itemsOf(item.parameters), ...itemsOf(node.parameters)].map((one) =>
    document.resolve(one),
  );
  const parameters = [...new Map(written.map((one) => [JSON.stringify([one.in, one.name]), one])).values()];
  for (const one of parameters) {
    if (one.$ref === undefined && !PLACES.has(textOf(one.in) ?? ""))
      document.warnings.add(
        "document",
        `A parameter is left out: "in" cannot be ${JSON.stringify(one.in)}.`,
        one,
      );
  }
  const responses = Object.entries(objectOf(node.responses))
    .filter(([status]) => !status.startsWith("x-"))
    .map(([status, reply]) => [status, document.resolve(reply)] as const);
  const replies = responses.map(([status, reply]) => ({
    node: reply,
    status,
    contents: contentsOf(document, reply, node.produces ?? document.root.produces),
  }));
  const bodies = bodiesOf(document, node, parameters);
  const security = itemsOf(node.security ?? document.root.security);
  const successes = responses.filter(([status]) => status.startsWith("2")).map(([, reply]) => reply);
  const contents = [bodies[0], replies.find(({ status }) => status.startsWith("2"))?.contents[0]];
  return {
    node,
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
          "document",
          "This is no operation: that is a mapping under a lower-case method.",
          item,
          key,
        );
      return [];
    });
  });
}

/** The status and content with which an operation answers when all goes well. */
export function successOf({ replies }: Operation): { status: number; success?: Reply; content?: Content } {
  const good = replies.filter(({ status }) => status.startsWith("2"));
  const [fallback, failures] = [
    replies.find(({ status }) => status === "default"),
    replies.filter(({ status }) => /^[45]/.test(status)),
  ];
  // Without a 2xx, `default` is the success, unless errors have the same schema.
  const isFailure = failures.some(
    ({ contents: [one] }) => one !== undefined && fallback?.contents[0]?.shape.isSameAs(one.shape),
  );
  const reply =
    good.find(({ contents }) => contents.length > 0) ?? good[0] ?? (isFailure ? undefined : fallback);
  const status = Number(reply?.status) || 200;
  return { status, success: reply, content: status === 204 ? undefined : reply?.contents[0] };
}
