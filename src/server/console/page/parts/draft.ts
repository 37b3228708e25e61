// What a form holds while it is being filled in, and the JSON that comes of it. The server does all the checking.
import type { FieldView, TypeView } from "../../types.js";
import { getOwn, isList, isObject, isSame, type Json, type JsonObject } from "../../../../core/model/json.js";
import { toText } from "./values.js";

/** Text for a single value, or a file that was chosen. Rows for the items of an array, the entries of a map or the members of an object. */
export type Draft = string | File | readonly Row[];
export type Row = readonly [key: string, draft: Draft];

export function rowsOf(draft: Draft): readonly Row[] {
  return typeof draft === "string" || draft instanceof File ? [] : draft;
}

export function toObjectType(fields: readonly FieldView[]): TypeView {
  return { kind: "object", fields, rules: [], operators: [] };
}

export function choicesOf(type: TypeView): TypeView["enum"] {
  return type.control === "switch" ? ["true", "false"] : type.enum;
}

export function toDraft(type: TypeView, value: Json | undefined, required = false): Draft {
  const { fields, of } = type;
  const members = isObject(value) ? value : {};
  if (fields !== undefined)
    return fields.map((field) => [
      field.name,
      toDraft(field.type, getOwn(members, field.name), required && field.required),
    ]);
  if (of !== undefined && isList(value)) return value.map((item) => ["", toDraft(of, item)]);
  // A list that must be sent starts with a row to fill in.
  if (of !== undefined && type.kind === "array" && required) return [["", toDraft(of, undefined)]];
  if (of !== undefined) return Object.entries(members).map(([key, item]) => [key, toDraft(of, item)]);
  if (value === undefined || value === null) return "";
  if (type.control === "json") return JSON.stringify(value, null, 2);
  return type.control === "time" ? toText(value).replace(/(\.000)?Z$/, "") : toText(value);
}

export class BadJson extends Error {
  readonly pointer: string;

  constructor(pointer: string) {
    super("is not valid JSON");
    this.pointer = pointer;
  }
}

export function extend(pointer: string, step: string | number): string {
  return `${pointer}/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

function fromText({ kind, control, numeric }: TypeView, text: string, pointer: string): Json {
  if (control === "switch") return text === "true";
  if (control === "time") return `${text}${text.length === 16 ? ":00" : ""}Z`;
  if (numeric === true) return /^\s*-?\d+(\.\d+)?(e[+-]?\d{1,2})?\s*$/i.test(text) ? Number(text) : text;
  if (control !== "json" && kind !== "file") return text;
  try {
    return JSON.parse(text) as Json;
  } catch {
    throw new BadJson(pointer);
  }
}

/** The files that were chosen, each with its pointer. */
export function listChosen(draft: Draft, pointer = ""): [string, File][] {
  if (draft instanceof File) return [[pointer, draft]];
  return rowsOf(draft).flatMap(([key, item], at) => listChosen(item, extend(pointer, key || at)));
}

/** Gives nothing for what was left empty. A chosen file's name holds its place. */
export function fromDraft(type: TypeView, draft: Draft, pointer = ""): Json | undefined {
  if (draft instanceof File) return draft.name;
  if (typeof draft === "string") return draft === "" ? undefined : fromText(type, draft, pointer);
  const { fields, of = type } = type;
  if (type.kind === "array") {
    const items = draft.map(
      ([, item], at) => fromDraft(of, item, extend(pointer, at)) ?? (of.fields ? {} : ""),
    );
    return items.length === 0 ? undefined : items;
  }
  const entries = draft.flatMap(([key, item], at): [string, Json][] => {
    const value = fromDraft(fields?.[at]?.type ?? of, item, extend(pointer, key));
    if (fields === undefined) return key === "" && value === undefined ? [] : [[key, value ?? ""]];
    return value === undefined ? [] : [[key, value]];
  });
  return entries.length === 0 ? undefined : Object.fromEntries(entries);
}

/** The merge patch from one object to another, so that an edit sends only what was touched. */
export function toPatch(type: TypeView | undefined, before: JsonObject, after: JsonObject): JsonObject {
  const entries = Object.keys({ ...before, ...after }).flatMap((key): [string, Json][] => {
    const [old, next] = [getOwn(before, key), getOwn(after, key)];
    if (isSame(old, next)) return [];
    const { fields, of } = type?.open ?? type ?? {};
    const part = fields?.find(({ name }) => name === key)?.type ?? of;
    const merges = isObject(old) && isObject(next) && part?.whole !== true;
    return [[key, merges ? toPatch(part, old, next) : (next ?? null)]];
  });
  return Object.fromEntries(entries);
}
