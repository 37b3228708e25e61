import type { Comparison, Condition } from "../model/query.js";
import type { Resource } from "../model/resource.js";
import type { Field, TimeFormat, Value } from "../model/value.js";
import { describeType, readText } from "../values/read.js";
import { isUnstorable, quote } from "../values/text.js";
import type { Lens } from "../versions/lens.js";
import { malformed } from "./message.js";
import type { QueryParameters } from "./query.js";

export type Operator = Comparison | "in" | "contains";

const ORDERED: readonly Operator[] = ["eq", "ne", "gt", "gte", "lt", "lte", "in"];

export function operatorsOf({ type }: Field): readonly Operator[] {
  if (type.kind === "array") return ["eq", "in", "contains"];
  if (type.kind === "boolean" || type.kind === "ref") return ["eq", "ne", "in"];
  return type.kind === "string" ? [...ORDERED, "contains"] : ORDERED;
}

/** What a filter needs to know of the request that it is in. */
export interface Dialect {
  readonly lens: Lens;
  readonly time: TimeFormat;
}

function readOperand(field: Field, parameter: string, text: string, { lens, time }: Dialect): Value {
  const type = field.type.kind === "array" ? field.type.items : field.type;
  const value = readText(type, text, time);
  if (value === undefined)
    throw malformed(`The query parameter ${quote(parameter)} must be ${describeType(type, time)}.`);
  const current = lens.currentValue(field.name, value);
  if (current === undefined || (type.kind === "string" && type.enum?.includes(current as string) === false)) {
    throw malformed(`The query parameter ${quote(parameter)} cannot be ${quote(text)}.`);
  }
  return current;
}

/** The condition for one query parameter, whose values are `texts`. */
export function toCondition(
  field: Field,
  operator: Operator,
  parameter: string,
  texts: readonly string[],
  dialect: Dialect,
): Condition {
  const [text = "", second] = texts;
  if (second !== undefined && operator !== "in") {
    throw malformed(
      `The query parameter ${quote(parameter)} is given more than once. To match any of several values, use [in].`,
    );
  }
  if (operator === "contains" && field.type.kind === "string") {
    if (isUnstorable(text)) throw malformed(`The query parameter ${quote(parameter)} must not hold NUL.`);
    return { op: "contains", field: field.name, text };
  }
  const values = texts.map((operand) => readOperand(field, parameter, operand, dialect));
  if (field.type.kind === "array") {
    if (values.length > 100)
      throw malformed(`The query parameter ${quote(parameter)} may have at most 100 values.`);
    return { op: "or", of: values.map((value) => ({ op: "has", field: field.name, value })) };
  }
  if (operator === "in" || operator === "contains") return { op: "in", field: field.name, values };
  return { op: operator, field: field.name, value: values[0] ?? null };
}

/** Takes `FIELD=…` and `FIELD[OPERATOR]=…` from the query. The order of the parameters does not show in the result. */
export function readFilters(resource: Resource, query: QueryParameters, dialect: Dialect): Condition[] {
  return query.names.toSorted().flatMap((parameter): Condition[] => {
    const [, name = "", written = "eq"] = /^([^[\]]+)(?:\[(\w*)\])?$/.exec(parameter) ?? [];
    const field = resource.fields.get(dialect.lens.fieldOf(name) ?? "");
    if (field?.filter !== true) return [];
    const operator = operatorsOf(field).find((known) => known === written);
    if (operator === undefined)
      throw malformed(`${quote(name)} takes these operators: ${operatorsOf(field).join(", ")}.`);
    return [toCondition(field, operator, parameter, query.takeAll(parameter), dialect)];
  });
}
