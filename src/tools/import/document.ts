// An OpenAPI document as data, and the references inside it.
import { isScalar, isSeq, LineCounter, parseDocument, visit, type Document as Yaml } from "yaml";
import { messageOf, SetupError } from "../../core/model/errors.js";
import { getOwn, isList, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { Warnings } from "./warnings.js";

export const LARGEST_DOCUMENT = 64 * 1024 * 1024;
const DEEPEST = 200;

export const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
export const itemsOf = (value: Json | undefined): readonly Json[] => (isList(value) ? value : []);
export const textOf = (value: Json | undefined): string | undefined =>
  typeof value === "string" ? value : undefined;
export const numberOf = (value: Json | undefined): number | undefined =>
  typeof value === "number" && Number.isFinite(value) ? value : undefined;

/** Where the type is text, `01` is the text that was written, and not the number 1. */
function keepSpelling(parsed: Yaml): void {
  visit(parsed, {
    Map(_, schema) {
      const type: unknown = schema.get("type");
      const types = isSeq(type) ? type.toJSON().filter((one) => one !== "null") : [type];
      if (types.length !== 1 || types[0] !== "string") return;
      const values: unknown = schema.get("enum");
      for (const node of [
        ...(isSeq(values) ? values.items : []),
        schema.get("const", true),
        schema.get("default", true),
      ])
        if (isScalar(node) && ["number", "boolean"].includes(typeof node.value)) node.value = node.source;
    },
  });
}

/** A value of an `enum`, `const` or `default` in the type that its schema names, if it spells one. */
function inType(type: Json | undefined, value: Json): Json {
  if (type === "string")
    return typeof value === "number" || typeof value === "boolean" ? String(value) : value;
  if (typeof value !== "string") return value;
  if (type === "boolean") return value === "true" || (value === "false" ? false : value);
  return (type === "integer" || type === "number") && /^-?\d{1,15}(\.\d+)?$/.test(value)
    ? Number(value)
    : value;
}

/** It reads JSON too, and names the place of a mistake, such as a key that is written twice. */
function parseYaml(text: string, file: string): unknown {
  const lineCounter = new LineCounter();
  const parsed = parseDocument(text.replace(/\r\n?/g, "\n"), {
    lineCounter,
    merge: true,
    prettyErrors: false,
  });
  const [error] = parsed.errors;
  if (error !== undefined) {
    const { line, col } = lineCounter.linePos(error.pos[0]);
    const problem = /^\s*(```|\/[/*])/.test(text)
      ? "The file starts with a code fence or a comment, which is neither JSON nor YAML"
      : error.code === "MULTIPLE_DOCS"
        ? "The file holds more than one document"
        : error.message;
    throw new SetupError(`${file}:${line}:${col}: error: ${problem}.`);
  }
  try {
    keepSpelling(parsed);
    return parsed.toJS({ maxAliasCount: 10_000 });
  } catch (failure) {
    throw new SetupError(`Cannot read ${file}: ${messageOf(failure)}.`);
  }
}

/** Strings, each with the colon that makes it a key. */
const STRINGS = /"[^"\\]*(?:\\.[^"\\]*)*"(?:\s*:)?/g;

function countKeys(json: string): number {
  let keys = 0;
  for (const [string] of json.matchAll(STRINGS)) if (string.endsWith(":")) keys++;
  return keys;
}

/**
 * Gives nothing unless the text is JSON in which no key is written twice. The YAML parser would need
 * a second and 55 MB for each megabyte, which is more than Node's heap for the largest public documents.
 */
function parseJson(text: string): unknown {
  try {
    const data: unknown = JSON.parse(text);
    return countKeys(text) === countKeys(JSON.stringify(data)) ? data : undefined;
  } catch {
    return undefined;
  }
}

export class Document {
  readonly root: JsonObject;
  readonly isSwagger: boolean;
  /** Before OpenAPI 3.1, what stands beside a `$ref` does not count. */
  readonly readsBesideRefs: boolean;
  readonly warnings = new Warnings();
  private readonly numbers = new Map<object, number>();

  constructor(text: string, file: string) {
    const root = parseJson(text) ?? parseYaml(text, file);
    if (!isObject(root) || (root.openapi ?? root.swagger) === undefined) {
      const hint = isObject(root) && root.ninefold !== undefined ? " It is a Ninefold spec already." : "";
      throw new SetupError(
        `${file} is not an OpenAPI document: it has no "openapi" or "swagger" key.${hint}`,
      );
    }
    const version = JSON.stringify(root.openapi ?? root.swagger).replaceAll('"', "");
    this.root = root;
    this.isSwagger = root.openapi === undefined;
    this.readsBesideRefs = version.startsWith("3.1");
    if (!(this.isSwagger ? /^2(\.0)?$/ : /^3(\.[01]\b.*)?$/).test(version))
      throw new SetupError(
        `${file} is in version ${version}. Import reads Swagger 2.0, OpenAPI 3.0 and 3.1.`,
      );
    this.survey(root, 0, new Set(), file);
  }

  private survey(node: Json | undefined, depth: number, seen: Set<unknown>, file: string): void {
    if (typeof node !== "object" || node === null) return;
    if (depth > DEEPEST) throw new SetupError(`${file} nests more than ${DEEPEST} levels, or holds itself.`);
    if (seen.has(node)) return;
    if (isObject(node)) this.inspect(node);
    for (const child of Object.values(node)) this.survey(child, depth + 1, seen, file);
    seen.add(node);
  }

  /** Warns of a reference that cannot be followed, and mends values that no value of their type could equal. */
  private inspect(node: JsonObject): void {
    const ref = textOf(node.$ref);
    if (ref !== undefined && this.target(ref) === undefined) {
      const problem = ref.startsWith("#") ? "leads nowhere" : "is outside the document, and was not followed";
      this.warnings.add("document", `The reference ${ref} ${problem}.`, node);
    }
    const { type: kind, items, enum: words } = node;
    if (kind === "array" && isObject(items) && isList(words) && !words.some(isList)) {
      Object.assign(node, { items: { enum: words, ...items } });
      Reflect.deleteProperty(node, "enum");
      this.warnings.add("document", "This list of single values is read as that of the items.", node, "enum");
    }
    for (const key of ["enum", "const", "default"]) {
      const written = node[key];
      if (written === undefined) continue;
      const types = [node.type].flat().filter((one) => one !== "null");
      const type = types.length === 1 ? types[0] : undefined;
      const mended = isList(written) ? written.map((one) => inType(type, one)) : inType(type, written);
      if (isSame(mended, written)) continue;
      Object.assign(node, { [key]: mended });
      this.warnings.add(
        "document",
        "A value is not of its schema's type, and is read as if it were.",
        node,
        key,
      );
    }
  }

  /** A number that only this node has. */
  numberFor(node: object): number {
    if (!this.numbers.has(node)) this.numbers.set(node, this.numbers.size);
    return this.numbers.get(node) ?? 0;
  }

  /** What a reference points to. Only the document itself is ever read. */
  target(ref: string): Json | undefined {
    if (!ref.startsWith("#/")) return undefined;
    let node: Json | undefined = this.root;
    for (const step of ref.slice(2).split("/")) {
      let key = step;
      try {
        key = decodeURIComponent(step);
      } catch {
        // A bare % stands for itself.
      }
      key = key.replaceAll("~1", "/").replaceAll("~0", "~");
      node = isList(node) ? node[Number(key)] : getOwn(objectOf(node), key);
    }
    return node;
  }

  /** An object with its references followed. One that cannot be followed stays in `$ref`. */
  resolve(node: Json | undefined): JsonObject {
    let found = objectOf(node);
    for (let hops = 0; hops < 32 && typeof found.$ref === "string"; hops++) {
      const { $ref, ...beside } = found;
      const target = this.target($ref);
      if (!isObject(target)) break;
      found =
        Object.keys(beside).length === 0 ? target : this.warnings.standIn({ ...target, ...beside }, target);
    }
    return found;
  }
}
