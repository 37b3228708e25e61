import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { getOwn, isList, isObject, setOwn, type Json } from "../model/json.js";
import { mustGet } from "../model/model.js";
import { idOf, memberOf, type Resource } from "../model/resource.js";
import {
  ANY_JSON,
  idOr,
  type Id,
  type TimeFormat,
  type Value,
  type Values,
  type ValueType,
} from "../model/value.js";
import { partOf } from "../model/walk.js";
import { fromInteger, OwnValue, toExact } from "../values/types/cel-form.js";
import { entryOf } from "../values/types/table.js";
import { readField, type Lookup } from "./lookup.js";
import { formatDuration, showTimestamp } from "./times.js";

/** A record in CEL. The library reads fields through `Map.get`, which lets us load and convert on demand. */
export class CelRecord extends Map<string, unknown> {
  readonly id: Id;
  readonly resource: Resource;
  /** The record as it was given: whole, or by its id. */
  readonly given: Id | Values;
  readonly #lookup: Lookup;

  constructor(resource: Resource, record: Id | Values, lookup: Lookup) {
    super();
    this.resource = resource;
    this.id = isObject(record) ? idOf(resource, record) : record;
    this.given = record;
    this.#lookup = lookup;
  }

  override get(name: string): unknown {
    if (super.has(name)) return super.get(name);
    const field = memberOf(this.resource, name);
    if (field === undefined) return undefined;
    const value = readField(this.#lookup, this.resource, this.given, field);
    // Kept, or a loop would convert a long list once per turn.
    super.set(name, value === undefined ? undefined : toCel(field.type, value, this.#lookup));
    return super.get(name);
  }
}

function jsonToCel(value: Json): unknown {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (isList(value)) return value.map(jsonToCel);
  return isObject(value) ? toMap(value, (_, item) => jsonToCel(item)) : value;
}

// A real Map, because the library tells objects apart by `constructor`, which is a key that users may send.
function toMap(values: Values, convert: (key: string, value: Value) => unknown): Map<string, unknown> {
  const map = new Map<string, unknown>();
  for (const [key, value] of Object.entries(values))
    if (value !== undefined) map.set(key, convert(key, value));
  return map;
}

export function toCel(type: ValueType, value: Value, lookup: Lookup): unknown {
  const { cel } = entryOf(type);
  if (cel !== undefined) return cel.to === undefined ? value : cel.to(type, value);
  if (type.kind === "ref")
    return new CelRecord(mustGet(lookup.resources, type.to), value as Id | Values, lookup);
  if (type.kind === "array") return (value as Value[]).map((item) => toCel(type.items, item, lookup));
  if (type.kind === "map") return toMap(value as Values, (_, item) => toCel(type.values, item, lookup));
  if (type.kind !== "object") return jsonToCel(value);
  return toMap(value as Values, (key, item) => toCel(partOf(type, key) ?? ANY_JSON, item, lookup));
}

function unwrap(result: unknown): unknown {
  if (!(result instanceof Optional)) return result;
  return result.hasValue() ? unwrap(result.value()) : undefined;
}

function toEntries(result: unknown): [unknown, unknown][] | undefined {
  if (result instanceof CelRecord) return undefined;
  if (result instanceof Map) return [...(result as Map<unknown, unknown>)];
  return isObject(result) && Object.getPrototypeOf(result) === Object.prototype
    ? Object.entries(result)
    : undefined;
}

function fromEntries(
  entries: [unknown, unknown][],
  convert: (key: string, item: unknown) => Json | undefined,
): Json {
  const object: Record<string, Json> = {};
  for (const [key, item] of entries) {
    const value = convert(String(key), item);
    if (value !== undefined) setOwn(object, String(key), value);
  }
  return object;
}

/** A result as the wire shows it. A record shows as its id, and an empty optional as nothing. */
export function celToJson(wrapped: unknown, time: TimeFormat, exact = false): Json | undefined {
  const result = unwrap(wrapped);
  if (typeof result === "bigint") return exact ? toExact(result) : fromInteger(result);
  if (typeof result !== "object" || result === null) return result as Json | undefined;
  if (result instanceof Date) return showTimestamp(result, time);
  if (result instanceof Duration) return formatDuration(result);
  if (result instanceof UnsignedInt) return fromInteger(result.value);
  if (result instanceof OwnValue) return result.toString();
  if (result instanceof CelRecord) return result.id;
  if (result instanceof Uint8Array) return Buffer.from(result).toString("base64");
  if (Array.isArray(result))
    return result.map((item) => celToJson(item, time, exact)).filter((item) => item !== undefined);
  const entries = toEntries(result);
  if (entries === undefined)
    throw new Error("the result has no JSON form; convert it with string() or int()");
  return fromEntries(entries, (_, item) => celToJson(item, time, exact));
}

function toScalar(type: ValueType, result: unknown): Value | undefined {
  const plain = idOr(type);
  const { cel } = entryOf(plain);
  if (!(result instanceof CelRecord)) return cel?.from(plain, result);
  const { id, resource } = result;
  if (type.kind === "ref") return resource.name === type.to ? id : undefined;
  return cel?.name === "string" ? String(id) : cel?.name === "int" && typeof id === "number" ? id : undefined;
}

/** A result as a value of `type`, or nothing where it is null or an empty optional. Throws if it is of another type. */
export function celToValue(wrapped: unknown, type: ValueType): Value | undefined {
  const result = unwrap(wrapped);
  if (result === undefined || result === null) return undefined;
  if (type.kind === "json") return celToJson(result, "rfc3339");
  if (type.kind === "array" && Array.isArray(result)) {
    return result.map((item) => celToValue(item, type.items)).filter((item) => item !== undefined);
  }
  const entries = toEntries(result);
  if (entries !== undefined && (type.kind === "map" || type.kind === "object")) {
    return fromEntries(entries, (key, item) => {
      const member = partOf(type, key);
      if (member === undefined) throw new Error(`the result has the unknown field "${key}"`);
      return celToValue(item, member);
    });
  }
  const value = toScalar(type, result);
  if (value === undefined) throw new Error(`the result is not of type ${type.kind}`);
  return value;
}

/** One step along a path, on runtime values. */
export function readMember(type: ValueType, value: Value, name: string, lookup: Lookup): Value | undefined {
  if (type.kind !== "ref") return isObject(value) ? getOwn(value, name) : undefined;
  const resource = mustGet(lookup.resources, type.to);
  const field = memberOf(resource, name);
  return field && readField(lookup, resource, value as Id | Values, field);
}
