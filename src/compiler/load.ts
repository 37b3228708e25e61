import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Model } from "../core/model/model.js";
import { compileSpec, type Compilation, type CompileOptions } from "./compile.js";
import { SpecError } from "./language/diagnostic.js";
import { readTextFile } from "./language/files.js";
import { SPEC_LIMITS } from "./language/source.js";

export { readTextFile };

/** A folder stands for the service.yaml in it. */
export function findSpecFile(path: string): string {
  return existsSync(path) && statSync(path).isDirectory() ? join(path, "service.yaml") : path;
}

/** Reads and checks a spec file. Throws only if the file cannot be read. */
export function checkSpecFile(path: string, options?: CompileOptions): Compilation {
  const file = findSpecFile(path);
  return compileSpec(readTextFile(file, SPEC_LIMITS.bytes), file, options);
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
