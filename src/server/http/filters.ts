import type { Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderTemplate } from "../../core/expression/template.js";
import { isList } from "../../core/model/json.js";
import type { Filter, Operator } from "../../core/model/lists.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { allOf, anyOf, byKey, type Condition } from "../../core/model/query.js";
import type { Resource } from "../../core/model/resource.js";
import { expressionsOf, type Field } from "../../core/model/value.js";
import { quote } from "../../core/values/text.js";
import { entryOf } from "../../core/values/types/table.js";
import { lensOf } from "../../core/versions/lens.js";
import { filtersOf } from "../../core/wire/filters.js";
import { checkCount, compare, isOneOf, readOperand, type Dialect } from "./conditions.js";
import type { Admitted } from "./message.js";
import { badParameter, withoutIndex, type QueryParameters } from "./query.js";

interface Use {
  readonly filter: Filter;
  readonly operator: string;
  readonly parameter: string;
}

/** What `name` or `name[operator]` stands for. */
function findUse(filters: ReadonlyMap<string, Filter>, parameter: string): Use | undefined {
  const filter = filters.get(parameter);
  if (filter !== undefined) return { filter, operator: filter.operator ?? "eq", parameter };
  const open = parameter.lastIndexOf("[");
  const base = open > 0 && parameter.endsWith("]") ? filters.get(parameter.slice(0, open)) : undefined;
  if (base === undefined || base.operator !== undefined) return undefined;
  return { filter: base, operator: parameter.slice(open + 1, -1), parameter };
}

/** The field is a ref to a record whose `key` is one of these. */
function matchThrough(
  model: Model,
  { version }: Admitted,
  [field, key]: readonly [Field, string],
  texts: readonly string[],
  dialect: Dialect,
): Condition {
  if (field.type.kind !== "ref") return false;
  const resource = mustGet(model.resources, field.type.to);
  const inParent = { ...dialect, lens: lensOf(model, version, resource.name) };
  const values = texts.map((text) => readOperand(mustGet(resource.fields, key), text, inParent));
  const where = { op: "in", field: key, values } as const;
  return { op: "related", own: field.name, resource, other: resource.id.field, where };
}

function split({ route }: Admitted, { filter, operator }: Use, texts: readonly string[]): readonly string[] {
  const several = operator === "in" || operator === "all";
  const separator = several ? (filter.separator ?? route.request.separator) : undefined;
  return separator === undefined ? texts : texts.flatMap((text) => text.split(separator));
}

/** A filter's default as text in a request, or nothing where its expressions give nothing. */
function readDefault(
  model: Model,
  exchange: Admitted,
  resource: Resource,
  use: Use,
  variables: () => Variables,
): string[] | undefined {
  const { fields, default: templates = [] } = use.filter;
  const time = resource.fields.get(fields[0] ?? "")?.time ?? model.endpoints.time.input;
  const given = templates.flatMap((template): (readonly string[])[] => {
    if (template.kind === "literal") return [split(exchange, use, [template.value as string])];
    const value = renderTemplate(template, variables(), NO_RECORDS, { time, unset: "omit" }) ?? null;
    if (value === null) return [];
    return [
      (isList(value) ? value : [value]).map((one) => (typeof one === "string" ? one : JSON.stringify(one))),
    ];
  });
  return given.length === 0 ? undefined : given.flat();
}

/** Whether a default may differ from one page to the next. */
function mayDrift({ default: templates = [] }: Filter): boolean {
  return templates
    .flatMap(expressionsOf)
    .some(({ variables }) => "now" in variables || "request" in variables);
}

function toCondition(
  model: Model,
  exchange: Admitted,
  resource: Resource,
  { filter, operator: written, parameter }: Use,
  texts: readonly string[],
  version = exchange.version,
): Condition {
  const lens = lensOf(model, version, resource.name);
  if (filter.all !== undefined && written === (filter.operator ?? "eq") && texts.includes(filter.all))
    return true;
  const conditions: Condition[] = [];
  for (const field of filter.fields.map((name) => mustGet(resource.fields, name))) {
    const time = field.time === undefined ? model.endpoints.time : { input: field.time, output: field.time };
    const dialect = { lens, time, parameter };
    const operators = entryOf(field.type).operators;
    const operator = written as Operator;
    if (!operators.includes(operator))
      throw badParameter(filter.name, `takes these operators: ${operators.join(", ")}`);
    checkCount(field, operator, texts, parameter);
    const { values, through } = filter;
    const unknown = values && texts.find((text) => !values.has(text));
    if (values !== undefined && unknown !== undefined) {
      const words = [...values.keys(), ...(filter.all === undefined ? [] : [filter.all])].join(", ");
      throw badParameter(parameter, `cannot be ${quote(unknown)}. Choose from: ${words}`, unknown);
    }
    if (through !== undefined)
      conditions.push(matchThrough(model, exchange, [field, through], texts, dialect));
    else if (values === undefined) conditions.push(compare(field, operator, texts, dialect));
    else
      conditions.push(
        isOneOf(
          field,
          [...new Set(texts)].flatMap((text) => mustGet(values, text)),
        ),
      );
  }
  return anyOf(conditions);
}

/**
 * Takes the filters from the query. The order of the parameters does not show in the result. The defaults
 * that may drift come apart, as a cursor cannot be held to them.
 */
export function readFilters(
  model: Model,
  exchange: Admitted,
  resource: Resource,
  query: QueryParameters,
  variables: () => Variables,
): [steady: Condition, drifting?: Condition] {
  const { route, version } = exchange;
  const filters = filtersOf(model, exchange);
  const conditions: Condition[] = [];
  const drifting: Condition[] = [];
  const used = new Set<Filter>();
  for (const parameter of [...new Set(query.pairs.map(([name]) => withoutIndex(name)))].toSorted()) {
    const use = findUse(filters, parameter);
    if (use === undefined) continue;
    const texts = query.takeAll(parameter).filter((text) => text !== "" || route.request.empty !== "ignore");
    if (texts.length === 0) continue;
    used.add(use.filter);
    conditions.push(toCondition(model, exchange, resource, use, split(exchange, use, texts)));
  }
  for (const filter of route.list.filters.values()) {
    if (used.has(filter)) continue;
    if (filter.required) throw badParameter(filter.name, "is required");
    if (filter.default === undefined) continue;
    const use = { filter, operator: filter.operator ?? "eq", parameter: filter.name };
    const texts = readDefault(model, exchange, resource, use, variables);
    if (texts === undefined) continue;
    if (use.operator === "eq" && texts.length !== 1) use.operator = "in";
    // A default is written in the words of the current version.
    const condition = toCondition(model, exchange, resource, use, texts, model.versions.current);
    (mayDrift(filter) ? drifting : conditions).push(condition);
  }
  // In one order, so that a cursor holds whether a default is sent or left out.
  const ordered = conditions.toSorted(byKey);
  const lens = lensOf(model, version, resource.name);
  return [lens.widen(allOf(ordered)), drifting.length === 0 ? undefined : lens.widen(allOf(drifting))];
}
