// From a route's selector and a request's parameters to the records that they mean.
import { locate, notFound, readPage } from "../../runtime/engine/read.js";
import type { Work } from "../../runtime/engine/work.js";
import type { Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { computeValue } from "../../core/expression/template.js";
import type { Match, RouteAddress, Selector } from "../../core/model/endpoints.js";
import { Refusal, SpecFault } from "../../core/model/errors.js";
import type { Eventual } from "../../core/model/eventual.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { allOf, type Condition } from "../../core/model/query.js";
import { idOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import {
  STRING,
  type Field,
  type Id,
  type Template,
  type Value,
  type Values,
  type ValueType,
} from "../../core/model/value.js";
import { readText } from "../../core/values/read.js";
import { isUnstorable, quote } from "../../core/values/text.js";
import type { Admitted, Exchange } from "./message.js";
import { describeRequest } from "./variables.js";

/** An expression that fails, as on a claim that this caller lacks, has named nothing. */
function tryValue(template: Template, type: ValueType, variables: Variables): Value | undefined {
  try {
    const value = computeValue(template, type, variables, NO_RECORDS);
    return typeof value === "string" && isUnstorable(value) ? undefined : value;
  } catch (error) {
    if (error instanceof SpecFault) return undefined;
    throw error;
  }
}

/** Refuses a request with a parameter that is not what it must equal. */
export function checkParameters(route: RouteAddress, exchange: Exchange, variables: () => Variables): void {
  for (const { name, equals } of route.parameters) {
    const value = equals && exchange.parameters?.get(name);
    if (equals === undefined || value === undefined || value === tryValue(equals.value, STRING, variables()))
      continue;
    throw new Refusal(equals.else, `There is no ${name} ${quote(value)} for this caller.`, {
      parameter: name,
      value,
    });
  }
}

function valueOf(
  model: Model,
  exchange: Admitted,
  { type, time }: Field,
  match: Exclude<Match, { kind: "parent" }>,
  variables: Variables,
): Value | undefined {
  return match.kind === "parameter"
    ? readText(type, mustGet(exchange.parameters, match.name), time ?? model.endpoints.time.input)
    : tryValue(match.value, type, { ...variables, request: describeRequest(exchange) });
}

function isLoose(match: Match): match is Match & { kind: "parent" } {
  return match.kind === "parent" && !match.parent.unique;
}

/** The values that selected records have. A parent that is missing, or that the caller cannot see, is `not_found`. */
export async function selectValues(work: Work, exchange: Admitted, selector: Selector): Promise<Values> {
  const { model } = work;
  const resource = mustGet(model.resources, selector.resource);
  const values: Record<string, Value> = {};
  for (const [field, match] of selector.matches) {
    if (match.kind !== "parent") {
      const value = valueOf(model, exchange, mustGet(resource.fields, field), match, work.variables);
      if (value === undefined) throw notFound(resource);
      values[field] = value;
    } else if (match.parent.unique) {
      const parent = await findRecord(work, exchange, match.parent);
      values[field] = idOf(mustGet(model.resources, match.parent.resource), parent.values);
    }
  }
  return values;
}

/** The id that the request names its record by, if it is in a parameter. */
export function readSelectedId(model: Model, exchange: Admitted, resource: Resource): Value | undefined {
  const { field } = resource.id;
  const match = exchange.route.selector.matches.get(field);
  return match?.kind === "parameter"
    ? valueOf(model, exchange, mustGet(resource.fields, field), match, {})
    : undefined;
}

/** `id` is that of the record that a child points to, where the selector alone could match several. */
async function findRecord(
  work: Work,
  exchange: Admitted,
  selector: Selector,
  id?: Id,
): Promise<StoredRecord> {
  const resource = mustGet(work.model.resources, selector.resource);
  const key = await selectValues(work, exchange, selector);
  const record = await locate(work, resource, id === undefined ? key : { ...key, [resource.id.field]: id });
  for (const [field, match] of selector.matches) {
    if (!isLoose(match)) continue;
    const parent = record.values[field] as Id | undefined;
    if (parent === undefined) throw notFound(resource);
    await findRecord(work, exchange, match.parent, parent);
  }
  return record;
}

/** The test that selected records pass. */
export async function selectCondition(
  work: Work,
  exchange: Admitted,
  selector: Selector,
): Promise<Condition> {
  const values = Object.entries(await selectValues(work, exchange, selector));
  const conditions = values.map(([field, value = null]): Condition => ({ op: "eq", field, value }));
  for (const [own, match] of selector.matches) {
    if (!isLoose(match)) continue;
    const resource = mustGet(work.model.resources, match.parent.resource);
    const where = await selectCondition(work, exchange, match.parent);
    conditions.push({ op: "related", own, resource, other: resource.id.field, where });
  }
  return allOf(conditions);
}

async function findFirst(work: Work, exchange: Admitted, resource: Resource): Promise<StoredRecord> {
  const where = await selectCondition(work, exchange, exchange.route.selector);
  const order = { field: resource.createdField, descending: false };
  const [record] = (await readPage(work, resource, { where, order, limit: 1 })).records;
  if (record === undefined) throw notFound(resource);
  return record;
}

async function searchKey(work: Work, exchange: Admitted, resource: Resource): Promise<Values> {
  const { selector } = exchange.route;
  if (selector.unique && ![...selector.matches.values()].some(isLoose))
    return selectValues(work, exchange, selector);
  const record = await (selector.unique
    ? findRecord(work, exchange, selector)
    : findFirst(work, exchange, resource));
  return { [resource.id.field]: idOf(resource, record.values) };
}

/** The key of the one record that the route works on. */
export function selectKey(work: Work, exchange: Admitted, resource: Resource): Eventual<Values> {
  const id =
    exchange.route.selector.matches.size === 1 ? readSelectedId(work.model, exchange, resource) : undefined;
  if (id === undefined) return searchKey(work, exchange, resource);
  const key: Record<string, Value> = {};
  key[resource.id.field] = id;
  return key;
}

/** The parameter that named a record of `resource`. */
export function findNamingParameter(selector: Selector, resource: string): string | undefined {
  for (const match of [...selector.matches.values()].toReversed()) {
    if (match.kind === "parameter" && selector.resource === resource) return match.name;
    const found = match.kind === "parent" ? findNamingParameter(match.parent, resource) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}
