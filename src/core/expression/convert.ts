import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { getOwn, isList, isObject, setOwn, type Json } from "../model/json.js";
import { mustGet } from "../model/model.js";
import { idOf, memberOf, type Resource } from "../model/resource.js";
import {
  ANY_JSON,
  type Id,
  type TimeFormat,
  type Value,
  type Values,
  type ValueType,
} from "../model/value.js";
import { Decimal, formatDecimal } from "../values/decimal.js";
import { readField, type Lookup } from "./lookup.js";
import { formatDuration, showTimestamp } from "./times.js";

/** A decimal in CEL. It remembers its scale, so that 1.50 is shown as it was stored. */
export class CelDecimal {
  readonly value: Decimal;
  readonly scale: number;

  constructor(value: Decimal, scale: number) {
    if (!value.isFinite()) throw new Error("division by zero");
    this.value = value;
    this.scale = scale;
  }

  toString(): string {
    return formatDecimal(this.value, this.scale);
  }
}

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
  switch (type.kind) {
    case "integer":
      return BigInt(value as number);
    case "timestamp":
      return new Date(value as number);
    case "decimal":
      return new CelDecimal(new Decimal(value as string), type.scale);
    case "ref":
      return new CelRecord(mustGet(lookup.resources, type.to), value as Id | Values, lookup);
    case "array":
      return (value as Value[]).map((item) => toCel(type.items, item, lookup));
    case "map":
      return toMap(value as Values, (_, item) => toCel(type.values, item, lookup));
    case "object":
      return toMap(value as Values, (key, item) =>
        toCel(type.fields.get(key)?.type ?? ANY_JSON, item, lookup),
      );
    case "json":
      return jsonToCel(value);
    case "boolean":
    case "date":
    case "number":
    case "string":
      return value;
  }
}

/** One that a double would round is kept as its digits: a reply shows them, and a stored field refuses them. */
function fromInteger(integer: bigint): number | string {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : String(integer);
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
export function celToJson(wrapped: unknown, time: TimeFormat): Json | undefined {
  const result = unwrap(wrapped);
  if (typeof result === "bigint") return fromInteger(result);
  if (typeof result !== "object" || result === null) return result as Json | undefined;
  if (result instanceof Date) return showTimestamp(result, time);
  if (result instanceof Duration) return formatDuration(result);
  if (result instanceof UnsignedInt) return fromInteger(result.value);
  if (result instanceof CelDecimal) return result.toString();
  if (result instanceof CelRecord) return result.id;
  if (result instanceof Uint8Array) return Buffer.from(result).toString("base64");
  if (Array.isArray(result))
    return result.map((item) => celToJson(item, time)).filter((item) => item !== undefined);
  const entries = toEntries(result);
  if (entries === undefined)
    throw new Error("the result has no JSON form; convert it with string() or int()");
  return fromEntries(entries, (_, item) => celToJson(item, time));
}

function toScalar(type: ValueType, result: unknown): Value | undefined {
  switch (type.kind) {
    case "string":
    case "date":
      if (result instanceof CelRecord) return String(result.id);
      return typeof result === "string" ? result : undefined;
    case "integer":
      if (result instanceof CelRecord) return typeof result.id === "number" ? result.id : undefined;
      return typeof result === "bigint" ? fromInteger(result) : undefined;
    case "number":
      return typeof result === "bigint" || typeof result === "number" ? Number(result) : undefined;
    case "boolean":
      return typeof result === "boolean" ? result : undefined;
    case "timestamp":
      return result instanceof Date ? result.getTime() : undefined;
    case "decimal":
      if (typeof result === "bigint") return formatDecimal(new Decimal(String(result)), type.scale);
      return result instanceof CelDecimal ? formatDecimal(result.value, type.scale) : undefined;
    case "ref":
      if (result instanceof CelRecord) return result.resource.name === type.to ? result.id : undefined;
      return toScalar({ kind: type.id }, result);
    case "array":
    case "json":
    case "map":
    case "object":
      return undefined;
  }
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
      const member = type.kind === "map" ? type.values : type.fields.get(key)?.type;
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
