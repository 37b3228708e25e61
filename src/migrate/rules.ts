// The rules that reach beyond one field, in a form that can be checked over a whole table.
import { hash } from "node:crypto";
import type { Lookup } from "../expression/lookup.js";
import type { Resource } from "../model/resource.js";
import type { Values } from "../model/value.js";
import { tableOf } from "../store/layout.js";

interface RuleBase {
  /** The same for the same rule. */
  readonly signature: string;
  readonly place: string;
  /** Reads on from "3 records". */
  readonly what: string;
}

/** Records with the same values in all of `fields` clash: always, or where their spans overlap. */
export interface KeyRule extends RuleBase {
  readonly fields: readonly string[];
  /** Absent where the record is exempt. */
  key(values: Values, lookup: Lookup): string | undefined;
  span?(values: Values): Span;
}

export interface RecordRule extends RuleBase {
  readonly fields?: undefined;
  holds(values: Values, lookup: Lookup): boolean;
}

export type Rule = KeyRule | RecordRule;

/** From its start up to, but without, its end. */
export type Span = readonly [number | string, number | string];

function keyOf(fields: readonly string[], values: Values): string | undefined {
  const key = fields.map((name) => values[name]);
  return key.includes(undefined) ? undefined : JSON.stringify(key);
}

export function listRules(resource: Resource): Rule[] {
  const { indexes, columns } = tableOf(resource);
  return indexes
    .filter(({ unique }) => unique)
    .map((index): KeyRule => {
      const fields = columns
        .filter(({ name }) => index.columns.includes(name))
        .map(({ field }) => field.name);
      return {
        signature: `unique ${fields.join(", ")}`,
        place: `${resource.name}.${fields.join(" + ")}`,
        what: "would share a value that must be unique",
        fields,
        key: (values: Values): string | undefined => keyOf(fields, values),
      };
    });
}

function digest(key: string): number {
  return Number.parseInt(hash("sha256", key).slice(0, 13), 16);
}

/** Finds the keys that may repeat, in eight bytes for each. */
export class KeySieve {
  #digests = new Float64Array(1024);
  #size = 0;
  readonly #repeated = new Set<number>();

  add(key: string): void {
    if (this.#size === this.#digests.length) {
      const larger = new Float64Array(this.#size * 2);
      larger.set(this.#digests);
      this.#digests = larger;
    }
    this.#digests[this.#size++] = digest(key);
  }

  /** Call it after the last `add`. Tells whether any key may repeat. */
  settle(): boolean {
    const sorted = this.#digests.subarray(0, this.#size).toSorted();
    sorted.forEach((value, index) => value === sorted[index + 1] && this.#repeated.add(value));
    return this.#repeated.size > 0;
  }

  mayRepeat(key: string): boolean {
    return this.#repeated.has(digest(key));
  }
}
