import { createRequire } from "node:module";
import type * as Jiti from "jiti";
import type { Compiled } from "../../core/model/code.js";
import { messageOf } from "../../core/model/errors.js";

export interface LoadedModule {
  readonly exports: Readonly<Record<string, unknown>>;
  /** The user's files that were read. */
  readonly sources: readonly string[];
  readonly compiled?: Compiled;
  /** Stands for any other export, where the file was not run and its text does not tell. */
  readonly unseen?: () => never;
}

const require = createRequire(import.meta.url);

export function createLoader(file: string, options: Jiti.JitiOptions = {}): Jiti.Jiti {
  // Required here, so that a spec without code never pays for a TypeScript compiler.
  const { createJiti } = require("jiti") as typeof Jiti;
  return createJiti(file, { fsCache: false, interopDefault: true, ...options });
}

/** Compiles only what `compiled` lacks, and adds that. */
function transformOnce(file: string, compiled: Map<string, string>): Jiti.JitiOptions["transform"] {
  const transform = createLoader(file).options.transform as NonNullable<Jiti.JitiOptions["transform"]>;
  return (options) => {
    // Code that may await is compiled in another way.
    const path = options.async === true ? undefined : options.filename;
    const code = path === undefined ? undefined : compiled.get(path);
    const result = code === undefined ? transform(options) : { code };
    if (path !== undefined && result.error === undefined) compiled.set(path, result.code);
    return result;
  };
}

/** `finish` lists the user's files that were read, and forgets them. */
function prepare(
  file: string,
  options?: Jiti.JitiOptions,
): { readonly jiti: Jiti.Jiti; readonly finish: () => string[] } {
  const jiti = createLoader(file, options);
  const earlier = new Set(Object.keys(jiti.cache));
  const finish = (): string[] => {
    const read = Object.keys(jiti.cache).filter(
      (path) => !earlier.has(path) && !/[\\/]node_modules[\\/]/.test(path),
    );
    for (const path of read) delete jiti.cache[path];
    return [...new Set([file, ...read])];
  };
  return { jiti, finish };
}

/** Runs the user's file afresh, with the files that it imports. Packages are loaded only once. */
export function loadModule(file: string, earlier?: Compiled): LoadedModule {
  const compiled = new Map(earlier);
  const { jiti, finish } = prepare(file, { transform: transformOnce(file, compiled) });
  try {
    return { exports: (jiti(file) ?? {}) as LoadedModule["exports"], sources: finish(), compiled };
  } finally {
    finish();
  }
}

/** Whether a load may have failed at a top-level `await`, which V8 reads as bad syntax or as an unknown name. */
export function needsWaiting(error: unknown): boolean {
  return error instanceof SyntaxError || /\bawait\b/.test(messageOf(error));
}

/** `loadModule` for a thread, which can wait. Code that need not is loaded as `check` loaded it, `require` and all. */
export async function importModule(file: string, compiled?: Compiled): Promise<LoadedModule> {
  try {
    return loadModule(file, compiled);
  } catch (error) {
    if (!needsWaiting(error)) throw error;
    const { jiti, finish } = prepare(file);
    return {
      exports: (await jiti.import<LoadedModule["exports"] | undefined>(file)) ?? {},
      sources: finish(),
    };
  }
}
