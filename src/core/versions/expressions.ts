// Steps work on wire values, and their expressions on runtime values.
import { NO_RECORDS } from "../expression/lookup.js";
import { readsMember } from "../expression/reads.js";
import { computeValue, memberType } from "../expression/template.js";
import { isObject, type Json } from "../model/json.js";
import type { Fields, TimeFormat, Value, ValueType } from "../model/value.js";
import type { StepOf } from "../model/versions.js";
import { entryOf } from "../values/types/table.js";
import { writeValue, type Writing } from "../values/write.js";
import { mapMembers } from "./paths.js";

type Valued = StepOf<"extra" | "otherwise" | "fill">;

/** A value that we wrote for the wire, back as expressions take it. */
export function fromWire(type: ValueType, wire: Json | undefined, time: TimeFormat): Value | undefined {
  if (wire === undefined || wire === null) return undefined;
  if (type.kind === "json") return wire;
  const entry = entryOf(type);
  if (entry.held !== undefined) return entry.read(type, wire, time);
  if (type.kind === "array") return mapMembers(wire, (item) => fromWire(type.items, item, time) ?? null);
  if (!isObject(wire)) return wire;
  // An object in the place of text or a number is an expanded ref.
  if (type.kind !== "object" && type.kind !== "map") return wire.id;
  const members = Object.entries(wire).flatMap(([key, member]): [string, Value][] => {
    const known = memberType(type, key);
    const own = type.kind === "object" ? type.fields.get(key)?.time : undefined;
    const value = known && fromWire(known, member, own ?? time);
    return value === undefined ? [] : [[key, value]];
  });
  return Object.fromEntries(members);
}

/** The fields that a step's `value` may read from the object that holds its field. */
export function holderOf({ value }: StepOf<"extra" | "otherwise">): Fields {
  if (value?.kind !== "expression") return new Map();
  const { variables } = value.expression;
  const fields = Object.values(variables).flatMap((type) => (type.kind === "object" ? [...type.fields] : []));
  return new Map(fields.filter(([name]) => readsMember([value.expression], "self", [name])));
}

/** A step's `value`: a literal, or an expression whose one variable is the object that holds the field. */
export function compute(
  { type, value: template }: Valued,
  holder: Json | undefined,
  writing: Writing,
): Json | undefined {
  if (template === undefined) return undefined;
  const scope = template.kind === "expression" ? Object.entries(template.expression.variables) : [];
  const variables = Object.fromEntries(
    scope.map(([name, known]) => [name, fromWire(known, holder, writing.time)]),
  );
  const value = computeValue(template, type, variables, NO_RECORDS);
  return value === undefined ? undefined : writeValue(type, value, writing);
}
