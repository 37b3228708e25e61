// Keeps counters clear of the numbers that a seed gives itself.
import { draftRecord } from "../../runtime/engine/assign.js";
import type { Work } from "../../runtime/engine/work.js";
import type { Variables } from "../../core/expression/evaluate.js";
import { isSame } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import type { Field, Value, Values } from "../../core/model/value.js";
import { countKeyOf, raiseCount, type CountKey } from "../../store/counters.js";
import type { SeedRecord } from "./read.js";

function countersOf({ fields }: Resource): Field[] {
  return [...fields.values()].filter(({ counter }) => counter !== undefined);
}

/** The number in a counter field, or in an id such as `INV-0042`. */
function numberIn({ id: { prefix } }: Resource, value: Value | undefined): number | undefined {
  if (typeof value !== "string") return value as number | undefined;
  const digits = value.startsWith(prefix) ? value.slice(prefix.length) : "";
  return /^0*\d{1,15}$/.test(digits) ? Number(digits) : undefined;
}

function keyOf(resource: Resource, { name }: Field, values: Values): string {
  return JSON.stringify([resource.name, name, values[name]]);
}

/** The numbers that the records of a seed have been given. */
export class Reservations {
  readonly #work: Work;
  /** The highest of each count, until it is stored. On PostgreSQL, each update of a row in one transaction takes longer. */
  readonly #highest = new Map<string, [CountKey, number]>();
  readonly #holders = new Map<string, Values[]>();

  constructor(work: Work) {
    this.#work = work;
  }

  reserve(records: readonly SeedRecord[]): void {
    for (const { resource, values } of records) {
      for (const field of countersOf(resource).filter(({ name }) => values[name] !== undefined)) {
        const key = keyOf(resource, field, values);
        if (this.#holders.get(key)?.push(values) === undefined) this.#holders.set(key, [values]);
      }
    }
  }

  /** Makes counters go on after the numbers of a stored record, from the next `flush`. Those not `given` were drawn. */
  skip(resource: Resource, values: Values, given: Values = values): void {
    for (const field of countersOf(resource).filter(({ name }) => name in given)) {
      const number = numberIn(resource, values[field.name]);
      const key = countKeyOf(this.#work.tenant, resource, field, values);
      const name = JSON.stringify(key);
      if (number !== undefined && number > (this.#highest.get(name)?.[1] ?? -Infinity))
        this.#highest.set(name, [key, number]);
    }
  }

  async flush(): Promise<void> {
    for (const [key, number] of this.#highest.values()) await raiseCount(this.#work.sql, key, number);
    this.#highest.clear();
  }

  /** Like `draftRecord`, but it draws none of them. */
  async draft(resource: Resource, given: Values, variables: Variables): Promise<Values> {
    const drawn = countersOf(resource).filter(({ name }) => !(name in given));
    if (drawn.length > 0) await this.flush();
    for (let kept: Values = {}; ;) {
      const draft = await draftRecord(this.#work, resource, { ...kept, ...given }, variables);
      const free = drawn.filter((field) => !this.#isHeld(resource, field, draft));
      if (free.length === drawn.length) return draft;
      kept = Object.fromEntries(free.map(({ name }) => [name, draft[name]]));
    }
  }

  /** A `per` field that the holder leaves to the spec may come out as any value. */
  #isHeld(resource: Resource, field: Field, draft: Values): boolean {
    const sharesCount = (holder: Values): boolean =>
      field.counter?.per.every((name) => !(name in holder) || isSame(holder[name], draft[name])) === true;
    return this.#holders.get(keyOf(resource, field, draft))?.some(sharesCount) === true;
  }
}
