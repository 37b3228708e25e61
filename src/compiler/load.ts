import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, SetupError } from "../core/model/errors.js";
import type { Model } from "../core/model/model.js";
import { decodeText } from "../core/values/text.js";
import { formatSize } from "../core/values/units.js";
import { compileSpec, type Compilation } from "./compile.js";
import { SpecError } from "./language/diagnostic.js";
import { SPEC_LIMITS } from "./language/source.js";

/** A folder stands for the service.yaml in it. */
export function findSpecFile(path: string): string {
  return existsSync(path) && statSync(path).isDirectory() ? join(path, "service.yaml") : path;
}

/** Reads a text file as people save them: UTF-8 or UTF-16, with or without a byte-order mark. */
export function readTextFile(file: string, mostBytes: number): string {
  let bytes: Buffer;
  try {
    const { size } = statSync(file);
    if (size > mostBytes) throw new Error(`it has ${size} bytes, and the limit is ${formatSize(mostBytes)}`);
    bytes = readFileSync(file);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new SetupError(`Cannot read ${file}: ${missing ? "there is no such file" : messageOf(error)}.`);
  }
  const text = decodeText(bytes);
  if (text !== undefined) return text;
  const lines = (bytes.toString("utf8").split("\uFFFD", 1)[0] ?? "").split("\n");
  const place = `${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  throw new SetupError(`${place}: error: This character is not UTF-8. Save the file as UTF-8.`);
}

/** Reads and checks a spec file. Throws only if the file cannot be read. */
export function checkSpecFile(path: string): Compilation {
  const file = findSpecFile(path);
  return compileSpec(readTextFile(file, SPEC_LIMITS.bytes), file);
}

/**
 * Reads a spec file, or throws a `SpecError` that lists its mistakes.
 *
 * @example
 * const model = loadSpec("service.yaml");
 */
export function loadSpec(path: string): Model {
  const { model, diagnostics } = checkSpecFile(path);
  if (model === undefined) throw new SpecError(diagnostics);
  return model;
}
