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

export interface Match {
  readonly start: number;
  readonly end: number;
  /** The whole match, then each group's text. */
  readonly groups: readonly string[];
}

function* walkMatches(matcher: Re2.Matcher): Generator<Match> {
  while (matcher.find()) {
    const groups = Array.from({ length: matcher.groupCount() + 1 }, (_, index) => matcher.group(index) ?? "");
    yield { start: Number(matcher.start()), end: Number(matcher.end()), groups };
  }
}

/** The matches of an RE2 pattern, one by one. Nothing if it is no such pattern. */
export function findMatches(pattern: string, text: string): Iterable<Match> | undefined {
  if (findPatternProblem(pattern, "re2") !== undefined) return undefined;
  return walkMatches(compilePattern(pattern, "re2").matcher(text));
}

/** Of an RE2 pattern that can be used. */
export function countGroups(pattern: string): number {
  return compilePattern(pattern, "re2").groupCount();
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
