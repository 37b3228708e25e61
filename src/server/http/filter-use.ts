// From one use of a filter in a request to a condition.
import { alongHops, needsKey, operandOf, type FieldPath } from "../../core/model/field-paths.js";
import type { Filter, Operator } from "../../core/model/lists.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { allOf, anyOf, not, type Condition } from "../../core/model/query.js";
import { BOOLEAN, type Value } from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import { isUnstorable, quote } from "../../core/values/text.js";
import { operatorsOf } from "../../core/values/types/table.js";
import { lensOf } from "../../core/versions/lens.js";
import { pathsOf } from "../../core/wire/filters.js";
import { checkCount, compare, hasEntry, isOneOf, readAs, readOperand, type Dialect } from "./conditions.js";
import type { Admitted } from "./message.js";
import { badParameter } from "./query.js";

export interface Use {
  readonly filter: Filter;
  readonly operator: string;
  readonly parameter: string;
  /** Where the filter is of a map. */
  readonly key?: string;
}

/** The values that a filter's own words stand for. */
function readWords(
  { filter: { values, all }, parameter }: Use,
  texts: readonly string[],
): Value[] | undefined {
  if (values === undefined) return undefined;
  const unknown = texts.find((text) => !values.has(text));
  if (unknown === undefined) return [...new Set(texts)].flatMap((text) => mustGet(values, text));
  const words = [...values.keys(), ...(all === undefined ? [] : [all])].join(", ");
  throw badParameter(parameter, `cannot be ${quote(unknown)}. Choose from: ${words}`, unknown);
}

/** Beyond a record's own fields, `ne` and `set=false` hold where nothing that the path leads to has the value. */
function testBeyond(path: FieldPath, use: Use, texts: readonly string[], dialect: Dialect): Condition {
  const [field, key, operator] = [operandOf(path), path.key ?? use.key, use.operator as Operator];
  const along = (test: Condition): Condition => alongHops(path.hops, dialect.lens.widen(test));
  const isSet = along(
    key === undefined ? { op: "set", field: field.name } : not(hasEntry(field, key, [null])),
  );
  const isAmong = (values: readonly Value[]): Condition =>
    along(key === undefined ? isOneOf(field, values) : hasEntry(field, key, values));
  const test = (is: Operator, given: readonly string[]): Condition =>
    key === undefined
      ? along(compare(field, is, given, dialect))
      : isAmong(given.map((text) => readOperand(field, text, dialect)));
  const words = readWords(use, texts);
  if (words !== undefined)
    return anyOf([isAmong(words.filter((word) => word !== null)), words.includes(null) && not(isSet)]);
  if (operator === "set") return readAs(BOOLEAN, texts[0] ?? "", dialect) === true ? isSet : not(isSet);
  if (operator === "ne") return not(test("in", texts));
  if (operator === "all") return allOf(texts.map((text) => test("in", [text])));
  return test(operator === "eq" ? "in" : operator, texts);
}

/** `version` is the one in whose words the values are. */
export function toCondition(
  model: Model,
  { route }: Admitted,
  use: Use,
  texts: readonly string[],
  version: Version,
): Condition {
  const { filter, operator: written, parameter, key } = use;
  if (filter.all !== undefined && written === (filter.operator ?? "eq") && texts.includes(filter.all))
    return true;
  const operator = written as Operator;
  const test = (path: FieldPath): Condition => {
    const { field, hops, resource } = path;
    const time = field.time === undefined ? model.endpoints.time : { input: field.time, output: field.time };
    const dialect = { lens: lensOf(model, version, resource.name), time, parameter };
    if (needsKey(path) && (key === undefined || isUnstorable(key)))
      throw badParameter(parameter, `needs a key, as in ${filter.name}[KEY]=VALUE`);
    if (!operatorsOf(path).includes(operator))
      throw badParameter(filter.name, `takes these operators: ${operatorsOf(path).join(", ")}`);
    checkCount(path, operator, texts, parameter);
    if (hops.length > 0 || field.type.kind === "map") return testBeyond(path, use, texts, dialect);
    const words = readWords(use, texts);
    return words === undefined ? compare(field, operator, texts, dialect) : isOneOf(field, words);
  };
  return anyOf(pathsOf(model, route, filter).map(test));
}
