// The field types. A new one is a file here, a line in this table and a member of `ValueType`.
import { fansOut, type FieldPath } from "../../model/field-paths.js";
import type { Operator } from "../../model/lists.js";
import type { Schema } from "../../model/schema.js";
import type { Kind, TimeFormat, TypeOf, ValueType } from "../../model/value.js";
import { array } from "./array.js";
import { boolean } from "./boolean.js";
import type { ColumnForm } from "./column-form.js";
import { date } from "./date.js";
import { decimal } from "./decimal.js";
import { EQUALITY, type FieldType } from "./entry.js";
import { file } from "./file.js";
import { int64 } from "./int64.js";
import { integer } from "./integer.js";
import { json } from "./json.js";
import type { Key } from "./keys.js";
import { map } from "./map.js";
import { number } from "./number.js";
import { object } from "./object.js";
import { ref } from "./ref.js";
import { string } from "./string.js";
import { timestamp } from "./timestamp.js";

const TABLE: { readonly [K in Kind]: FieldType<TypeOf<K>> } = {
  string,
  integer,
  int64,
  number,
  decimal,
  boolean,
  timestamp,
  date,
  ref,
  array,
  map,
  object,
  json,
  file,
};

export const KINDS = Object.keys(TABLE) as Kind[];
export const FIELD_TYPES: readonly FieldType[] = Object.values(TABLE);

// Every value that is read or written asks its entry. That is quickest if all have the same members in one order.
const BLANK = Object.fromEntries(FIELD_TYPES.flatMap(Object.keys).map((name) => [name, undefined]));
const ENTRIES = new Map<Kind, FieldType>(KINDS.map((kind) => [kind, { ...BLANK, ...TABLE[kind] }]));

/** Give an entry's methods only a type of this kind, and values of that type. */
export function entryOf({ kind }: { readonly kind: Kind }): FieldType {
  return ENTRIES.get(kind) as FieldType;
}

/** For messages. */
export function kindsThat(test: (entry: FieldType) => boolean | undefined): string {
  return KINDS.filter((kind) => test(TABLE[kind])).join(", ");
}

export function keysOf(type: { readonly kind: Kind }): [name: string, Key][] {
  return Object.entries(entryOf(type).keys);
}

/** The keys of all types. */
export const TYPE_KEYS: ReadonlyMap<string, Key> = new Map(KINDS.flatMap((kind) => keysOf({ kind })));

/** The keys of a type that decide the form of its values, each with what it is set to. */
export function formOf(type: ValueType): [name: string, value: string, Key][] {
  const settings = new Map(Object.entries(type));
  return keysOf(type)
    .filter(([, key]) => key.reform !== undefined)
    .map(([name, key]) => [name, String(settings.get(name)), key]);
}

/** Its constraints, each in a few words. */
export function briefsOf(type: ValueType, names = Object.keys(type)): string[] {
  const settings = new Map(Object.entries(type));
  return names.flatMap((name) => {
    const setting: unknown = settings.get(name);
    const said = typeof setting === "string" || typeof setting === "number";
    return (said && TYPE_KEYS.get(name)?.brief?.split("%").join(String(setting))) || [];
  });
}

/** JSON Schema's name for what replies show. Nothing, if that may be anything. */
export function wireTypeOf(type: ValueType, time: TimeFormat): Schema["type"] {
  const any = (): Schema => ({});
  return entryOf(type).schema(type, {
    sent: false,
    time,
    item: any,
    entry: any,
    checked: any,
    object: () => ({ type: "object" }),
  }).type;
}

export function columnFormOf(type: ValueType): ColumnForm {
  return entryOf(type).column(type);
}

/** Whether a value of this type is stored as JSON text. */
export function isNested(type: ValueType): boolean {
  return entryOf(type).nested === true;
}

/** Whether this is an array in which the store can look for an item. */
export function isSearchable(type: ValueType): boolean {
  return type.kind === "array" && entryOf(type.items).findable === true;
}

/** The operators of a filter that follows this path. */
export function operatorsOf(path: FieldPath): readonly Operator[] {
  const { type } = path.field;
  const own = type.kind === "map" ? EQUALITY : entryOf(type).operators;
  return fansOut(path) && !own.includes("all") ? [...own, "all"] : own;
}

/** The plainest type that holds the same values: for a ref, that of the id. */
export function baseOf(type: ValueType): ValueType {
  return entryOf(type).base?.(type) ?? type;
}

/** The same kind of value, without its constraints. With `text`, it has room for that value. */
export function loosen(type: ValueType, text?: string): ValueType {
  if (type.kind === "array") return { kind: "array", items: loosen(type.items) };
  if (type.kind === "map") return { kind: "map", values: loosen(type.values) };
  return entryOf(type).loosen?.(type, text) ?? ({ kind: type.kind } as ValueType);
}
