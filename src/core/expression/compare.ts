// One stored field against one known value, as CEL would judge it.
import { mustGet } from "../model/model.js";
import { allOf, anyOf, not, type Comparison, type Condition } from "../model/query.js";
import type { Resource } from "../model/resource.js";
import type { Field, Value, ValueType } from "../model/value.js";
import { Decimal } from "../values/decimal.js";
import { isUnstorable } from "../values/text.js";
import { CelDecimal, CelRecord, toCel } from "./convert.js";
import { runtime } from "./language.js";
import { NO_RECORDS, NOT_LOADED } from "./lookup.js";
import type { Program } from "./program.js";

/** The records of which an expression is true, and those of which it is false. For the rest it is an error. */
export interface Verdict {
  readonly yes: Condition;
  readonly no: Condition;
}

export const FAILURE = Symbol("failure");

/** The result of `evaluate`, or `FAILURE`. */
export function attempt(evaluate: () => unknown): unknown {
  try {
    return evaluate();
  } catch (error) {
    if (error === NOT_LOADED) throw error;
    return FAILURE;
  }
}

/** The verdict of a result that is the same for every record. */
export function verdictOf(result: unknown): Verdict {
  return { yes: result === true, no: result === false };
}

export const COMPARISONS = {
  "==": "eq",
  "!=": "ne",
  "<": "lt",
  "<=": "lte",
  ">": "gt",
  ">=": "gte",
} as const;
export const TEXT_TESTS = ["contains", "startsWith", "endsWith"] as const;

/** `in` has the field on its left; `has` is `in` with the field on its right. */
export type Test = Comparison | (typeof TEXT_TESTS)[number] | "in" | "has";

const PROGRAMS = new Map<string, Program>([
  ...Object.entries(COMPARISONS).map(([sign, test]): [string, Program] => [
    test,
    runtime.parse(`a ${sign} b`),
  ]),
  ...TEXT_TESTS.map((test): [string, Program] => [test, runtime.parse(`a.${test}(b)`)]),
  ["in", runtime.parse("toPlain(a) in toPlain(b)")],
  ["has", runtime.parse("toPlain(b) in toPlain(a)")],
]);

/** Applies a test to two known values. */
export function applyTest(test: Test, a: unknown, b: unknown): unknown {
  return a === FAILURE || b === FAILURE ? FAILURE : attempt(() => mustGet(PROGRAMS, test)({ a, b }));
}

function sampleOf(type: ValueType): Value {
  const kind = type.kind === "ref" ? type.id : type.kind;
  if (type.kind === "array") return [sampleOf(type.items)];
  return kind === "boolean" ? true : kind === "string" || kind === "date" || kind === "decimal" ? "0" : 0;
}

function toNumber(value: unknown): Decimal | undefined {
  if (value instanceof CelDecimal) return value.value;
  // CEL's uint is an object around a bigint.
  const plain = typeof value === "object" && value !== null ? (value.valueOf() as unknown) : value;
  if (typeof plain !== "bigint" && (typeof plain !== "number" || value instanceof Date)) return undefined;
  return new Decimal(String(plain));
}

/** The stored form of a CEL value, or nothing if CEL tells it from every value that the type can hold in the same way. */
function toStored(type: ValueType, test: Test, value: unknown): Value | undefined {
  if (value instanceof CelRecord) {
    const fits =
      type.kind === "ref" ? type.to === value.resource.name : typeof value.id === typeof sampleOf(type);
    return fits && ["ref", "string", "date", "integer"].includes(type.kind) ? value.id : undefined;
  }
  const number = toNumber(value);
  switch (type.kind) {
    case "ref":
      if (type.id === "string") return toStored({ kind: "string" }, test, value);
      return typeof value === "bigint" ? toStored({ kind: "integer" }, test, value) : undefined;
    case "string":
    case "date":
      if (typeof value !== "string") return undefined;
      if (!isUnstorable(value)) return value;
      // Only dates are ordered, and these stand-ins fall on the same side of every digit.
      return /^[gl]te?$/.test(test) ? value.toWellFormed().replaceAll("\0", "\x01") : undefined;
    case "boolean":
      return typeof value === "boolean" ? value : undefined;
    case "timestamp":
      return value instanceof Date && !Number.isNaN(value.getTime()) ? value.getTime() : undefined;
    case "number":
      return number?.isFinite() === true ? number.toNumber() : undefined;
    case "decimal":
      return number?.abs().lt(1e40) === true ? number.toFixed() : undefined;
    case "integer": {
      if (number?.abs().lte(Number.MAX_SAFE_INTEGER) !== true) return undefined;
      if (test === "gt" || test === "lte") return number.floor().toNumber() + 0;
      return test === "lt" || test === "gte" || number.isInteger() ? number.ceil().toNumber() + 0 : undefined;
    }
    case "array":
    case "json":
    case "map":
    case "object":
      return undefined;
  }
}

function plainType(type: ValueType): ValueType {
  return type.kind === "ref" ? { kind: type.id } : type;
}

function toCondition(
  { name: field, type }: Field,
  test: Exclude<Test, "in">,
  known: unknown,
): Condition | undefined {
  const value =
    test === "has" && type.kind === "array"
      ? toStored(plainType(type.items), test, known)
      : toStored(type, test, known);
  if (value === undefined) return undefined;
  if (test !== "contains" && test !== "startsWith" && test !== "endsWith") return { op: test, field, value };
  return { op: test, field, text: value as string };
}

/** Tests a field of `resources`' records against a known value. An unset field is an error, as it is in CEL. */
export function testField(
  resources: ReadonlyMap<string, Resource>,
  field: Field,
  test: Test,
  known: unknown,
): Verdict {
  // CEL itself says whether the types go together, and what holds where no stored value could match.
  const sample = toCel(field.type, sampleOf(field.type), { ...NO_RECORDS, resources });
  const usual = applyTest(test, sample, known);
  if (usual === FAILURE) return verdictOf(FAILURE);
  let holds: Condition;
  if (test === "in") {
    const items = Array.isArray(known)
      ? known
      : known instanceof Map
        ? [...known.keys()]
        : Object.keys(known as object);
    const values = items
      .map((item: unknown) => toStored(plainType(field.type), "eq", item))
      .filter((item) => item !== undefined);
    holds = anyOf(values.length === 0 ? [] : [{ op: "in", field: field.name, values }]);
  } else {
    holds = toCondition(field, test, known) ?? usual === true;
  }
  const set: Condition = { op: "set", field: field.name };
  return { yes: holds === true || test === "ne" ? allOf([set, holds]) : holds, no: allOf([set, not(holds)]) };
}
