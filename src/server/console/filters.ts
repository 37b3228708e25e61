// A list's filters and order.
import { allOf, anyOf, not, type Comparison, type Condition, type Order } from "../../core/model/query.js";
import type { Resource } from "../../core/model/resource.js";
import type { Field } from "../../core/model/value.js";
import { targetsOf } from "../../core/model/walk.js";
import { readText } from "../../core/values/read.js";
import { quote } from "../../core/values/text.js";
import { lowerAscii } from "../../core/values/words.js";
import { malformed } from "../http/message.js";
import { isComparable, listTests } from "./fields.js";
import { readMoment } from "./moments.js";

const MOST_FILTERS = 20;

function findComparable(resource: Resource, name: string): Field {
  const field = resource.fields.get(name);
  if (field !== undefined && isComparable(field)) return field;
  throw malformed(`Records of ${resource.name} cannot be filtered or sorted by ${quote(name)}.`);
}

/** The field holds this text, or is it, in any case. Other letters than ASCII ones match in their usual spellings. */
export function resembles({ name: field, compare }: Field, text: string, whole = false): Condition {
  if (compare !== undefined)
    return whole ? { op: "eq", field, value: text } : { op: "contains", field, text };
  const lower = text.toLowerCase();
  const titled = lower.replace(/(?<!\p{L})\p{L}/gu, (letter) => letter.toUpperCase());
  const spellings = [text, lower, text.toUpperCase(), titled].map(lowerAscii);
  return anyOf([...new Set(spellings)].map((one) => ({ op: "resembles", field, text: one, whole })));
}

/** A day, a minute or a second stands for all of it. */
function compareTime(field: string, op: Comparison, text: string): Condition {
  const moment = readMoment(text);
  if (moment === undefined)
    throw malformed(`${quote(text)} is no time. Write it as 2030-01-31 or 2030-01-31 09:30:00.`);
  const [first, last] = [moment.start, moment.start + moment.span - 1];
  if (op !== "eq" && op !== "ne") return { op, field, value: op === "gt" || op === "lte" ? last : first };
  const within = allOf([
    { op: "gte", field, value: first },
    { op: "lte", field, value: last },
  ]);
  return op === "eq" ? within : not(within);
}

/** Reads `FIELD:TEST:VALUE`. */
function readFilter(resource: Resource, filter: string): Condition {
  const [, name = filter, written = "", text = ""] = /^([^:]*):([^:]*):?(.*)$/s.exec(filter) ?? [];
  const own = findComparable(resource, name);
  const { name: field, type } = own;
  const test = listTests(own).find((known) => known === written);
  if (test === undefined) throw malformed(`${field} has no test ${quote(written)}.`);
  if (test === "set" || test === "unset") return { op: test, field };
  if (test === "contains") return resembles(own, text);
  if (test !== "has" && type.kind === "timestamp") return compareTime(field, test, text);
  const value = readText(type.kind === "array" ? type.items : type, text, "rfc3339");
  if (value === undefined) throw malformed(`${quote(text)} is not a value that ${field} can have.`);
  if (test === "has") {
    const [to] = targetsOf(type);
    return to === undefined
      ? { op: test, field, value }
      : { op: "refers", field, to, ids: [value as string] };
  }
  const isText = type.kind === "string" && type.enum === undefined && own.role === "data";
  if (!isText || (test !== "eq" && test !== "ne")) return { op: test, field, value };
  return test === "eq" ? resembles(own, text, true) : not(resembles(own, text, true));
}

export function readFilters(resource: Resource, filters: readonly string[]): Condition {
  if (filters.length > MOST_FILTERS) throw malformed(`A list takes at most ${MOST_FILTERS} filters.`);
  return allOf(filters.map((filter) => readFilter(resource, filter)));
}

/** A field, with `-` before it for descending. */
export function readOrder(resource: Resource, sort = `-${resource.createdField}`): Order {
  return { field: findComparable(resource, sort.replace(/^-/, "")).name, descending: sort.startsWith("-") };
}
