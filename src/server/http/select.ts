// From a route's selector and a request's parameters to a selection.
import type { FieldMatch, Selection } from "../../runtime/engine/call.js";
import type { Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { computeValue } from "../../core/expression/template.js";
import type { RouteAddress, Selector } from "../../core/model/endpoints.js";
import { Refusal, SpecFault } from "../../core/model/errors.js";
import { mustGet, type Model } from "../../core/model/model.js";
import {
  STRING,
  type Template,
  type TimeFormat,
  type Value,
  type ValueType,
} from "../../core/model/value.js";
import { readText } from "../../core/values/read.js";
import { isUnstorable, quote } from "../../core/values/text.js";
import type { Admitted, Exchange } from "./message.js";
import { pickAsSent } from "./picked.js";
import { resourceOf } from "../../core/model/resource.js";

/** An expression that fails, as on a claim that this caller lacks, has named nothing. */
function tryValue(
  template: Template,
  type: ValueType,
  variables: Variables,
  time?: TimeFormat,
): Value | undefined {
  try {
    const { sent } = (time && pickAsSent(template, variables)) ?? {};
    // As a path would give it: a form has an id as text, and JSON may have one as a number.
    if (time !== undefined && type.kind !== "json" && ["string", "number", "bigint"].includes(typeof sent))
      return readText(type, String(sent as string), time);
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

/** `variables` are those of the route's expressions. */
export function readSelection(
  model: Model,
  exchange: Admitted,
  variables: () => Variables,
  selector: Selector = exchange.route.selector,
): Selection {
  const resource = resourceOf(model.resources, selector);
  const matches: FieldMatch[] = [];
  for (const [field, match] of selector.matches) {
    const { type, time = model.endpoints.time.input } = mustGet(resource.fields, field);
    if (match.kind === "parent")
      matches.push({ field, parent: readSelection(model, exchange, variables, match.parent) });
    else if (match.kind === "value")
      matches.push({ field, value: tryValue(match.value, type, variables(), time) });
    else matches.push({ field, value: readText(type, mustGet(exchange.parameters, match.name), time) });
  }
  const { unique, condition: expression } = selector;
  return { resource, matches, unique, condition: expression && { expression, variables: variables() } };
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
