import { setOwn, type Json } from "../model/json.js";
import {
  isUnshown,
  type Field,
  type TimeFormat,
  type Value,
  type Values,
  type ValueType,
} from "../model/value.js";
import { formatTime } from "./time.js";

export interface Writing {
  readonly time: TimeFormat;
  readonly unset: "null" | "omit";
  /** As a request sends it: with the members that replies leave out, and under their declared names. */
  readonly asSent?: boolean;
}

/** The same settings, with the field's own time format if it has one. */
export function writingFor<T extends Pick<Writing, "time">>({ time }: Pick<Field, "time">, settings: T): T {
  return time === undefined ? settings : { ...settings, time };
}

/** Whether the wire shows such a value as it is stored. */
export function isVerbatim(type: ValueType): boolean {
  if (type.kind === "array") return isVerbatim(type.items);
  if (type.kind === "map") return isVerbatim(type.values);
  return type.kind !== "timestamp" && type.kind !== "object";
}

/** A value as the wire shows it. */
export function writeValue(type: ValueType, value: Value, writing: Writing): Json {
  switch (type.kind) {
    case "timestamp":
      return formatTime(value as number, writing.time);
    case "array":
      return (value as Value[]).map((item) => writeValue(type.items, item, writing));
    case "map": {
      const entries: Record<string, Json> = {};
      for (const key of Object.keys(value as Values)) {
        const item = (value as Values)[key];
        if (item !== undefined) setOwn(entries, key, writeValue(type.values, item, writing));
      }
      return entries;
    }
    case "object": {
      const members: Record<string, Json> = {};
      for (const field of type.fields.values()) {
        const member = (value as Values)[field.name];
        if (isUnshown(field) && (writing.asSent !== true || member === undefined)) continue;
        const name = writing.asSent === true ? field.name : (field.wireName ?? field.name);
        if (member !== undefined)
          setOwn(members, name, writeValue(field.type, member, writingFor(field, writing)));
        else if (writing.unset === "null") setOwn(members, name, null);
      }
      return members;
    }
    case "boolean":
    case "date":
    case "decimal":
    case "integer":
    case "json":
    case "number":
    case "ref":
    case "string":
      return value;
  }
}
