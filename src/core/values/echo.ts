// Tells what a sender has only sent back from what they have changed.
import { getOwn, isList, isObject, isSame, type Json, type JsonObject } from "../model/json.js";
import {
  isSecret,
  isUnshown,
  type Fields,
  type ObjectType,
  type TimeFormat,
  type ValueType,
} from "../model/value.js";
import { isOther, othersIn } from "../model/walk.js";
import { entryOf } from "./types/table.js";

interface Times {
  readonly input: TimeFormat;
  readonly output: TimeFormat;
}

function toSent(type: ValueType, shown: Json, times: Times): Json {
  if (type.kind === "array" && isList(shown)) return shown.map((item) => toSent(type.items, item, times));
  if (type.kind === "object" && isObject(shown))
    return { ...toSentFields(type.fields, shown, times, true), ...Object.fromEntries(othersIn(type, shown)) };
  if (type.kind === "map" && isObject(shown))
    return Object.fromEntries(
      Object.entries(shown).map(([key, item = null]) => [key, toSent(type.values, item, times)]),
    );
  const entry = entryOf(type);
  const value = entry.held && entry.read(type, shown, times.output);
  return value === undefined ? shown : (entry.held?.write(type, value, times.input) ?? shown);
}

/** What a reply shows, as a request would send it back. With `renamed`, it has the fields under their `shownAs`. */
export function toSentFields(fields: Fields, shown: JsonObject, times: Times, renamed = false): JsonObject {
  const sent: Record<string, Json> = {};
  for (const { name, wireName = name, type, time } of fields.values()) {
    const value = getOwn(shown, renamed ? wireName : name);
    if (value !== undefined)
      sent[name] = toSent(type, value, time === undefined ? times : { input: time, output: time });
  }
  return sent;
}

function isEchoOfFields(type: ObjectType, sent: JsonObject, shown: JsonObject, time: TimeFormat): boolean {
  return [...new Set([...Object.keys(sent), ...Object.keys(shown)])].every((name) => {
    const [field, member] = [type.fields.get(name), getOwn(sent, name)];
    const seen = getOwn(shown, name);
    if (isOther(type, name)) return isSame(member, seen);
    if (field === undefined || field.readOnly === true || (isUnshown(field) && seen === undefined))
      return member === undefined;
    // What is seen of a secret is a mask, which need not come back.
    if (isSecret(field) && member === undefined) return true;
    return isEcho(field.type, member ?? null, seen ?? null, field.time ?? time);
  });
}

/** Whether `sent` says what `shown` does, however it is spelt, and nothing more. */
export function isEcho(type: ValueType, sent: Json, shown: Json, time: TimeFormat): boolean {
  if (type.kind === "array" && isList(sent) && isList(shown))
    return (
      sent.length === shown.length &&
      sent.every((item, index) => isEcho(type.items, item, shown[index] ?? null, time))
    );
  if (type.kind === "object" && isObject(sent) && isObject(shown))
    return isEchoOfFields(type, sent, shown, time);
  if (type.kind === "map" && isObject(sent) && isObject(shown))
    return (
      Object.keys(sent).length === Object.keys(shown).length &&
      Object.entries(sent).every(
        ([key, item = null]) =>
          Object.hasOwn(shown, key) && isEcho(type.values, item, shown[key] ?? null, time),
      )
    );
  if (isSame(sent, shown)) return true;
  const entry = entryOf(type);
  const value = entry.parsed === true ? entry.read(type, sent, time) : undefined;
  return value !== undefined && isSame(value, entry.read(type, shown, time));
}
