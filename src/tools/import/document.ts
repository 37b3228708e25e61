// An OpenAPI document as data, and the references inside it.
import { LineCounter, parseDocument } from "yaml";
import { messageOf, SetupError } from "../../core/model/errors.js";
import {
  getOwn,
  isList,
  isObject,
  toPointer,
  type Json,
  type JsonObject,
  type Path,
} from "../../core/model/json.js";

export const LARGEST_DOCUMENT = 64 * 1024 * 1024;
const DEEPEST = 200;

export const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
export const itemsOf = (value: Json | undefined): readonly Json[] => (isList(value) ? value : []);
export const textOf = (value: Json | undefined): string | undefined =>
  typeof value === "string" ? value : undefined;
export const numberOf = (value: Json | undefined): number | undefined =>
  typeof value === "number" && Number.isFinite(value) ? value : undefined;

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
  /** What is wrong with it, such as a reference that leads nowhere. */
  readonly warnings = new Set<string>();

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
    this.survey(root, [], new Set(), file);
  }

  private survey(node: Json | undefined, at: Path, seen: Set<unknown>, file: string): void {
    if (typeof node !== "object" || node === null) return;
    if (at.length > DEEPEST)
      throw new SetupError(`${file} nests more than ${DEEPEST} levels, or holds itself.`);
    if (seen.has(node)) return;
    const ref = isObject(node) ? textOf(node.$ref) : undefined;
    if (ref !== undefined && this.target(ref) === undefined) {
      const problem = ref.startsWith("#") ? "leads nowhere" : "is outside the document, and was not followed";
      this.warnings.add(`The reference ${ref} at #${toPointer(at)} ${problem}.`);
    }
    for (const [key, child] of Object.entries(node)) this.survey(child, [...at, key], seen, file);
    seen.add(node);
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
      found = { ...target, ...beside };
    }
    return found;
  }
}
