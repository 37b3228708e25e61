// Follows `include` from a spec's main file, and merges what it finds.
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { z } from "zod";
import type { DiagnosticCode } from "../../core/model/diagnostic-codes.js";
import { messageOf } from "../../core/model/errors.js";
import { isList, isObject, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import { findClosest } from "../../core/model/suggest.js";
import { formatSize } from "../../core/values/units.js";
import { findFiles, isPattern, listFolder, readTextFile } from "./files.js";
import { Source, SPEC_LIMITS, type Piece } from "./source.js";

export const includeSchema = z.union([z.string().min(1), z.array(z.string().min(1))]);

/** The keys that hold the path of a file. */
const PATH_KEYS: readonly (readonly string[])[] = [["service", "code", "file"]];

type Complain = (code: DiagnosticCode, message: string, hint?: string) => void;

function identify(file: string): string {
  return existsSync(file) ? realpathSync(file) : resolve(file);
}

function change(
  tree: Json | undefined,
  [key, ...rest]: readonly string[],
  to: (text: string) => string,
): void {
  if (key === undefined || !isObject(tree)) return;
  const value = tree[key];
  if (rest.length === 0 && typeof value === "string" && value !== "")
    Object.assign(tree, { [key]: to(value) });
  else change(value, rest, to);
}

/** A spec with all of its files. Its data has no `include`, and its paths are from the main file's folder. */
export class SpecSource extends Source {
  /** Those that were read or looked for. */
  readonly #named = new Set<string>();
  readonly #searches: (() => string[])[] = [];
  /** The real paths of those that were read. */
  readonly #taken = new Set<string>();
  #bytes = 0;
  #full = false;

  constructor(file: string, text: string) {
    super(file);
    this.#take(file, text, []);
  }

  /** The real paths of the files that it includes. */
  get included(): string[] {
    return [...this.#taken].slice(1);
  }

  /** The files that it has or lacks, and those that its patterns find by now. */
  listFiles(): string[] {
    const found = this.#searches.flatMap((search) => {
      try {
        return search();
      } catch {
        return [];
      }
    });
    return [...new Set([...this.#named, ...found])];
  }

  /** `above` are the files that lead to this one. */
  #take(file: string, text: string, above: readonly string[]): void {
    this.#named.add(file);
    this.#taken.add(identify(file));
    this.#bytes += Buffer.byteLength(text);
    const pieces = this.parse(file, text);
    for (const piece of pieces) {
      const { include: _, ...own } = piece.tree;
      for (const keys of PATH_KEYS) change(own, keys, (path) => this.#rebase(path, file));
      this.merge(piece, above.length === 0 ? own : this.#adapt(piece, own));
    }
    for (const piece of pieces) {
      const { include = null } = piece.tree;
      const entries = isList(include) ? include : include === null ? [] : [include];
      for (const [index, entry] of entries.entries())
        this.#follow(entry, piece, isList(include) ? ["include", index] : ["include"], [...above, file]);
    }
  }

  /** From a path as one of the files has it, to the same as the main file would. */
  #rebase(path: string, file: string): string {
    this.#named.add(resolve(dirname(file), path));
    const folder = relative(dirname(this.file), dirname(file));
    return folder === "" || isAbsolute(path) ? path : join(folder, path);
  }

  /** Leaves out what each file may say for itself. */
  #adapt(piece: Piece, tree: JsonObject): JsonObject {
    const foreign = ["openapi", "swagger"].find((key) => key in tree);
    if (foreign !== undefined) {
      const message = "This is an OpenAPI document, not a part of a spec.";
      this.report(this.locate([foreign], true, [piece]), "not_a_spec", message, "Do not include it.");
      this.abandon();
      return {};
    }
    const isOwn = (key: string): boolean =>
      key === "$schema" || key.startsWith("x-") || (key === "ninefold" && tree[key] === 1);
    return Object.fromEntries(Object.entries(tree).filter(([key]) => !isOwn(key)));
  }

  #follow(entry: Json, piece: Piece, at: Path, chain: readonly string[]): void {
    const span = this.locate(at, false, [piece]);
    const complain: Complain = (code, message, hint) => {
      this.report(span, code, message, hint);
      // Without the file, the rest would seem full of mistakes.
      this.abandon();
    };
    if (typeof entry !== "string" || entry === "")
      return complain("wrong_type", '"include" takes the path of a file, or a list of them.');
    const written = entry.replaceAll("\\", "/");
    const from = (path: string): string => (isAbsolute(path) ? join(path) : join(dirname(piece.file), path));
    try {
      if (!isPattern(written)) return this.#include(from(written), chain, complain);
      const steps = written.split("/");
      const rest = steps.splice(steps.findIndex(isPattern)).filter(Boolean);
      const folder = from(steps.map((step) => `${step}/`).join(""));
      this.#searches.push(() => findFiles(folder, rest));
      if (!existsSync(folder)) return complain("unknown_name", `There is no folder ${folder}.`);
      const files = findFiles(folder, rest);
      if (files.length === 0)
        this.report(span, "no_effect", `No file matches ${entry}.`, undefined, "warning");
      for (const file of files) {
        this.#named.add(file);
        // A pattern may well cover the files that led to it, which is no cycle.
        if (!this.#taken.has(identify(file))) this.#include(file, chain, complain);
      }
    } catch (error) {
      complain(error instanceof RangeError ? "too_large" : "not_a_spec", messageOf(error));
    }
  }

  #include(file: string, chain: readonly string[], complain: Complain): void {
    this.#named.add(file);
    if (!existsSync(file)) {
      const closest = findClosest(
        basename(file),
        listFolder(dirname(file)).map(({ name }) => name),
      );
      const hint = closest ? `Did you mean "${closest}"?` : "A path starts at the file that names it.";
      return complain("unknown_name", `There is no file ${file}.`, hint);
    }
    const identity = identify(file);
    if (this.#taken.has(identity)) {
      const start = chain.findIndex((one) => identify(one) === identity);
      if (start >= 0)
        complain("cycle", `This makes a cycle: ${[...chain.slice(start), file].join(" includes ")}.`);
      return;
    }
    const stats = statSync(file);
    if (!stats.isFile())
      return complain(
        "not_a_spec",
        `${file} is not a file.`,
        "For the files in a folder, write FOLDER/*.yaml.",
      );
    const { files, bytes, allBytes } = SPEC_LIMITS;
    if (this.#full) return;
    if (stats.size > bytes) return complain("too_large", `${file} is larger than ${formatSize(bytes)}.`);
    this.#full = this.#taken.size >= files || this.#bytes + stats.size > allBytes;
    if (this.#full)
      return complain(
        "too_large",
        `A spec may have at most ${files} files, of ${formatSize(allBytes)} in all.`,
      );
    let text: string;
    try {
      text = readTextFile(file, bytes);
    } catch (error) {
      return complain("not_a_spec", messageOf(error).replace(": error: ", ": "));
    }
    this.#take(file, text, chain);
  }
}
