// What a form holds while it is being filled in, and the JSON that comes of it. The server checks the values.
// This refuses only what would reach it as something else than was typed.
import { DAY, readMoment } from "../../moments.js";
import type { FieldView, TypeView } from "../../types.js";
import { getOwn, isList, isObject, isSame, type Json, type JsonObject } from "../../../../core/model/json.js";
import { toText } from "./values.js";

export interface Draft {
  /** It stays with a row while others come and go, so that an error does too. */
  readonly id: string;
  /** What is stored. */
  readonly was?: Json;
  readonly text: string;
  /** The text of a ref is what was typed, and may be no id. */
  readonly isTyped?: boolean;
  readonly file?: File;
  /** An object's, by name, so that a change to the spec moves no value. */
  readonly members?: Readonly<Record<string, Draft>>;
  /** An array's items, or a map's entries. */
  readonly rows?: readonly Draft[];
  readonly key?: string;
}

export interface Mistake {
  /** Of a draft. */
  readonly id: string;
  readonly detail: string;
}

/** What reading a form finds, besides its value. */
export interface Findings {
  readonly mistakes: Mistake[];
  /** From JSON pointers to the ids of drafts. */
  readonly places: Map<string, string>;
  readonly files: [pointer: string, file: File][];
}

const BREAK = /\r\n?|\n/g;

let lastRow = 0;

export function toObjectType(fields: readonly FieldView[]): TypeView {
  return { kind: "object", fields, rules: [] };
}

export function choicesOf(type: TypeView): TypeView["enum"] {
  return type.control === "switch" ? ["true", "false"] : type.enum;
}

export function listWritable({ fields = [] }: TypeView): FieldView[] {
  return fields.filter(({ readOnly }) => readOnly !== true);
}

export function holdsSecret({ fields = [], of }: TypeView): boolean {
  return (
    fields.some(({ secret, type }) => secret || holdsSecret(type)) || (of !== undefined && holdsSecret(of))
  );
}

export function writeText({ control }: TypeView, value: Json | undefined): string {
  if (value === undefined) return "";
  if (control === "json") return JSON.stringify(value, null, 2);
  return control === "time"
    ? toText(value)
        .replace("T", " ")
        .replace(/(\.000)?Z$/, "")
    : toText(value);
}

export function toRow(type: TypeView, was?: Json, key?: string): Draft {
  return { ...toDraft(type, `row${++lastRow}`, was), key };
}

export function toDraft(type: TypeView, id: string, was?: Json, required = false): Draft {
  const { fields, of } = type;
  const entries = isObject(was) ? was : {};
  if (fields !== undefined) {
    const members = fields.map(({ name, ...field }): [string, Draft] => [
      name,
      toDraft(field.type, `${id}.${name}`, getOwn(entries, name) ?? undefined, required && field.required),
    ]);
    return { id, was, text: "", members: Object.fromEntries(members) };
  }
  if (of === undefined) return { id, was, text: writeText(type, was) };
  if (isList(was)) return { id, was, text: "", rows: was.map((item) => toRow(of, item)) };
  // A list that must be sent starts with a row to fill in.
  if (type.kind === "array") return { id, text: "", rows: required ? [toRow(of)] : [] };
  return { id, was, text: "", rows: Object.entries(entries).map(([key, item]) => toRow(of, item, key)) };
}

/** A field that the spec has gained meanwhile starts empty. */
export function memberOf({ id, members = {} }: Draft, { name, type }: FieldView): Draft {
  return getOwn(members, name) ?? toDraft(type, `${id}.${name}`);
}

class Mistyped extends Error {}

function refuse(detail: string): never {
  throw new Mistyped(detail);
}

function digitsOf(number: string): string {
  return number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
}

function readNumber(text: string): number {
  const number = Number(text);
  return digitsOf(String(number)) === digitsOf(text) && Number.isFinite(number)
    ? number
    : refuse(`cannot hold ${text} exactly`);
}

/** `JSON.parse` alone would round a long number, and keep only the last of two equal keys. */
function readJson(text: string): Json {
  let value: Json;
  try {
    value = JSON.parse(text) as Json;
  } catch {
    return refuse("is not valid JSON. Text needs double quotes around it");
  }
  const objects: Set<string>[] = [];
  for (const [token, string, colon] of text.matchAll(/("(?:[^"\\]|\\.)*")(\s*:)?|[{}]|-?\d[\d.e+-]*/gi)) {
    if (token === "{") objects.push(new Set());
    else if (token === "}") objects.pop();
    else if (string === undefined) readNumber(token);
    else if (colon !== undefined) {
      const key = JSON.parse(string) as string;
      if (objects.at(-1)?.has(key)) refuse(`has the key ${string} twice`);
      objects.at(-1)?.add(key);
    }
  }
  return value;
}

function readText({ kind, control, numeric, open, to }: TypeView, text: string, isItem: boolean): Json {
  if (control === "switch") return text === "true";
  if (control === "time" || control === "date") {
    const moment = readMoment(text);
    if (control === "date")
      return moment?.span === DAY ? text.trim() : refuse("must be a real date, such as 2030-01-31");
    if (moment === undefined || moment.span === DAY)
      refuse("must be a real date and a time, such as 2030-01-31 09:30");
    return new Date(moment.start).toISOString();
  }
  if (numeric === true && /^\s*-?\d+(\.\d+)?(e[+-]?\d+)?\s*$/i.test(text)) return readNumber(text.trim());
  if (numeric === true && to !== undefined) refuse("must be chosen from the list");
  if (kind === "decimal")
    return /^-?\d+(\.\d+)?$/.test(text.trim())
      ? text.trim()
      : refuse("must be a number without commas, with a point before any fraction");
  if (kind === "int64") return /^-?\d+$/.test(text.trim()) ? text.trim() : refuse("must be a whole number");
  if (control !== "json") return kind === "file" ? refuse("must be a file") : text;
  const value = readJson(text);
  if (value === null && !isItem) refuse("cannot be null. Leave it empty to unset it");
  if (open && isObject(value) && Object.values(value).includes(null))
    refuse("cannot have a member that is null");
  return value;
}

/** A text box gives every break as LF. This puts back those of the stored text. */
function keepBreaks(text: string, was: Json | undefined): string {
  if (typeof was !== "string" || !was.includes("\r")) return text;
  const [before, breaks, lines] = [was.split(BREAK), was.match(BREAK) ?? [], text.split(BREAK)];
  const edited = lines.findIndex((line, at) => line !== before[at]);
  // After the first line that was edited, they count from the end.
  const breakAfter = (at: number): string | undefined =>
    breaks[edited < 0 || at < edited ? at : at + before.length - lines.length] ?? breaks[0];
  return lines.map((line, at) => (at === 0 ? line : `${breakAfter(at - 1)}${line}`)).join("");
}

function extend(pointer: string, step: string | number): string {
  return `${pointer}/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

function readRows(
  type: TypeView,
  { rows = [], was }: Draft,
  found: Findings,
  pointer: string,
): Json | undefined {
  const isArray = type.kind === "array";
  const entries = rows.map((row, at): [string, Json] => {
    const { id, key = "" } = row;
    const known = found.mistakes.length;
    const value = readDraft(type.of ?? type, row, found, extend(pointer, isArray ? at : key), isArray);
    const note = (detail: string): unknown => found.mistakes.push({ id, detail });
    if (value === undefined && found.mistakes.length === known) note("is empty. Fill it in, or remove it");
    else if (!isArray && key === "" && !(isObject(was) && "" in was)) note("needs a key");
    else if (!isArray && rows.findIndex((other) => other.key === key) < at)
      note("has the key of an earlier row");
    return [key, value ?? null];
  });
  if (rows.length === 0 && was === undefined) return undefined;
  return isArray ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

/** Gives nothing for what was left empty. A chosen file's name holds its place. */
export function readDraft(
  type: TypeView,
  draft: Draft,
  found: Findings,
  pointer = "",
  isItem = false,
): Json | undefined {
  const { id, was, text, file } = draft;
  found.places.set(pointer, id);
  if (type.of !== undefined) return readRows(type, draft, found, pointer);
  if (type.fields !== undefined) {
    const members = listWritable(type).flatMap((field): [string, Json][] => {
      const value = readDraft(field.type, memberOf(draft, field), found, extend(pointer, field.name));
      return value === undefined ? [] : [[field.name, value]];
    });
    // One that looks empty may hold what the form does not show.
    const stays =
      isObject(was) && (holdsSecret(type) || listWritable(type).every(({ name }) => !(name in was)));
    return members.length > 0 || stays ? Object.fromEntries(members) : undefined;
  }
  if (file !== undefined) return (found.files.push([pointer, file]), file.name);
  if (text === writeText(type, was)) return was;
  try {
    return text === "" ? undefined : readText(type, keepBreaks(text, was), isItem);
  } catch (error) {
    if (!(error instanceof Mistyped)) throw error;
    return void found.mistakes.push({ id, detail: error.message });
  }
}

/** The merge patch from one object to another, so that an edit sends only what was touched. JSON goes whole. */
export function toPatch(type: TypeView | undefined, before: JsonObject, after: JsonObject): JsonObject {
  const entries = Object.keys({ ...before, ...after }).flatMap((key): [string, Json][] => {
    const [old, next] = [getOwn(before, key), getOwn(after, key)];
    if (isSame(old, next)) return [];
    const { fields, of } = type?.open ?? type ?? {};
    const part = fields?.find(({ name }) => name === key)?.type ?? of;
    const merges = isObject(old) && isObject(next) && part?.kind !== "json";
    return [[key, merges ? toPatch(part, old, next) : (next ?? null)]];
  });
  return Object.fromEntries(entries);
}
