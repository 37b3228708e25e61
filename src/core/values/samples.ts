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

const DEEPEST_SAMPLE = 32;

/** Checked JSON with only what it must have, and as shallow as it can be. */
function sampleChecked(whole: ValueType, name: string, examples: Examples): Json {
  let known = new Map<ValueType, Json | undefined>();
  const types = new Set(alternativesOf(whole));
  const partOf = (type: ValueType): Json | undefined => {
    for (const one of alternativesOf(type)) types.add(one);
    return alternativesOf(type)
      .map((one) => known.get(one))
      .find((value) => value !== undefined);
  };
  const build = (type: ValueType): Json | undefined => {
    if (type.kind === "object") {
      const needed = [...type.fields.values()].filter(({ required }) => required);
      const members = needed.map((member) => [member.name, partOf(member.type)] as const);
      return members.every(([, value]) => value !== undefined) ? Object.fromEntries(members) : undefined;
    }
    const element = elementOf(type);
    if (element === undefined || !someType(type, (part) => part.kind === "object" || isChecked(part)))
      return sample(type, { name }, examples);
    const [empty, item] = [type.kind === "array" ? [] : {}, partOf(element)];
    if (isValid(type, empty)) return empty;
    return item === undefined
      ? undefined
      : type.kind === "array"
        ? Array(type.minItems).fill(item)
        : { key: item };
  };
  // Each round builds on the last one's values alone.
  for (let depth = 0; depth < DEEPEST_SAMPLE && partOf(whole) === undefined; depth++) {
    const next = new Map(known);
    for (const type of types) next.set(type, known.get(type) ?? build(type));
    known = next;
  }
  return partOf(whole) ?? null;
}

/** A value for an example, as a request sends it. */
export function sample(type: ValueType, field: Pick<Field, "name" | "time">, examples: Examples): Json {
  if (isChecked(type)) return sampleChecked(type, field.name, examples);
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
