import type { Violation } from "../model/errors.js";
import { getOwn, isObject, setOwn, type Json, type JsonObject, type Path } from "../model/json.js";
import { findClosest } from "../model/suggest.js";
import {
  isChecked,
  isUnshown,
  type Field,
  type JsonType,
  type ObjectType,
  type TimeFormat,
  type Value,
  type Values,
  type ValueType,
} from "../model/value.js";
import { isOther, othersIn } from "../model/walk.js";
import { alternativesOf, listCandidates, tagOf } from "./alternatives.js";
import { isEcho } from "./echo.js";
import type { FieldType } from "./types/entry.js";
import { checkStorable } from "./types/json.js";
import { entryOf, loosen } from "./types/table.js";
import { failAt, missing } from "./violations.js";
import { writingFor } from "./write.js";

export interface Reading {
  readonly time: TimeFormat;
  /** Objects merge into what is stored and `null` deletes (RFC 7396). */
  readonly patch: boolean;
  /** Even so, `json` is taken as it was sent. */
  readonly verbatim?: boolean;
  readonly violations: Violation[];
  /** The file that what was sent stands for. Without it, no file can be read. */
  readonly findFile?: (sent: Json) => Value | undefined;
  /** Of checked JSON. */
  readonly inside?: boolean;
  readonly tried?: Tried;
}

/** What was wrong with each part of checked JSON, as each type. Without it, nested alternatives would multiply. */
export type Tried = Map<Json, Map<object, Violation[]>>;

/** What a value takes the place of. */
export interface Prior {
  readonly stored: Value | undefined;
  /** What would send it back as its sender sees it. Absent where they see nothing. */
  readonly echo: Json | undefined;
}

/** The same of one member of an object or map. */
export function priorOf(prior: Prior | undefined, key: string): Prior | undefined {
  if (prior === undefined) return undefined;
  const { stored, echo } = prior;
  return {
    stored: isObject(stored) ? getOwn(stored, key) : undefined,
    echo: isObject(echo) ? getOwn(echo, key) : undefined,
  };
}

/** Past this many, more violations help nobody and would let a small request make a large reply. */
export const MOST_VIOLATIONS = 200;

export function unknownField(path: Path, known: Iterable<string>): Violation {
  const closest = findClosest(String(path.at(-1)), known);
  const hint = closest === undefined ? "" : ` (did you mean "${closest}"?)`;
  return { path, code: "additionalProperties", detail: `is not a known field${hint}` };
}

export function readOnlyField(path: Path): Violation {
  return { path, code: "readOnly", detail: "is read-only" };
}

function misfit({ parsed }: FieldType, sent: Json, path: Path, expected: string): Violation {
  return {
    path,
    code: parsed === true && typeof sent === "string" ? "format" : "type",
    detail: `must be ${expected}`,
  };
}

function mergePatch(stored: Json | undefined, patch: Json): Json {
  if (!isObject(patch)) return patch;
  const merged: Record<string, Json | undefined> = isObject(stored) ? { ...stored } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null || value === undefined) delete merged[key];
    else setOwn(merged, key, mergePatch(getOwn(merged, key), value));
  }
  return merged;
}

/** Sending back what one sees changes nothing, though more is stored. What merges is asked member by member. */
function isSentBack(type: ValueType, sent: Json, reading: Reading, prior: Prior | undefined): boolean {
  if (prior?.echo === undefined) return false;
  const merges =
    type.kind === "object" ||
    type.kind === "map" ||
    (type.kind === "json" && reading.patch && !isChecked(type));
  if (merges && isObject(sent) && prior.stored !== undefined) return false;
  return isEcho(type, sent, prior.echo, reading.time);
}

/** Reads a field of a record or an object. Null unsets it. */
export function readMember(
  field: Field,
  sent: Json,
  path: Path,
  usual: Reading,
  prior?: Prior,
): Value | undefined {
  const reading = writingFor(field, usual);
  if (isSentBack(field.type, sent, reading, prior)) return prior?.stored;
  return sent === null ? undefined : (readValue(field.type, sent, path, reading, prior) ?? null);
}

function readMap(type: ValueType, sent: JsonObject, path: Path, reading: Reading, prior?: Prior): Values {
  const entries: Record<string, Value | undefined> =
    reading.patch && isObject(prior?.stored) ? { ...prior.stored } : {};
  for (const [key, item] of Object.entries(sent)) {
    const before = priorOf(prior, key);
    if (item === undefined || (item === null && reading.patch)) delete entries[key];
    else if (before?.stored !== undefined && isSentBack(type, item, reading, before))
      setOwn<Value | undefined>(entries, key, before.stored);
    else setOwn(entries, key, readValue(type, item, [...path, key], reading, before) ?? null);
  }
  return entries;
}

function readObject(type: ObjectType, sent: JsonObject, path: Path, reading: Reading, prior?: Prior): Values {
  const { fields } = type;
  const members: Record<string, Value> = {};
  for (const key of Object.keys(sent)) {
    if (fields.has(key) || isOther(type, key) || reading.violations.length >= MOST_VIOLATIONS) continue;
    reading.violations.push(unknownField([...path, key], fields.keys()));
  }
  for (const field of fields.values()) {
    const { name, required, readOnly, default: fallback } = field;
    const [item, before] = [sent[name], priorOf(prior, name)];
    // Even a replacement keeps what its sender could not have read back or changed.
    const unseen = isUnshown(field) || (isObject(prior?.echo) && before?.echo === undefined);
    const kept = isObject(prior?.stored) && (reading.patch || readOnly === true || unseen);
    let value = kept ? before?.stored : fallback?.kind === "literal" ? fallback.value : undefined;
    if (item !== undefined && readOnly === true) reading.violations.push(readOnlyField([...path, name]));
    else if (item !== undefined) value = readMember(field, item, [...path, name], reading, before);
    if (value !== undefined) members[name] = value;
    else if (required) reading.violations.push(missing([...path, name]));
  }
  if (type.values === undefined) return members;
  // The members that it does not declare are read as a map's entries are.
  const pick = (object: Json | undefined): JsonObject =>
    Object.fromEntries(othersIn(type, isObject(object) ? object : {}));
  const before = prior && { ...prior, stored: pick(prior.stored) };
  return { ...members, ...readMap(type.values, pick(sent), path, reading, before) };
}

/** For a value that is like none of the alternatives. */
function unlike(type: ValueType, sent: Json, path: Path): Violation {
  const tag = isObject(sent) && tagOf(type);
  if (tag) {
    const detail = `must be one of: ${[...tag.choices.values()].flat().join(", ")}`;
    const isSaid = (getOwn(sent, tag.name) ?? null) !== null;
    return isSaid ? { path: [...path, tag.name], code: "enum", detail } : missing([...path, tag.name]);
  }
  const expected = new Set(alternativesOf(type).map((one) => describeType(one, "rfc3339")));
  return { path, code: "type", detail: `must be ${[...expected].join(", or ")}` };
}

/** Nothing, if an alternative fits. Otherwise what is wrong with the nearest. */
function listMisfits(type: JsonType, sent: Json, path: Path, known: Tried | undefined): Violation[] {
  const key = type.named ?? type;
  const earlier = known?.get(sent)?.get(key);
  if (earlier !== undefined) return earlier;
  const candidates = listCandidates(type, sent);
  const tried: Tried | undefined = known ?? (candidates.length > 1 ? new Map() : undefined);
  let nearest: Violation[] | undefined;
  for (const one of candidates) {
    const violations: Violation[] = [];
    readValue(one, sent, path, { time: "rfc3339", patch: false, violations, inside: true, tried });
    if (violations.length < (nearest?.length ?? Infinity)) nearest = violations;
    if (violations.length === 0) break;
  }
  nearest ??= [unlike(type, sent, path)];
  // Only an array or an object has one place.
  if (typeof sent === "object" && sent !== null)
    known?.set(sent, (known.get(sent) ?? new Map<object, Violation[]>()).set(key, nearest));
  return nearest;
}

/** Reads the parts of what is known to have the shape of its type. */
function readParts(type: ValueType, sent: Json, path: Path, reading: Reading, prior?: Prior): Value {
  if (type.kind === "map") return readMap(type.values, sent as JsonObject, path, reading, prior);
  if (type.kind === "object") return readObject(type, sent as JsonObject, path, reading, prior);
  if (type.kind !== "array")
    return type.kind === "json" && reading.patch && reading.verbatim !== true
      ? mergePatch(prior?.stored, sent)
      : sent;
  // Items take nothing from the stored ones: by position, one would get the secrets of another.
  const whole = reading.patch ? { ...reading, patch: false } : reading;
  return (sent as Json[]).map((item, index) => readValue(type.items, item, [...path, index], whole) ?? null);
}

/** What a value of this type looks like on the wire, to follow "must be". */
export function describeType(type: ValueType, time: TimeFormat): string {
  return entryOf(type).expected(type, time);
}

/**
 * Reads a value from the wire, without coercion, and notes all that is wrong with it. `prior` is what
 * it patches or replaces. The result means nothing if a violation was added.
 */
export function readValue(
  type: ValueType,
  sent: Json,
  path: Path,
  reading: Reading,
  prior?: Prior,
): Value | undefined {
  if (reading.violations.length >= MOST_VIOLATIONS) return undefined;
  if (isChecked(type)) {
    const room = MOST_VIOLATIONS - reading.violations.length;
    const misfits = listMisfits(type, sent, path, reading.tried);
    reading.violations.push(...misfits.slice(0, room));
    if (misfits.length === 0 && reading.inside !== true)
      checkStorable(sent, failAt(path, reading.violations));
    return sent;
  }
  const entry = entryOf(type);
  const read = type.kind === "file" ? reading.findFile?.(sent) : entry.read(type, sent, reading.time);
  if (read === undefined) {
    reading.violations.push(misfit(entry, sent, path, entry.expected(type, reading.time)));
    return undefined;
  }
  const value = entry.nested === true ? readParts(type, read, path, reading, prior) : read;
  entry.check?.(type, value, failAt(path, reading.violations));
  return value;
}

/** Whether the wire may have this for a value of the type. */
export function fits(type: ValueType, sent: Json, tried?: Tried): boolean {
  const violations: Violation[] = [];
  readValue(type, sent, [], { time: "rfc3339", patch: false, violations, inside: true, tried });
  return violations.length === 0;
}

/** The same as `readValue` for one scalar that is in the runtime's own form already, as cursors and exports have it. */
export function readHeld(
  type: ValueType,
  value: Json,
  path: Path,
  violations: Violation[],
): Value | undefined {
  const entry = entryOf(type);
  if (entry.held === undefined)
    return readValue(type, value, path, { time: "unix-ms", patch: false, violations });
  if (entry.held.accepts(value)) return value;
  violations.push(misfit(entry, value, path, entry.held.expected));
  return undefined;
}

/** The JSON that a piece of text stands for in a URL or form, going by the declared type and never by its looks. */
function fromText(type: ValueType, text: string, time: TimeFormat): Json {
  return entryOf(type).fromText?.(text, time, type) ?? text;
}

/** What a form, or a lenient request, means by a scalar. One that is not of the type stays as it is. */
export function coerce(type: ValueType, sent: Json, time: TimeFormat): Json {
  const meant = typeof sent === "string" ? fromText(type, sent, time) : sent;
  return entryOf(type).coerce?.(meant, type) ?? meant;
}

/** Reads one scalar from text, or gives nothing if the text is not of that type. Constraints are not applied. */
export function readText(type: ValueType, text: string, time: TimeFormat): Value | undefined {
  const violations: Violation[] = [];
  const value = readValue(loosen(type, text), fromText(type, text, time), [], {
    time,
    patch: false,
    violations,
  });
  return violations.length === 0 ? value : undefined;
}
