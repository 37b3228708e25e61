// Checks the rules that compare records with one another.
import type { Id } from "../../core/model/value.js";
import { MEND, type Problem } from "./convert.js";
import type { Migrated, View } from "./pass.js";
import { KeySieve, type KeyRule, type Rule, type Span } from "./rules.js";

type Compared = Pick<Migrated, "id" | "values">;

export function breaking({ place, what, remedy = `${MEND}, or leave out the rule.` }: Rule): Problem {
  return { kind: "breach", place, what, remedy };
}

function compare(left: number | string, right: number | string): number {
  return left < right ? -1 : Number(left > right);
}

function findOverlaps(spans: [Id, Span][]): Set<Id> {
  const overlapping = new Set<Id>();
  let longest: [Id, Span] | undefined;
  for (const entry of spans.toSorted((a, b) => compare(a[1][0], b[1][0]))) {
    const [id, [start, end]] = entry;
    if (longest !== undefined && start < longest[1][1]) overlapping.add(longest[0]).add(id);
    if (longest === undefined || end > longest[1][1]) longest = entry;
  }
  return overlapping;
}

/** Sees every record once. Only if keys repeat does it need a second look, and keeps only those records. */
export class ClashFinder {
  readonly rule: KeyRule;
  readonly #sieve = new KeySieve();

  constructor(rule: KeyRule) {
    this.rule = rule;
  }

  async see(view: View, records: readonly Compared[]): Promise<void> {
    for (const [key] of await this.#keysOf(view, records)) this.#sieve.add(key);
  }

  /** `again` gives the same records once more. The first two that `note` hears of clash with each other. */
  async finish(
    again: () => AsyncIterable<[View, readonly Compared[]]>,
    note: (id: Id) => void,
  ): Promise<void> {
    if (!this.#sieve.settle()) return;
    const { rule } = this;
    /** The first record with each key, until a second turns up. */
    const first = new Map<string, Id | null>();
    const spans = new Map<string, [Id, Span][]>();
    for await (const [view, records] of again()) {
      for (const [key, { id, values }] of await this.#keysOf(view, records)) {
        if (!this.#sieve.mayRepeat(key)) continue;
        if (rule.span !== undefined) {
          const entry: [Id, Span] = [id, rule.span(values)];
          if (spans.get(key)?.push(entry) === undefined) spans.set(key, [entry]);
          continue;
        }
        const earlier = first.get(key);
        first.set(key, earlier === undefined ? id : null);
        if (earlier !== undefined)
          for (const clashing of earlier === null ? [id] : [earlier, id]) note(clashing);
      }
    }
    for (const group of spans.values()) for (const id of findOverlaps(group)) note(id);
  }

  async #keysOf(view: View, records: readonly Compared[]): Promise<[string, Compared][]> {
    const keys = await view.records.resolveEach(records, ({ values }) =>
      this.rule.key(values, view.migrated),
    );
    return records.flatMap((record, index): [string, Compared][] =>
      keys[index] === undefined ? [] : [[`${keys[index]} ${view.tenant}`, record]],
    );
  }
}
