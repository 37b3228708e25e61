// Compares a stored type with its successor, and carries values from one to the other.
import type { Violation } from "../../core/model/errors.js";
import { getOwn, isSame, setOwn, type Json } from "../../core/model/json.js";
import {
  ANY_JSON,
  isSecret,
  type Field,
  type Fields,
  type ObjectType,
  type Value,
  type Values,
  type ValueType,
} from "../../core/model/value.js";
import { elementOf, isOther, othersIn } from "../../core/model/walk.js";
import { readValue } from "../../core/values/read.js";
import { compareAmounts } from "../../core/values/types/numeric.js";
import { baseOf, entryOf, formOf, isNested, TYPE_KEYS } from "../../core/values/types/table.js";
import { writeValue } from "../../core/values/write.js";
import { bareType, digestOf, encode } from "./schema.js";

/** From each stored resource's name to its new one. */
export type Renames = ReadonlyMap<string, string>;

/** The stored field whose values `field` takes over. */
export function findSource(field: Field, stored: Fields): Field | undefined {
  if (field.role !== "data" && field.role !== "state")
    return [...stored.values()].find(({ role }) => role === field.role);
  return stored.get(field.name) ?? (field.was === undefined ? undefined : stored.get(field.was));
}

const STRUCTURE = ["kind", "items", "values", "fields", "taken", "to"];

/** Whether one constraint of the new type is sure to hold for a value that kept the old one. */
function isImplied(key: string, before: Json | undefined, after: Json | undefined): boolean {
  if (after === undefined || after === false || isSame(before, after)) return true;
  if (before === undefined) return false;
  if (key === "enum") return (before as Json[]).every((item) => (after as Json[]).includes(item));
  const limit = TYPE_KEYS.get(key)?.limit;
  if (limit !== "floor" && limit !== "ceiling") return false;
  const order = compareAmounts(after as string | number, before as string | number);
  return limit === "floor" ? order <= 0 : order >= 0;
}

/** Whether every value of `from` is, as it is stored, a valid value of `to`. */
export function admits(from: ValueType, to: ValueType, renames: Renames): boolean {
  if (from.kind !== to.kind) return false;
  if (from.kind === "json" && to.kind === "json") return [undefined, digestOf(from)].includes(digestOf(to));
  const [before, after] = [from as unknown as Values, to as unknown as Values];
  if (!Object.keys(after).every((key) => STRUCTURE.includes(key) || isImplied(key, before[key], after[key])))
    return false;
  if (from.kind === "ref") return renames.get(from.to) === after.to;
  const [element, successor] = [elementOf(from), elementOf(to)];
  if (element && successor) return admits(element, successor, renames);
  if (from.kind !== "object") return true;
  // Even an optional new member is a change: a node that does not know it would write the object without it.
  const { fields, values, taken } = to as ObjectType;
  return (
    (from.values && values ? admits(from.values, values, renames) : from.values === values) &&
    taken?.some((name) => isOther(from, name)) !== true &&
    fields.size === from.fields.size &&
    [...fields.values()].every(({ name, type, required }) => {
      const old = from.fields.get(name);
      return old !== undefined && old.required === required && admits(old.type, type, renames);
    })
  );
}

export function describeType(type: ValueType): string {
  const element = elementOf(type);
  if (element !== undefined) return `${type.kind} of ${describeType(element)}`;
  return type.kind === "ref" ? `ref to ${type.to}` : describeForm(type);
}

/**
 * Whether some part of `next` is as it is in `earlier`, and not as it is in `stored`: in its type, scale or choice of
 * values, and with `exact` also in its name or constraints.
 */
export function returnsTo(earlier: ValueType, stored: ValueType, next: ValueType, exact: boolean): boolean {
  const aspects = [({ kind }: ValueType): string => kind, describeForm, ...(exact ? [typeText] : [])];
  if (aspects.some((of) => of(next) === of(earlier) && of(next) !== of(stored))) return true;
  if (earlier.kind !== next.kind || stored.kind !== next.kind) return false;
  const [first, second, third] = [earlier, stored, next].map(elementOf);
  if (first && second && third) return returnsTo(first, second, third, exact);
  if (next.kind === "object") {
    return [...next.fields.values()].some((member) => {
      const [form, source] = [
        (earlier as ObjectType).fields.get(member.name),
        findSource(member, (stored as ObjectType).fields),
      ];
      if (form === undefined || source === undefined) return false;
      return (exact && source.name !== member.name) || returnsTo(form.type, source.type, member.type, exact);
    });
  }
  const [before, now, after] = [earlier, stored, next].map(
    (type) => (type as { enum?: readonly Json[] }).enum,
  );
  const regains = after?.some((value) => before?.includes(value) === true && now?.includes(value) === false);
  return regains === true && now?.some((value) => after?.includes(value) === false) === true;
}

/** The same for types that store the same values. */
export function typeText(type: ValueType): string {
  return encode(bareType(type));
}

function describeForm(type: ValueType): string {
  return [type.kind, ...formOf(type).map(([name, value]) => `${name} ${value}`)].join(" of ");
}

/** What went wrong in a conversion. Paths look like `.address.street` and `[].sku`. */
export interface Casualties {
  /** Members that the new type has no place for. */
  readonly dropped: string[];
  /** Values that have no exact form in the new type. */
  readonly stuck: { readonly path: string; readonly from: ValueType; readonly to: ValueType }[];
}

/** A member that was kept without being declared is as the wire had it. */
function adopt(from: ValueType, { type, time }: Field, other: Json, path: string, hurt: Casualties): Value {
  const violations: Violation[] = [];
  const value = readValue(type, other, [], { time: time ?? "rfc3339", patch: false, violations });
  if (violations.length > 0) hurt.stuck.push({ path, from, to: type });
  return value ?? other;
}

function convertObject(
  from: ObjectType,
  to: ObjectType,
  value: Values,
  path: string,
  hurt: Casualties,
): Values {
  const converted: Record<string, Value> = {};
  const left = new Set(Object.keys(value));
  const [others, { values = ANY_JSON }] = [new Map(othersIn(from, value)), from];
  for (const field of to.fields.values()) {
    const source = findSource(field, from.fields);
    const other = others.get(field.name);
    const member = source && getOwn(value, source.name);
    if (source !== undefined && member !== undefined) {
      left.delete(source.name);
      converted[field.name] = convertValue(source.type, field.type, member, `${path}.${field.name}`, hurt);
    } else if (other !== undefined) {
      left.delete(field.name);
      if (other !== null) converted[field.name] = adopt(values, field, other, `${path}.${field.name}`, hurt);
    } else if (source === undefined && field.required && field.default?.kind === "literal") {
      converted[field.name] = field.default.value;
    }
  }
  for (const name of left) {
    const other = others.get(name);
    if (other !== undefined && to.values !== undefined && isOther(to, name))
      setOwn(converted, name, convertValue(values, to.values, other, `${path}.*`, hurt));
    else hurt.dropped.push(`${path}.${other === undefined ? name : "*"}`);
  }
  return converted;
}

/** The same container with `json` in it, which has no place for a secret. */
function holdingJson(type: ValueType): ValueType {
  if (type.kind === "array") return { kind: "array", items: ANY_JSON };
  if (type.kind !== "object") return { kind: "map", values: ANY_JSON };
  const open = [...type.fields.values()].filter((member) => !isSecret(member));
  return {
    ...type,
    values: type.values && ANY_JSON,
    fields: new Map(open.map((member) => [member.name, { ...member, type: ANY_JSON }])),
  };
}

/** The same value in the new type. It never rounds or guesses: what it cannot carry over is noted in `hurt`. */
export function convertValue(
  from: ValueType,
  to: ValueType,
  value: Value,
  path: string,
  hurt: Casualties,
): Value {
  if (to.kind === "json" && from.kind !== "json" && isNested(from))
    return convertValue(from, holdingJson(from), value, path, hurt);
  if (from.kind === "array" && to.kind === "array")
    return (value as Value[]).map((item) => convertValue(from.items, to.items, item, `${path}[]`, hurt));
  if (from.kind === "object" && to.kind === "object")
    return convertObject(from, to, value as Values, path, hurt);
  if (from.kind === "map" && to.kind === "map") {
    const entries: Record<string, Value> = {};
    for (const [key, item] of Object.entries(value as Values))
      setOwn(entries, key, convertValue(from.values, to.values, item ?? null, `${path}[]`, hurt));
    return entries;
  }
  if (to.kind === "json") {
    const written = writeValue(from, value, { time: "rfc3339", unset: "omit", exact: true });
    if (typeof written !== "bigint") return written;
  }
  if (entryOf(from).fromNumber !== undefined && entryOf(to).fromNumber !== undefined) {
    const number = entryOf(to).fromNumber?.(to, value as string | number);
    if (number !== undefined) return number;
  } else if (baseOf(from).kind === baseOf(to).kind) {
    return value;
  }
  hurt.stuck.push({ path, from, to });
  return value;
}
