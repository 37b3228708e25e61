import { isScalar } from "yaml";
import type { Problem } from "../../core/expression/check.js";
import type { DiagnosticCode } from "../../core/model/diagnostic-codes.js";
import type { Path } from "../../core/model/json.js";
import { suggest } from "../../core/model/suggest.js";
import { QUOTE_EXPRESSION, type Source, type Span } from "./source.js";

export interface Advice {
  readonly hint?: string;
  /** Underline the key, not its value. */
  readonly onKey?: boolean;
  readonly warning?: boolean;
}

/** Reports mistakes by their path in the spec, each once, and none that merely follows from another. */
export class Reporter {
  readonly #source: Source;
  readonly #reported = new Set<string>();
  /** Names whose definitions were wrong. That they cannot be found is no second mistake. */
  readonly #broken = new Set<string>();
  /** Where `report` has found errors. */
  readonly #wrong: Path[] = [];
  /** For each list, the indexes of the wrong items that were taken out of it. */
  readonly #removed = new Map<string, number[]>();
  /** The values and keys that were taken for expressions. */
  readonly #evaluated = new Set<string>();
  readonly #paths = new WeakMap<object, Path>();
  /** Set while mistakes are only warned of. */
  #leniency?: { readonly outcome: string; failed: boolean };

  constructor(source: Source) {
    this.#source = source;
  }

  report(path: Path, code: DiagnosticCode, message: string, advice: Advice = {}): undefined {
    if (advice.warning !== true && this.#leniency === undefined) this.#wrong.push(path);
    return this.#add(this.#source.locate(this.#asWritten(path), advice.onKey), code, message, advice);
  }

  /** Reports a name that refers to nothing. */
  reportUnknown(path: Path, what: string, name: string, known: Iterable<string>, onKey = false): undefined {
    if (this.#broken.has(name) || name.split(".").some((part) => this.#broken.has(part))) return undefined;
    return this.report(path, "unknown_name", `There is no ${what} "${name}".`, {
      hint: suggest(name, known),
      onKey,
    });
  }

  reportInExpression(path: Path, source: string, problem: Problem): undefined {
    if (problem.unknown !== undefined && this.#broken.has(problem.unknown)) return undefined;
    const { start, end, node } = this.#source.locate(this.#asWritten(path));
    const written = this.#source.text.slice(start, end);
    // Quoting and folding only add characters or change white space, so the two texts can be walked in step.
    const offsets: number[] = [];
    let cursor = written.indexOf("=") + 1;
    for (const unit of source.split("")) {
      const found = /\s/.test(unit) ? -1 : written.indexOf(unit, cursor);
      offsets.push(found < 0 ? cursor : found);
      if (found >= 0) cursor = found + 1;
    }
    const inside = {
      start: start + (offsets[problem.start] ?? cursor),
      end: start + (offsets[problem.end - 1] ?? cursor) + 1,
    };
    const cutShort =
      isScalar(node) && node.type === "PLAIN" && /^(,| +#)/.test(this.#source.text.slice(end, end + 40));
    const hint =
      problem.hint ?? (cutShort && problem.code === "invalid_expression" ? QUOTE_EXPRESSION : undefined);
    return this.#add(node === undefined ? { start, end } : inside, problem.code, problem.message, {
      ...problem,
      hint,
    });
  }

  /**
   * Compiles what specs in use may have wrong, so that its mistakes cannot stop them from loading. Each
   * is a warning that ends in `outcome`, and then there is no result.
   */
  leniently<T>(outcome: string, compile: () => T): T | undefined {
    const leniency = (this.#leniency = { outcome, failed: false });
    const result = compile();
    this.#leniency = undefined;
    return leniency.failed ? undefined : result;
  }

  markEvaluated(path: Path, onKey = false): void {
    // The short form of a setting stands above the key that it is compiled under.
    for (let length = path.length; length >= (onKey ? path.length : 1); length--)
      this.#evaluated.add([onKey, ...path.slice(0, length)].join("\0"));
  }

  isEvaluated(path: Path, onKey = false): boolean {
    return this.#evaluated.has([onKey, ...path].join("\0"));
  }

  /** Remembers where a piece of the model was written, for the checks that need the whole of it. */
  notePath<T extends object>(piece: T, path: Path): T {
    this.#paths.set(piece, path);
    return piece;
  }

  pathOf(piece: object): Path | undefined {
    return this.#paths.get(piece);
  }

  /** Warns of a key that is accepted and then does nothing. */
  reportIdle(path: Path, why: string): undefined {
    return this.report(path, "no_effect", `"${path.at(-1)}" has no effect ${why}.`, {
      onKey: true,
      warning: true,
    });
  }

  markBroken(name: string | number | undefined): void {
    if (typeof name === "string") this.#broken.add(name);
  }

  markRemoved(list: Path, index: number): void {
    const written = this.#asWritten([...list, index]);
    const key = written.slice(0, -1).join("\0");
    this.#removed.set(
      key,
      [...(this.#removed.get(key) ?? []), Number(written.at(-1))].toSorted((a, b) => a - b),
    );
  }

  get failed(): boolean {
    return this.#source.diagnostics.some(({ severity }) => severity === "error");
  }

  /** Whether an error has been reported at or below this path. */
  failedAt(path: Path): boolean {
    return this.#wrong.some((wrong) => path.every((step, index) => step === wrong[index]));
  }

  /** `FILE:LINE:COLUMN`. */
  placeOf(path: Path): string {
    return this.#source.placeOf(this.#source.locate(this.#asWritten(path)));
  }

  /** A scalar exactly as it was typed, such as `1.10`. */
  textOf(path: Path): string | undefined {
    const { node } = this.#source.locate(this.#asWritten(path));
    return isScalar(node) ? node.source : undefined;
  }

  #asWritten(path: Path): Path {
    if (this.#removed.size === 0) return path;
    const written: (string | number)[] = [];
    for (const step of path) {
      const removed = this.#removed.get(written.join("\0")) ?? [];
      written.push(
        typeof step === "number" ? removed.reduce((at, gone) => (gone <= at ? at + 1 : at), step) : step,
      );
    }
    return written;
  }

  #add(span: Span, code: DiagnosticCode, message: string, { hint, warning }: Advice): undefined {
    if (this.#leniency !== undefined && warning !== true) {
      this.#leniency.failed = true;
      return this.#add(span, code, message, {
        hint: `${hint ?? ""} ${this.#leniency.outcome}`.trim(),
        warning: true,
      });
    }
    const key = `${span.start} ${message}`;
    if (!this.#reported.has(key))
      this.#source.report(span, code, message, hint, warning === true ? "warning" : "error");
    this.#reported.add(key);
    return undefined;
  }
}
