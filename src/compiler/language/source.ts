import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  type Document,
  type Node,
  type YAMLError,
} from "yaml";
import type { DiagnosticCode } from "../../core/model/diagnostic-codes.js";
import { messageOf } from "../../core/model/errors.js";
import { isObject, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import { drawFrame, type Diagnostic } from "./diagnostic.js";
import { findYamlBlocks, type Block } from "./markdown.js";

/** Limits on a spec, far above real use. `values` counts them with aliases expanded. */
export const SPEC_LIMITS = {
  bytes: 4 * 1024 * 1024,
  aliases: 10_000,
  values: 1_000_000,
  nesting: 100,
} as const;

export const QUOTE_EXPRESSION =
  'Put the whole expression in double quotes, so that YAML leaves it alone: "=…".';

/** What a line that YAML trips over most likely needs. */
const SYNTAX_HINTS: readonly (readonly [RegExp, string])[] = [
  [/\u00A0/, "This line has a no-break space, as text copied from a web page does. Type a plain space."],
  [/^\s*```/, "Remove the code fence, or name the file .md."],
  [/[:-] +=/, QUOTE_EXPRESSION],
  [/(?:^|[\s{[])\*[\s:,\]]/, 'Put "*" in quotes.'],
];

export interface Span {
  readonly start: number;
  readonly end: number;
}

interface Located extends Span {
  /** How many steps of the path were found. */
  readonly depth: number;
  readonly node?: Node;
}

/** A spec's text, as data that remembers where each value was written. */
export class Source {
  readonly file: string;
  readonly text: string;
  readonly diagnostics: Diagnostic[] = [];
  /** Absent if the text could not be parsed. */
  readonly data: JsonObject | undefined;
  readonly #documents: { readonly document: Document; readonly offset: number }[] = [];
  readonly #lines: readonly string[];
  readonly #lineStarts: number[] = [];
  readonly #keys = new WeakMap<object, Map<string, { key: unknown; value: unknown }>>();
  #values = 0;

  constructor(file: string, text: string) {
    this.file = file;
    this.text = text.replace(/\r\n?/g, "\n");
    this.#lines = this.text.split("\n");
    let start = 0;
    for (const line of this.#lines) {
      this.#lineStarts.push(start);
      start += line.length + 1;
    }
    const blocks = /\.(md|markdown)$/i.test(file)
      ? findYamlBlocks(this.text)
      : [{ offset: 0, text: this.text }];
    const trees = blocks.map((block) => this.#parse(block));
    this.data = trees.every((tree) => tree !== undefined)
      ? trees.reduce((merged, tree) => this.#merge(merged, tree, []), {})
      : undefined;
  }

  position(offset: number): { line: number; column: number } {
    let [low, high] = [0, this.#lineStarts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.#lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    return { line: low + 1, column: offset - (this.#lineStarts[low] ?? 0) + 1 };
  }

  report(
    span: Span,
    code: DiagnosticCode,
    message: string,
    hint?: string,
    severity: Diagnostic["severity"] = "error",
  ): void {
    const { line, column } = this.position(span.start);
    const frame = drawFrame(this.#lines, line, column, span.end - span.start);
    this.diagnostics.push({ severity, code, message, hint, file: this.file, line, column, frame });
  }

  /** Where a value was written, or its key; for a path that is not there, the nearest key that is. */
  locate(path: Path, onKey = false): Located {
    let best: Located = { start: 0, end: 1, depth: 0 };
    for (const { document, offset } of this.#documents) {
      let node: unknown = document.contents;
      for (const [index, step] of path.entries()) {
        const found = this.#step(document, node, step);
        if (found === undefined) break;
        node = found.value;
        const whole = index === path.length - 1 && !onKey && isScalar(node) && node.source !== "";
        const shown = whole ? node : (found.key ?? node);
        const [start = 0, end = 1] = (isNode(shown) && shown.range) || [];
        if (index + 1 < best.depth) continue;
        best = {
          start: start + offset,
          end: end + offset,
          depth: index + 1,
          node: whole ? (node as Node) : undefined,
        };
      }
    }
    return best;
  }

  #step(
    document: Document,
    from: unknown,
    step: string | number,
  ): { key?: unknown; value: unknown } | undefined {
    const node = isAlias(from) ? from.resolve(document) : from;
    if (isSeq(node))
      return node.items[Number(step)] === undefined ? undefined : { value: node.items[Number(step)] };
    if (!isMap(node)) return undefined;
    let pairs = this.#keys.get(node);
    if (pairs === undefined) {
      pairs = new Map(node.items.map((pair) => [isScalar(pair.key) ? String(pair.key.value) : "", pair]));
      this.#keys.set(node, pairs);
    }
    return pairs.get(String(step));
  }

  #parse({ offset, text }: Block): JsonObject | undefined {
    const document = parseDocument(text, {
      schema: "core",
      merge: true,
      stringKeys: true,
      prettyErrors: false,
    });
    this.#documents.push({ document, offset });
    const problems = [...document.errors, ...document.warnings];
    const reported = new Set<number>();
    for (const problem of problems) {
      const span = { start: problem.pos[0] + offset, end: problem.pos[1] + offset };
      const { line } = this.position(span.start);
      if (!reported.has(line)) this.#reportSyntax(problem, span, this.#lines[line - 1] ?? "");
      reported.add(line);
    }
    // The rest of the spec is still worth checking after a repeated key.
    if (problems.some((problem) => problem.code !== "DUPLICATE_KEY")) return undefined;
    const start = { start: offset, end: offset + 1 };
    try {
      const tree = this.#copy(document.toJS({ maxAliasCount: SPEC_LIMITS.aliases }), []) ?? {};
      if (isObject(tree)) return tree;
      this.report(
        start,
        "not_a_spec",
        "A spec is a mapping of keys to values.",
        'It starts with "ninefold: 1".',
      );
    } catch (error) {
      const tooMany = `Aliases may repeat a value at most ${SPEC_LIMITS.aliases} times.`;
      if (messageOf(error).startsWith("Excessive alias")) this.report(start, "too_large", tooMany);
      else this.report(start, error instanceof RangeError ? "too_large" : "invalid_yaml", messageOf(error));
    }
    return undefined;
  }

  #reportSyntax(problem: YAMLError, span: Span, line: string): void {
    if (problem.code === "RESOURCE_EXHAUSTION") {
      return this.report(span, "too_large", `A spec may nest at most ${SPEC_LIMITS.nesting} levels deep.`);
    }
    if (problem.code === "DUPLICATE_KEY")
      return this.report(span, "duplicate", "This key is given twice.", "Keep one.");
    if (problem.code === "MULTIPLE_DOCS")
      return this.report(span, "invalid_yaml", "A spec is one YAML document.", 'Remove "---".');
    const hint = SYNTAX_HINTS.find(([pattern]) => pattern.test(line))?.[1];
    this.report(span, "invalid_yaml", `This is not valid YAML: ${problem.message.replace(/\.$/, "")}.`, hint);
  }

  /** Gives each alias a value of its own, within the limits. */
  #copy(value: unknown, path: Path): Json {
    if (++this.#values > SPEC_LIMITS.values) {
      throw new RangeError(
        `A spec may hold at most ${SPEC_LIMITS.values} values, with its aliases expanded.`,
      );
    }
    if (path.length > SPEC_LIMITS.nesting)
      throw new RangeError(`A spec may nest at most ${SPEC_LIMITS.nesting} levels deep.`);
    if (Array.isArray(value)) return value.map((item, index) => this.#copy(item, [...path, index]));
    if (typeof value !== "object" || value === null) return (value ?? null) as Json;
    const copy: Record<string, Json> = {};
    for (const [key, item] of Object.entries(value)) {
      if (key === "__proto__")
        this.report(this.locate([...path, key], true), "reserved_name", '"__proto__" cannot be a key.');
      else copy[key] = this.#copy(item, [...path, key]);
    }
    return copy;
  }

  #merge(earlier: JsonObject, later: JsonObject, path: Path): JsonObject {
    const merged = new Map(Object.entries(earlier));
    for (const [key, value] of Object.entries(later)) {
      const before = merged.get(key);
      if (isObject(before) && isObject(value)) merged.set(key, this.#merge(before, value, [...path, key]));
      else if (before === undefined || before === value) merged.set(key, value);
      else
        this.report(
          this.locate([...path, key], true),
          "duplicate",
          "An earlier code block already gives this key.",
          "Keep one.",
        );
    }
    return Object.fromEntries(merged);
  }
}
