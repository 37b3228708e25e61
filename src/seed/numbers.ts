// Keeps counters clear of the numbers that a seed gives itself.
import { draftRecord } from "../engine/assign.js";
import type { Work } from "../engine/work.js";
import type { Variables } from "../expression/evaluate.js";
import { isSame } from "../model/json.js";
import type { Resource } from "../model/resource.js";
import type { Field, Value, Values } from "../model/value.js";
import { skipNumber } from "../store/counters.js";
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

/** Makes counters go on after the numbers of a seeded record. */
export async function skipNumbers({ sql, tenant }: Work, resource: Resource, values: Values): Promise<void> {
  for (const field of countersOf(resource)) {
    const number = numberIn(resource, values[field.name]);
    if (number !== undefined) await skipNumber(sql, tenant, resource, field, values, number);
  }
}

function keyOf(resource: Resource, { name }: Field, values: Values): string {
  return JSON.stringify([resource.name, name, values[name]]);
}

/** The numbers that the records of a seed have been given. */
export class Reservations {
  readonly #holders = new Map<string, Values[]>();

  constructor(records: readonly SeedRecord[]) {
    for (const { resource, values } of records) {
      for (const field of countersOf(resource).filter(({ name }) => values[name] !== undefined)) {
        const key = keyOf(resource, field, values);
        if (this.#holders.get(key)?.push(values) === undefined) this.#holders.set(key, [values]);
      }
    }
  }

  /** Like `draftRecord`, but it draws none of them. */
  async draft(work: Work, resource: Resource, given: Values, variables: Variables): Promise<Values> {
    const drawn = countersOf(resource).filter(({ name }) => !(name in given));
    for (let kept: Values = {}; ;) {
      const draft = await draftRecord(work, resource, { ...kept, ...given }, variables);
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
