// From the text of one filter to a condition.
import { toEntry } from "../../core/model/facets.js";
import type { FieldPath } from "../../core/model/field-paths.js";
import type { Operator } from "../../core/model/lists.js";
import { allOf, anyOf, not, type Condition } from "../../core/model/query.js";
import { BOOLEAN, type Field, type TimeFormat, type Value, type ValueType } from "../../core/model/value.js";
import { itemOf } from "../../core/model/walk.js";
import { coerce, describeType, readText } from "../../core/values/read.js";
import { isUnstorable, quote } from "../../core/values/text.js";
import { isDate, isNumericTime, resolutionOf } from "../../core/values/time.js";
import { isNested } from "../../core/values/types/table.js";
import type { Lens } from "../../core/versions/lens.js";
import { badParameter } from "./query.js";

/** What a filter needs to know of the request that it is in. */
export interface Dialect {
  readonly lens: Lens;
  readonly time: { readonly input: TimeFormat; readonly output: TimeFormat };
  readonly parameter: string;
}

const DAY = 86_400_000;

/** Each of these is a clause of its own in SQL. */
const MOST_CLAUSES = 100;
export const MOST_VALUES = 1000;

export function readAs(type: ValueType, text: string, { time, parameter }: Dialect): Value {
  const value = type.kind === "boolean" ? coerce(type, text, time.input) : readText(type, text, time.input);
  if (value !== undefined && (type.kind !== "boolean" || typeof value === "boolean")) return value;
  throw badParameter(parameter, `must be ${describeType(type, time.input)}`, text);
}

export function readOperand(field: Field, text: string, dialect: Dialect): Value {
  const { lens, parameter } = dialect;
  const value = lens.currentValue(
    field.name,
    readAs(itemOf(lens.typeOf(field.name) ?? field.type), text, dialect),
  );
  const type = itemOf(field.type);
  if (value === undefined || (type.kind === "string" && type.enum?.includes(value as string) === false))
    throw badParameter(parameter, `cannot be ${quote(text)}`, text);
  return value;
}

/** Times compare as replies show them: where those have whole seconds, `lte` takes in the whole second. */
function compareTime(field: Field, operator: Operator, text: string, dialect: Dialect): Condition {
  const day = isDate(text) && !isNumericTime(dialect.time.input);
  const value = day ? Date.parse(text) : (readOperand(field, text, dialect) as number);
  const step = day ? DAY : resolutionOf(dialect.time.output);
  const [start, end] = [Math.ceil(value / step) * step, Math.floor(value / step) * step + step];
  const test = (op: "gte" | "lt", bound: number): Condition => ({ op, field: field.name, value: bound });
  if (operator === "gt" || operator === "gte") return test("gte", operator === "gt" ? end : start);
  if (operator === "lt" || operator === "lte") return test("lt", operator === "lt" ? start : end);
  if (operator !== "ne") return allOf([test("gte", start), test("lt", end)]);
  return anyOf([test("lt", start), test("gte", end), { op: "unset", field: field.name }]);
}

/** The field has one of these values, where `null` stands for none at all. */
export function isOneOf({ name: field, type }: Field, values: readonly Value[]): Condition {
  const set = values.filter((value) => value !== null);
  const tests: Condition[] =
    type.kind === "array"
      ? set.map((value) => ({ op: "has", field, value }))
      : [{ op: "in", field, values: set }];
  return anyOf(set.length === values.length ? tests : [...tests, { op: "unset", field }]);
}

export function checkCount(
  path: FieldPath,
  operator: Operator,
  texts: readonly string[],
  parameter: string,
): void {
  if (texts.length > 1 && operator !== "in" && operator !== "all")
    throw badParameter(parameter, "is given more than once, and takes one value");
  const { type } = path.field;
  const most = isNested(type) || type.kind === "timestamp" || operator === "all" ? MOST_CLAUSES : MOST_VALUES;
  if (texts.length > most) throw badParameter(parameter, `may have at most ${most} values`);
}

/** The condition for one parameter, whose values are `texts`. */
export function compare(
  field: Field,
  operator: Operator,
  texts: readonly string[],
  dialect: Dialect,
): Condition {
  const { name, type } = field;
  const [text = ""] = texts;
  if (operator === "set")
    return { op: readAs(BOOLEAN, text, dialect) === true ? "set" : "unset", field: name };
  if (operator === "contains" && type.kind === "string") {
    if (isUnstorable(text)) throw badParameter(dialect.parameter, "must not hold NUL");
    return { op: "contains", field: name, text };
  }
  if (type.kind === "timestamp") return anyOf(texts.map((one) => compareTime(field, operator, one, dialect)));
  const values = texts.map((operand) => readOperand(field, operand, dialect));
  if (operator === "all") return allOf(values.map((value) => isOneOf(field, [value])));
  if (type.kind === "array" || operator === "in" || operator === "contains") return isOneOf(field, values);
  return { op: operator, field: name, value: values[0] ?? null };
}

/** For a map, whose values `field` stands for: its `key` has one of these values, or none, where that is `null`. */
export function hasEntry({ name: field }: Field, key: string, values: readonly Value[]): Condition {
  const has = (value?: Value): Condition => ({ op: "has", field, value: toEntry(key, value) });
  return anyOf(values.map((value) => (value === null ? not(has()) : has(value))));
}
