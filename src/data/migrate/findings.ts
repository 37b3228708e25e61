import type { Id } from "../../core/model/value.js";
import type { Problem } from "./convert.js";
import { formatCount } from "./rows.js";

const MOST_IDS = 3;
/** A backfill's errors may quote data, so the kinds of problem have no bound of their own. */
const MOST_FINDINGS = 200;

/** One problem, and the rows that have it. */
export interface Finding extends Problem {
  /** What was counted, such as "record". */
  readonly noun: string;
  count: number;
  /** The first few. */
  readonly ids: string[];
}

export class Findings {
  readonly #found = new Map<string, Finding>();

  /** Notes the problems of one row. */
  note(problems: readonly Problem[], id: Id, noun = "record"): void {
    const seen = new Set<string>();
    for (const problem of problems) {
      const key = [
        noun,
        problem.kind,
        problem.place,
        this.#found.size < MOST_FINDINGS ? problem.what : "",
      ].join();
      if (seen.has(key)) continue;
      seen.add(key);
      const finding = this.#found.get(key) ?? { ...problem, noun, count: 0, ids: [] };
      this.#found.set(key, finding);
      if (finding.count++ < MOST_IDS) finding.ids.push(String(id));
    }
  }

  add(finding: Finding): void {
    this.#found.set(finding.place, finding);
  }

  list(): Finding[] {
    return [...this.#found.values()];
  }
}

export function formatFinding({ place, count, noun, what, ids, remedy }: Finding): string {
  const examples = `${ids.join(", ")}${count > ids.length ? ", …" : ""}`;
  return `  ${place}: ${formatCount(count, noun)} ${what} (${examples}).\n    ${remedy}`;
}
