// One stored field against one known value, as CEL would judge it.
import { asTyped } from "../model/facets.js";
import { mustGet } from "../model/model.js";
import { allOf, anyOf, not, type Comparison, type Condition } from "../model/query.js";
import type { Resource } from "../model/resource.js";
import { idOr, type Field, type Value, type ValueType } from "../model/value.js";
import { anyValueOf } from "../values/samples.js";
import { entryOf } from "../values/types/table.js";
import { CelRecord, toCel } from "./convert.js";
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

/** The stored form of a CEL value, or nothing if CEL tells it from every value that the type can hold in the same way. */
function toStored(type: ValueType, test: Test, value: unknown): Value | undefined {
  const plain = idOr(type);
  const { cel } = entryOf(plain);
  if (value instanceof CelRecord) {
    const name = typeof value.id === "number" ? "int" : "string";
    return (type.kind === "ref" ? type.to === value.resource.name : cel?.name === name)
      ? value.id
      : undefined;
  }
  // A record equals only what has the very type of its id.
  if (type.kind === "ref" && type.id === "integer" && typeof value !== "bigint") return undefined;
  return cel?.operand === undefined ? cel?.from(plain, value) : cel.operand(value, test);
}

function toCondition(
  { name: field, type }: Field,
  test: Exclude<Test, "in">,
  known: unknown,
): Condition | undefined {
  const value =
    test === "has" && type.kind === "array"
      ? toStored(idOr(type.items), test, known)
      : toStored(type, test, known);
  if (value === undefined) return undefined;
  if (test !== "contains" && test !== "startsWith" && test !== "endsWith") return { op: test, field, value };
  return { op: test, field, text: value as string };
}

/** CEL minds case. The caseless test stays beside one of equality, for its index. */
function toExact(field: Field, test: Condition): Condition {
  if (typeof test === "boolean" || !("field" in test)) return test;
  return allOf([(test.op !== "eq" && test.op !== "in") || test, { ...test, field: asTyped(field) }]);
}

/** Tests a field of `resources`' records against a known value. An unset field is an error, as it is in CEL. */
export function testField(
  resources: ReadonlyMap<string, Resource>,
  field: Field,
  test: Test,
  known: unknown,
): Verdict {
  // CEL itself says whether the types go together, and what holds where no stored value could match.
  const sample = toCel(field.type, anyValueOf(field.type), { ...NO_RECORDS, resources });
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
      .map((item: unknown) => toStored(idOr(field.type), "eq", item))
      .filter((item) => item !== undefined);
    holds = anyOf(values.length === 0 ? [] : [{ op: "in", field: field.name, values }]);
  } else {
    holds = toCondition(field, test, known) ?? usual === true;
  }
  if (field.compare !== undefined) holds = toExact(field, holds);
  const set: Condition = { op: "set", field: field.name };
  return { yes: holds === true || test === "ne" ? allOf([set, holds]) : holds, no: allOf([set, not(holds)]) };
}
