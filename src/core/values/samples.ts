// Values that fit a type: for examples, and to try expressions on.
import type { Violation } from "../model/errors.js";
import type { Json } from "../model/json.js";
import { once } from "../model/once.js";
import { idOr, isChecked, type Field, type Value, type ValueType } from "../model/value.js";
import { elementOf, someType } from "../model/walk.js";
import { alternativesOf } from "./alternatives.js";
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

/** Checked JSON with only what it must have. Nothing, if that would have to contain a type that is `open`. */
function sampleLeast(
  type: ValueType,
  name: string,
  examples: Examples,
  open: readonly ValueType[],
): Json | undefined {
  for (const one of alternativesOf(type).filter((other) => !open.includes(other))) {
    const inner = (part: ValueType, key = name): Json | undefined =>
      sampleLeast(part, key, examples, [...open, one]);
    if (one.kind === "object") {
      const needed = [...one.fields.values()].filter(({ required }) => required);
      const members = needed.map((member) => [member.name, inner(member.type, member.name)] as const);
      if (members.every(([, value]) => value !== undefined)) return Object.fromEntries(members);
      continue;
    }
    const element = elementOf(one);
    if (element === undefined || !someType(one, (part) => part.kind === "object" || isChecked(part)))
      return sample(one, { name }, examples);
    const [empty, item] = [one.kind === "array" ? [] : {}, inner(element)];
    if (item !== undefined) return one.kind === "array" ? Array(one.minItems || 1).fill(item) : { key: item };
    if (isValid(one, empty)) return empty;
  }
  return undefined;
}

/** A value for an example, as a request sends it. */
export function sample(type: ValueType, field: Pick<Field, "name" | "time">, examples: Examples): Json {
  if (isChecked(type)) return sampleLeast(type, field.name, examples, []) ?? null;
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
