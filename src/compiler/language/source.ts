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

/** Limits on a spec, far above real use. `bytes` is for each file. `values` counts them with aliases expanded. */
export const SPEC_LIMITS = {
  bytes: 4 * 1024 * 1024,
  files: 1000,
  allBytes: 16 * 1024 * 1024,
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

/** A YAML document: a file, or a code block of one. */
export interface Piece {
  readonly file: string;
  readonly tree: JsonObject;
  readonly document: Document;
  readonly offset: number;
}

/** The index of the last number that is at most `offset`, in a rising list. */
function findStart(starts: readonly number[], offset: number): number {
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((starts[middle] ?? 0) <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The text of one or more files, as data that remembers where each value was written. */
export class Source {
  /** The first of its files. */
  readonly file: string;
  readonly diagnostics: Diagnostic[] = [];
  #text = "";
  #data: JsonObject = {};
  #abandoned = false;
  readonly #pieces: Piece[] = [];
  readonly #files: { readonly name: string; readonly lines: readonly string[] }[] = [];
  readonly #lineStarts: number[] = [];
  /** For each file, the index of its first line among those. */
  readonly #firstLines: number[] = [];
  readonly #keys = new WeakMap<object, Map<string, { key: unknown; value: unknown }>>();
  #values = 0;

  constructor(file: string, text?: string) {
    this.file = file;
    for (const piece of text === undefined ? [] : this.parse(file, text)) this.merge(piece, piece.tree);
  }

  /** That of all files, end to end. Offsets count in it. */
  get text(): string {
    return this.#text;
  }

  /** Absent if any of the text could not be had or parsed. */
  get data(): JsonObject | undefined {
    return this.#abandoned ? undefined : this.#data;
  }

  /** The diagnostics, by file and then by place. */
  listInOrder(): Diagnostic[] {
    const ranks = new Map(this.#files.map(({ name }, index) => [name, index]));
    const rank = ({ file }: Diagnostic): number => ranks.get(file) ?? 0;
    return this.diagnostics.toSorted((a, b) => rank(a) - rank(b) || a.line - b.line || a.column - b.column);
  }

  /** `FILE:LINE:COLUMN`. */
  placeOf({ start }: Span): string {
    const { file, line, column } = this.#position(start);
    return `${file}:${line}:${column}`;
  }

  /** The lines up to the place, with the place underlined. */
  frameOf({ start, end }: Span): string {
    const { lines, line, column } = this.#position(start);
    return drawFrame(lines, line, column, end - start);
  }

  report(
    span: Span,
    code: DiagnosticCode,
    message: string,
    hint?: string,
    severity: Diagnostic["severity"] = "error",
  ): void {
    const { file, line, column } = this.#position(span.start);
    this.diagnostics.push({ severity, code, message, hint, file, line, column, frame: this.frameOf(span) });
  }

  /** Where a value was first written, or its key; for a path that is not there, the nearest key that is. */
  locate(path: Path, onKey = false, among: readonly Omit<Piece, "tree">[] = this.#pieces): Located {
    let best: Located = { start: 0, end: 1, depth: 0 };
    for (const { document, offset } of among) {
      let node: unknown = document.contents;
      for (const [index, step] of path.entries()) {
        const found = this.#step(document, node, step);
        if (found === undefined) break;
        node = found.value;
        if (index < best.depth) continue;
        const whole = index === path.length - 1 && !onKey && isScalar(node) && node.source !== "";
        const shown = whole ? node : (found.key ?? node);
        const [start = 0, end = 1] = (isNode(shown) && shown.range) || [];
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

  /** Adds a file's text. What it holds is no part of the data until it is merged. */
  protected parse(file: string, written: string): Piece[] {
    const [text, base] = [written.replace(/\r\n?/g, "\n"), this.#text.length];
    const lines = text.split("\n");
    this.#text += `${text}\n`;
    this.#files.push({ name: file, lines });
    this.#firstLines.push(this.#lineStarts.length);
    let start = base;
    for (const line of lines) {
      this.#lineStarts.push(start);
      start += line.length + 1;
    }
    const blocks = /\.(md|markdown)$/i.test(file) ? findYamlBlocks(text) : [{ offset: 0, text }];
    return blocks.flatMap(
      (block) => this.#parse(file, { ...block, offset: base + block.offset }) ?? this.abandon() ?? [],
    );
  }

  /** Adds `tree`, which is all or part of what the piece holds, to the data. */
  protected merge(piece: Piece, tree: JsonObject): void {
    this.#data = this.#merge(this.#data, tree, [], piece);
    this.#pieces.push(piece);
  }

  protected abandon(): undefined {
    this.#abandoned = true;
    return undefined;
  }

  #position(offset: number): { file: string; lines: readonly string[]; line: number; column: number } {
    const row = findStart(this.#lineStarts, offset);
    const index = findStart(this.#firstLines, row);
    const { name = this.file, lines = [] } = this.#files[index] ?? {};
    const line = row - (this.#firstLines[index] ?? 0) + 1;
    return { file: name, lines, line, column: offset - (this.#lineStarts[row] ?? 0) + 1 };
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

  #parse(file: string, { offset, text }: Block): Piece | undefined {
    const document = parseDocument(text, {
      schema: "core",
      merge: true,
      stringKeys: true,
      prettyErrors: false,
    });
    const piece = { file, document, offset };
    const problems = [...document.errors, ...document.warnings];
    const reported = new Set<number>();
    for (const problem of problems) {
      const span = { start: problem.pos[0] + offset, end: problem.pos[1] + offset };
      const { line, lines } = this.#position(span.start);
      if (!reported.has(line)) this.#reportSyntax(problem, span, lines[line - 1] ?? "");
      reported.add(line);
    }
    // The rest of the spec is still worth checking after a repeated key.
    if (problems.some((problem) => problem.code !== "DUPLICATE_KEY")) return undefined;
    const start = { start: offset, end: offset + 1 };
    try {
      const tree = this.#copy(document.toJS({ maxAliasCount: SPEC_LIMITS.aliases }), [], piece) ?? {};
      if (isObject(tree)) return { ...piece, tree };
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
  #copy(value: unknown, path: Path, piece: Omit<Piece, "tree">): Json {
    if (++this.#values > SPEC_LIMITS.values) {
      throw new RangeError(
        `A spec may hold at most ${SPEC_LIMITS.values} values, with its aliases expanded.`,
      );
    }
    if (path.length > SPEC_LIMITS.nesting)
      throw new RangeError(`A spec may nest at most ${SPEC_LIMITS.nesting} levels deep.`);
    if (Array.isArray(value)) return value.map((item, index) => this.#copy(item, [...path, index], piece));
    if (typeof value !== "object" || value === null) return (value ?? null) as Json;
    const copy: Record<string, Json> = {};
    for (const [key, item] of Object.entries(value)) {
      if (key === "__proto__")
        this.report(
          this.locate([...path, key], true, [piece]),
          "reserved_name",
          '"__proto__" cannot be a key.',
        );
      else copy[key] = this.#copy(item, [...path, key], piece);
    }
    return copy;
  }

  #merge(earlier: JsonObject, later: JsonObject, path: Path, piece: Piece): JsonObject {
    const merged = new Map(Object.entries(earlier));
    for (const [key, value] of Object.entries(later)) {
      const [before, at] = [merged.get(key), [...path, key]];
      if (isObject(before) && isObject(value)) merged.set(key, this.#merge(before, value, at, piece));
      else if (before === undefined) merged.set(key, value);
      // A part with nothing under it is left open.
      else if (path.length === 0 && (before === null || value === null)) merged.set(key, before ?? value);
      else this.#reportTwice(at, piece, before, value);
    }
    return Object.fromEntries(merged);
  }

  #reportTwice(at: Path, piece: Piece, before: Json, value: Json | undefined): void {
    const first = this.locate(at, true);
    // The code blocks of one document may repeat a plain value.
    if (before === value && this.#position(first.start).file === piece.file) return;
    this.report(
      this.locate(at, true, [piece]),
      "duplicate",
      `"${at.join(".")}" is given twice: here, and at ${this.placeOf(first)}.`,
      Array.isArray(before) ? "Lists are not joined, so write the whole list in one place." : "Keep one.",
    );
  }
}

/** What is wrong with a file that could not be parsed, for one that is no spec. `noun` is such as "A seed". */
export function rewordFor({ diagnostics }: Source, noun: string, hint: string): Diagnostic[] {
  return diagnostics.map((one) => ({
    ...one,
    message: one.message.replace("A spec", noun),
    hint: one.hint?.includes("ninefold: 1") === true ? hint : one.hint,
  }));
}
