// From a request in the client's own words to the fields and inputs of its version.
import type { Violation } from "../../core/model/errors.js";
import { isList, isObject, setOwn, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import { memberName, type RequestFormat } from "../../core/model/requests.js";
import {
  isChecked,
  type Field,
  type ObjectType,
  type TimeFormat,
  type ValueType,
} from "../../core/model/value.js";
import { isOther } from "../../core/model/walk.js";
import { coerce, MOST_VIOLATIONS, unknownField } from "../../core/values/read.js";
import type { Slot } from "../../core/wire/layout.js";
import { toMeant } from "./meant.js";

export interface Translation {
  readonly format: RequestFormat;
  readonly time: TimeFormat;
  /** It came from a form or query, where every value is text. */
  readonly textual: boolean;
  /** `null` removes something. Otherwise an empty value in a form is as good as none. */
  readonly patch: boolean;
  /** It takes the place of what is stored, so a member that is passed over would be lost. */
  readonly whole: boolean;
  readonly violations: Violation[];
}

function note({ violations }: Translation, violation: Violation): void {
  if (violations.length < MOST_VIOLATIONS) violations.push({ ...violation, asSent: true });
}

function noteUnknown(translation: Translation, path: Path, known: () => string[]): void {
  if (translation.format.unknownFields === "refuse" && translation.violations.length < MOST_VIOLATIONS)
    note(translation, unknownField(path, known()));
}

function entriesOf(sent: JsonObject, { textual, patch }: Translation): [string, Json][] {
  return Object.entries(sent).filter(
    (entry): entry is [string, Json] => entry[1] !== undefined && (entry[1] !== null || patch || !textual),
  );
}

/** The member that replies show under a name which requests would pass over. */
function findShown(
  type: ObjectType,
  name: string,
  sent: JsonObject,
  { format, whole }: Translation,
): Field | undefined {
  if (!whole || format.unknownFields === "refuse") return undefined;
  return [...type.fields.values()].find(
    (field) => (field.wireName ?? field.name) === name && !Object.hasOwn(sent, memberName(format, field)),
  );
}

function translateObject(type: ObjectType, sent: JsonObject, path: Path, translation: Translation): Json {
  const { format } = translation;
  const fields = new Map([...type.fields.values()].map((field) => [memberName(format, field), field]));
  const members: Record<string, Json> = {};
  for (const [name, value] of entriesOf(sent, translation)) {
    const field = fields.get(name) ?? findShown(type, name, sent, translation);
    if (field === undefined && type.values !== undefined && isOther(type, name))
      setOwn(members, name, translatePlain(type.values, value, translation));
    else if (field === undefined) noteUnknown(translation, [...path, name], () => [...fields.keys()]);
    else if (field.readOnly !== true || format.readOnlyFields === "refuse")
      members[field.name] = translateField(field, value, [...path, name], translation);
  }
  return members;
}

function translateField({ type, time }: Field, sent: Json, path: Path, translation: Translation): Json {
  return translateValue(type, sent, path, time === undefined ? translation : { ...translation, time });
}

function translatePlain(type: ValueType, sent: Json, { format, textual }: Translation): Json {
  const leniency = { textual, coerces: textual || format.coerce, ignores: format.unknownFields !== "refuse" };
  return leniency.coerces || leniency.ignores ? toMeant(type, sent, leniency) : sent;
}

function translateValue(type: ValueType, sent: Json, path: Path, translation: Translation): Json {
  if (isChecked(type)) return translatePlain(type, sent, translation);
  if (type.kind === "object" && isObject(sent)) return translateObject(type, sent, path, translation);
  if (type.kind === "array" && isList(sent)) {
    const inner = translation.patch ? { ...translation, whole: true } : translation;
    return sent.map((item, index) => translateValue(type.items, item, [...path, index], inner));
  }
  if (type.kind === "map" && isObject(sent)) {
    const entries: Record<string, Json> = {};
    for (const [key, item] of entriesOf(sent, translation))
      setOwn(entries, key, translateValue(type.values, item, [...path, key], translation));
    return entries;
  }
  return translation.textual || translation.format.coerce ? coerce(type, sent, translation.time) : sent;
}

/** Adds the inputs that `sent` holds to `inputs`. */
export function translate(
  slot: Slot,
  sent: Json,
  path: Path,
  translation: Translation,
  inputs: Record<string, Json>,
): void {
  const { input, members } = slot;
  if (slot.ignored === true) return;
  if (input !== undefined) {
    if (Object.hasOwn(inputs, input.name))
      note(translation, { path, code: "duplicate", detail: "is in both the query and the body" });
    inputs[input.name] = translateField(input, sent, path, translation);
  } else if (isObject(sent)) {
    const writable = (): string[] =>
      [...members]
        .filter(([, { input: field, ignored }]) => !ignored && field?.readOnly !== true)
        .map(([name]) => name);
    for (const [name, value] of entriesOf(sent, translation)) {
      const member = members.get(name);
      if (member === undefined) noteUnknown(translation, [...path, name], writable);
      else translate(member, value, [...path, name], translation, inputs);
    }
  } else if (sent === null && path.some((step, at) => step !== translation.format.wrap[at])) {
    // What held the inputs is gone, and they with it.
    for (const [name, member] of members) translate(member, null, [...path, name], translation, inputs);
  } else {
    note(translation, { path, code: "type", detail: "must be an object" });
  }
}
