import { createRequire } from "node:module";
import type * as Jiti from "jiti";

export interface LoadedModule {
  readonly exports: Readonly<Record<string, unknown>>;
  /** The user's files that were read. */
  readonly sources: readonly string[];
}

const require = createRequire(import.meta.url);

/** Runs the user's file afresh, with the files that it imports. Packages are loaded only once. */
export function loadModule(file: string): LoadedModule {
  // Required here, so that a spec without code never pays for a TypeScript compiler.
  const { createJiti } = require("jiti") as typeof Jiti;
  const jiti = createJiti(file, { fsCache: false, interopDefault: true });
  const earlier = new Set(Object.keys(jiti.cache));
  const listSources = (): string[] =>
    Object.keys(jiti.cache).filter((path) => !earlier.has(path) && !/[\\/]node_modules[\\/]/.test(path));
  try {
    const exports = (jiti(file) ?? {}) as LoadedModule["exports"];
    return { exports, sources: [...new Set([file, ...listSources()])] };
  } finally {
    for (const path of listSources()) delete jiti.cache[path];
  }
}
