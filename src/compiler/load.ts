import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, SetupError } from "../core/model/errors.js";
import type { Model } from "../core/model/model.js";
import { decodeFile } from "../core/values/file-text.js";
import { formatSize } from "../core/values/units.js";
import { compileSpec, type Compilation } from "./compile.js";
import { SpecError } from "./language/diagnostic.js";
import { SPEC_LIMITS } from "./language/source.js";

/** A folder stands for the service.yaml in it. */
export function findSpecFile(path: string): string {
  return existsSync(path) && statSync(path).isDirectory() ? join(path, "service.yaml") : path;
}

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
  return decodeFile(bytes, file);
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
