import { setOwn, type Json } from "../model/json.js";
import { isSecret, type TimeFormat, type Value, type Values, type ValueType } from "../model/value.js";
import { formatTime } from "./time.js";

export interface Writing {
  readonly time: TimeFormat;
  readonly unset: "null" | "omit";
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
      for (const [key, item] of Object.entries(value as Values)) {
        if (item !== undefined) setOwn(entries, key, writeValue(type.values, item, writing));
      }
      return entries;
    }
    case "object": {
      const members: Record<string, Json> = {};
      for (const field of type.fields.values()) {
        if (isSecret(field)) continue;
        const member = (value as Values)[field.name];
        if (member !== undefined) members[field.name] = writeValue(field.type, member, writing);
        else if (writing.unset === "null") members[field.name] = null;
      }
      return members;
    }
    default:
      return value;
  }
}
