import { createRequire } from "node:module";
import type * as Re2 from "re2js";

const MOST_CACHED = 2000;
const compiled = new Map<string, Re2.RE2JS>();
let library: typeof Re2 | undefined;

/** Compiles with RE2, whose time is linear in the text. Throws if RE2 cannot run the pattern. */
function compilePattern(pattern: string): Re2.RE2JS {
  let found = compiled.get(pattern);
  if (found === undefined) {
    // Most specs have no pattern, and the library is slow to load.
    library ??= createRequire(import.meta.url)("re2js") as typeof Re2;
    found = library.RE2JS.compile(library.RE2JS.translateRegExp(pattern));
    if (compiled.size >= MOST_CACHED) compiled.clear();
    compiled.set(pattern, found);
  }
  return found;
}

export function matchesPattern(pattern: string, text: string): boolean {
  return compilePattern(pattern).matcher(text).find();
}

/** Why a pattern cannot be used, if it cannot. */
export function findPatternProblem(pattern: string): string | undefined {
  try {
    compilePattern(pattern);
    return undefined;
  } catch (error) {
    const reason = error instanceof Error ? error.message : String(error);
    return `Not a usable pattern (${reason}). Patterns are RE2: no lookaround and no backreferences.`;
  }
}
