import { isList, setOwn, type Json, type JsonObject } from "../model/json.js";
import {
  isUnshown,
  type Field,
  type Fields,
  type ObjectType,
  type Template,
  type TimeFormat,
  type Value,
  type Values,
  type ValueType,
} from "../model/value.js";
import { elementOf, innermost, mapValue, othersIn } from "../model/walk.js";
import { entryOf } from "./types/table.js";

export interface Writing {
  readonly time: TimeFormat;
  readonly unset: "null" | "omit";
  /** It is for `writeExact`, so an int64 is a number, and any large integer a bigint. Otherwise both are text. */
  readonly exact?: boolean;
  /** As a request sends it: with the members that replies leave out, and under their declared names. */
  readonly asSent?: boolean;
}

/** The same settings, with the field's own time format if it has one. */
export function writingFor<T extends Pick<Writing, "time">>({ time }: Pick<Field, "time">, settings: T): T {
  return time === undefined ? settings : { ...settings, time };
}

/** Whether the wire shows such a value as it is stored. */
export function isVerbatim(type: ValueType): boolean {
  const inner = innermost(type);
  return inner.kind !== "object" && entryOf(inner).held === undefined;
}

function writeMap(type: ValueType, values: Values, writing: Writing): Json {
  const entries: Record<string, Json> = {};
  for (const key of Object.keys(values)) {
    const item = values[key];
    if (item !== undefined) setOwn(entries, key, writeValue(type, item, writing));
  }
  return entries;
}

function writeObject(type: ObjectType, values: Values, writing: Writing): Json {
  const members: Record<string, Json> = {};
  for (const field of type.fields.values()) {
    const member = values[field.name];
    if (isUnshown(field) && (writing.asSent !== true || member === undefined)) continue;
    const name = writing.asSent === true ? field.name : (field.wireName ?? field.name);
    if (member !== undefined)
      setOwn(members, name, writeValue(field.type, member, writingFor(field, writing)));
    else if (writing.unset === "null") setOwn(members, name, null);
  }
  if (type.values !== undefined)
    for (const [key, other] of othersIn(type, values)) setOwn(members, key, other);
  return members;
}

/** A value as the wire shows it. The result may share parts with `value`. */
export function writeValue(type: ValueType, value: Value, writing: Writing): Json {
  const { held, nested } = entryOf(type);
  if (held !== undefined)
    return held.isPlain && writing.exact !== true ? value : held.write(type, value, writing.time);
  if (nested !== true) return value;
  if (type.kind === "object") return writeObject(type, value as Values, writing);
  const element = elementOf(type);
  if (element === undefined || isVerbatim(element)) return value;
  if (!isList(value)) return writeMap(element, value as Values, writing);
  return value.map((item) => writeValue(element, item, writing));
}

/** One scalar for people. What does not fit its type stays as it is. */
export function showLeaf(type: ValueType, value: Value): Json {
  const { held } = entryOf(type);
  return held?.accepts(value) === true && held.isPlain !== true ? held.write(type, value, "rfc3339") : value;
}

/** A field's default as a spec writes it. */
export function defaultOf({ type, default: fallback }: Field): Template | undefined {
  if (fallback?.kind !== "literal") return fallback;
  return { kind: "literal", value: mapValue(type, fallback.value, [], { leaf: showLeaf }) };
}

/** Writes RFC 3339 times as the engine expects them from a request. What does not fit its type stays as it is. */
export function toInput(fields: Fields, sent: JsonObject, usual: TimeFormat): JsonObject {
  return mapValue({ kind: "object", fields }, sent, [], {
    leaf(type, given, _, field) {
      const entry = entryOf(type);
      const value =
        entry.held?.isPlain === true ? undefined : entry.held && entry.read(type, given, "rfc3339");
      return value === undefined ? given : (entry.held?.write(type, value, field?.time ?? usual) ?? given);
    },
  }) as JsonObject;
}
