// Holds a reply to the spec's OpenAPI document.
import { Ajv2020, type ErrorObject } from "ajv/dist/2020.js";
import { fullFormats } from "ajv-formats/dist/formats.js";
import { PATH_PARAMETER } from "../../core/model/endpoints.js";
import {
  getOwn,
  isObject,
  nestsDeeper,
  toPointer,
  type Json,
  type JsonObject,
} from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import type { Version } from "../../core/model/versions.js";
import { createOpenApi } from "../../tools/openapi/document.js";
import { findEntries } from "./routes.js";
import { DEEPEST, show, type Received, type Sent } from "./stage.js";

const MOST_TOLD = 10;

interface Described {
  readonly document: JsonObject;
  readonly validator: Ajv2020;
  /** From a path without the names of its parameters to its key in the document. */
  readonly paths: ReadonlyMap<string, string>;
}

function toForm(path: string): string {
  return path.replace(PATH_PARAMETER, "{}");
}

const describedBy = once((model: Model) =>
  once((version: Version): Described => {
    const document = createOpenApi(model, version.name || undefined);
    const validator = new Ajv2020({
      formats: { ...fullFormats, decimal: true, int64: true },
      allErrors: true,
      verbose: true,
      logger: false,
      strict: false,
      validateSchema: false,
      // Each schema checks few replies, so compiling is what costs.
      inlineRefs: false,
      meta: false,
      code: { optimize: false },
    }).addSchema(document, "document");
    const paths = new Map(Object.keys(document.paths ?? {}).map((path) => [toForm(path), path]));
    return { document, validator, paths };
  }),
);

/** A part of the document, and the way to where it really is. */
function follow(document: JsonObject, path: readonly string[]): [JsonObject | undefined, readonly string[]] {
  const part = path.reduce<Json | undefined>(
    (outer, key) => (isObject(outer) ? getOwn(outer, key) : undefined),
    document,
  );
  if (!isObject(part)) return [undefined, path];
  return typeof part.$ref === "string" ? follow(document, part.$ref.split("/").slice(1)) : [part, path];
}

function explain({
  instancePath,
  keyword,
  message,
  params,
  data,
}: ErrorObject): [where: string, what: string] {
  const where = `body${instancePath.replace(/\/(\d+)(?=\/|$)/g, "[$1]").replaceAll("/", ".")}`;
  if (keyword === "required") return [`${where}.${params.missingProperty as string}`, "is missing"];
  if (keyword === "additionalProperties")
    return [`${where}.${params.additionalProperty as string}`, "is not described"];
  const wanted = (params.allowedValues ?? params.allowedValue) as Json | undefined;
  return [where, `${message}${wanted === undefined ? "" : ` ${show(wanted)}`}, and is ${show(data as Json)}`];
}

/** Of the branches of a union, the complaints that go deepest are those of the one that was meant. */
function listComplaints(errors: readonly ErrorObject[]): string[] {
  const all = errors.filter(({ keyword }) => keyword !== "anyOf").map(explain);
  const deepest = all.filter(
    ([own]) => !all.some(([other]) => /^[.[]/.test(other.slice(own.length)) && other.startsWith(own)),
  );
  return [...new Map(deepest.toReversed())].toReversed().map((words) => words.join(" "));
}

/** What the document does not allow of a reply. A request that has no route is not judged. */
export function listDeviations(model: Model, asked: Version, sent: Sent, reply: Received): string[] {
  const { all, header = "" } = model.versions;
  const named = reply.headers[header.toLowerCase()] ?? sent.headers[header.toLowerCase()];
  const { document, validator, paths } = describedBy(model)(all.get(named ?? "") ?? asked);
  const [route] = findEntries(model, sent.method, sent.url.split("?")[0] ?? "");
  const operation = ["paths", paths.get(toForm(route?.path ?? "")) ?? "", sent.method.toLowerCase()];
  const [responses] = follow(document, [...operation, "responses"]);
  if (responses === undefined) return [];
  const [response, at] = follow(document, [...operation, "responses", String(reply.status)]);
  if (response === undefined)
    return [`the status ${reply.status} is none of ${Object.keys(responses).join(", ")}`];
  const { text } = reply;
  const types = Object.keys(response.content ?? {});
  const mayBeEmpty = types.length === 0 || response["x-ninefold-may-be-empty"] === true;
  if (text === "" && (mayBeEmpty || sent.method === "HEAD")) return [];
  const bare = (type: string): string => type.replace(/\s*;.*/s, "").toLowerCase();
  const own = bare(reply.headers["content-type"] ?? "");
  const [type] = [own, own.replace(/\/.*/, "/*"), "*/*"].flatMap((one) =>
    types.filter((other) => bare(other) === one),
  );
  if (type === undefined) return [`the media type ${show(own)} is none of ${show(types)}`];
  const [schema, where] = follow(document, [...at, "content", type, "schema"]);
  if (text === undefined || !/[/+]json$/.test(own) || schema?.contentMediaType !== undefined) return [];
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch {
    return [text === "" ? "the body is missing" : `the body is not JSON: ${show(text)}`];
  }
  if (nestsDeeper(body as Json, DEEPEST)) return [`the body nests more than ${DEEPEST} levels deep`];
  const validate = validator.getSchema(
    `document#${toPointer(where).split("/").map(encodeURIComponent).join("/")}`,
  );
  return validate?.(body) === false
    ? listComplaints((validate.errors ?? []).slice(0, 200)).slice(0, MOST_TOLD)
    : [];
}
