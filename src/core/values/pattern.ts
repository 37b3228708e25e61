import { createRequire } from "node:module";
import { LRUCache } from "lru-cache";
import type * as Re2 from "re2js";
import { fromJsonSchema } from "./pattern-dialect.js";

/** CEL's `matches` takes RE2. A field's `pattern` means what it does in JSON Schema. */
export type Dialect = "re2" | "json-schema";

const MOST_CACHED = 2000;
const compiled = {
  re2: new LRUCache<string, Re2.RE2JS>({ max: MOST_CACHED }),
  "json-schema": new LRUCache<string, Re2.RE2JS>({ max: MOST_CACHED }),
};
let library: typeof Re2 | undefined;

/** Compiles with RE2, whose time is linear in the text. Throws if RE2 cannot run the pattern. */
function compilePattern(pattern: string, dialect: Dialect): Re2.RE2JS {
  const cache = compiled[dialect];
  let found = cache.get(pattern);
  if (found === undefined) {
    // Most specs have no pattern, and the library is slow to load.
    library ??= createRequire(import.meta.url)("re2js") as typeof Re2;
    const source = dialect === "re2" ? pattern : fromJsonSchema(pattern);
    found = library.RE2JS.compile(library.RE2JS.translateRegExp(source));
    cache.set(pattern, found);
  }
  return found;
}

export function matchesPattern(pattern: string, text: string, dialect: Dialect = "json-schema"): boolean {
  return compilePattern(pattern, dialect).matcher(text).find();
}

/** Why a pattern cannot be used, if it cannot. */
export function findPatternProblem(pattern: string, dialect: Dialect = "json-schema"): string | undefined {
  try {
    compilePattern(pattern, dialect);
    return undefined;
  } catch (error) {
    const reason = error instanceof Error ? error.message : String(error);
    return `Not a usable pattern (${reason}). Patterns are RE2: no lookaround and no backreferences.`;
  }
}
