import { distance } from "fastest-levenshtein";

const LONGEST_GUESSED = 100;

/** The candidate that `name` is most likely a slip for. One that is spelt the same was not misspelt. */
export function findClosest(name: string, candidates: Iterable<string>): string | undefined {
  if (name.length > LONGEST_GUESSED) return undefined;
  const wanted = name.toLowerCase();
  let best: string | undefined;
  let least = name.length <= 2 ? 2 : Math.max(3, Math.floor(name.length / 3) + 1);
  for (const candidate of candidates) {
    if (candidate === name) return undefined;
    const known = candidate.toLowerCase();
    const abbreviates = Math.min(wanted.length, known.length) >= 3 && known.startsWith(wanted);
    const gap = Math.min(distance(wanted, known), abbreviates ? 2 : Infinity);
    if (gap < least) [best, least] = [candidate, gap];
  }
  return best;
}

const MOST_LISTED = 16;

/** For text that would be a number or a boolean without its quotes. */
export function suggestUnquoting(value: unknown): string | undefined {
  return typeof value === "string" && /^(true|false|-?\d+(\.\d+)?)$/.test(value)
    ? "Leave out the quotes."
    : undefined;
}

/** A sentence that points from a wrong name to a right one, or nothing if there is none. */
export function suggest(name: string, candidates: Iterable<string>): string | undefined {
  const known = [...candidates];
  const closest = findClosest(name, known);
  if (closest !== undefined) return `Did you mean "${closest}"?`;
  return known.length > 0 && known.length <= MOST_LISTED ? `Choose from: ${known.join(", ")}.` : undefined;
}
