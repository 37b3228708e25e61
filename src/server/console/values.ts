// Values as the console shows and takes them: under the spec's own names, with RFC 3339 times, whatever the wire has.
import { getOwn, isList, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import {
  isSecret,
  type Field,
  type Fields,
  type TimeFormat,
  type ValueType,
} from "../../core/model/value.js";
import { formatTime, isTime, parseTime } from "../../core/values/time.js";

interface Conversion {
  readonly keeps: (field: Field | undefined) => boolean;
  readonly time: (value: Json, format: TimeFormat | undefined) => Json;
}

/** What does not fit its type passes unchanged: old entries outlive types, and the engine refuses bad input. */
function convert(type: ValueType, value: Json, how: Conversion, format?: TimeFormat): Json {
  if (type.kind === "timestamp") return how.time(value, format);
  if (type.kind === "array" && isList(value))
    return value.map((item) => convert(type.items, item, how, format));
  if (!isObject(value)) return value;
  if (type.kind === "object") return convertFields(type.fields, value, how, format);
  if (type.kind !== "map") return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item = null]) => [key, convert(type.values, item, how, format)]),
  );
}

function convertFields(fields: Fields, values: JsonObject, how: Conversion, format?: TimeFormat): JsonObject {
  const entries = Object.entries(values).flatMap(([name, value]): [string, Json][] => {
    const field = fields.get(name);
    if (value === undefined || !how.keeps(field)) return [];
    return [[name, field === undefined ? value : convert(field.type, value, how, field.time ?? format)]];
  });
  return Object.fromEntries(entries);
}

export function showTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

const SHOWING: Conversion = {
  keeps: (field): boolean => field !== undefined && !isSecret(field),
  time: (value): Json => (typeof value === "number" && isTime(value) ? showTime(value) : value),
};

/** Leaves out secrets, at any depth. */
export function showFields(fields: Fields, values: JsonObject): JsonObject {
  return convertFields(fields, values, SHOWING);
}

export function showField(field: Field, value: Json | undefined): Json | undefined {
  return getOwn(showFields(new Map([[field.name, field]]), { [field.name]: value }), field.name);
}

/** Writes a form's times as the engine expects them from a request. */
export function toInput(fields: Fields, sent: JsonObject, usual: TimeFormat): JsonObject {
  return convertFields(fields, sent, {
    keeps: (): boolean => true,
    time: (value, format = usual): Json => {
      const time = parseTime(value, "rfc3339");
      return time === undefined ? value : formatTime(time, format);
    },
  });
}
