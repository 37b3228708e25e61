// Values that fit a type: for examples, and to try expressions on.
import type { Violation } from "../model/errors.js";
import type { Json } from "../model/json.js";
import { once } from "../model/once.js";
import { idOr, type Field, type Value, type ValueType } from "../model/value.js";
import { checkConstraints } from "./constraints.js";
import type { Sampling } from "./types/entry.js";
import { entryOf, loosen } from "./types/table.js";
import { writeValue } from "./write.js";

export function isValid(type: ValueType, value: Value): boolean {
  const violations: Violation[] = [];
  checkConstraints(type, value, [], violations);
  return violations.length === 0;
}

/** Some valid values of a type; for numbers and times, in rising order. */
export function samplesOf(type: ValueType): Value[] {
  return [...new Set(entryOf(type).samples(type, samplesOf))].filter((value) => isValid(type, value));
}

/** Some value of a type, whatever its constraints. */
export const anyValueOf = once((type: ValueType): Value => {
  if (type.kind === "array") return [anyValueOf(type.items)];
  return samplesOf(loosen(idOr(type)))[0] ?? null;
});

/** What the examples of one request share. */
export interface Examples extends Pick<Sampling, "format" | "time" | "refer" | "texts"> {
  /** Counts the times drawn. */
  step: number;
}

const FIRST_TIME = Date.UTC(2040, 0, 15, 9);

/** A value for an example, as a request sends it. */
export function sample(type: ValueType, field: Pick<Field, "name" | "time">, examples: Examples): Json {
  const { format, refer, texts } = examples;
  const time = field.time ?? examples.time;
  const example = entryOf(type).example?.(type, field.name, {
    format,
    time,
    refer,
    texts,
    later: (step) => FIRST_TIME + step * examples.step++,
    inner: (part, member) => sample(part, member ?? field, examples),
  });
  if (example !== undefined) return example;
  const [value] = samplesOf(type);
  return value === undefined ? null : writeValue(type, value, { time, unset: "omit" });
}
