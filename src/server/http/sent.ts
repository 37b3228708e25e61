// Reads what a request sends, up to where the database is needed.
import type { Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { computeValue } from "../../core/expression/template.js";
import type { Route } from "../../core/model/endpoints.js";
import { refuseInput, SpecFault, type Violation } from "../../core/model/errors.js";
import { getOwn, isList, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { isPointer, toBodyPath, type RequestFormat } from "../../core/model/requests.js";
import type { Field } from "../../core/model/value.js";
import { missing } from "../../core/values/violations.js";
import { coerce } from "../../core/values/read.js";
import { writeValue } from "../../core/values/write.js";
import { readBody, type Body } from "./body.js";
import { decodeForm } from "./form.js";
import { layoutOf, placesOf, toWrittenPath, type Layout } from "../../core/wire/layout.js";
import { formatsOf, malformed, type Admitted, type Exchange } from "./message.js";
import { pickAsSent, picksFromBody } from "./picked.js";
import { headOf, QueryParameters, toPairs, withoutIndex } from "./query.js";
import { toBrackets } from "../../core/wire/brackets.js";
import { translate } from "./translate.js";
import { isAction } from "../../core/model/operation-kinds.js";

/** What a write brings, in the client's own words. */
export interface Sent {
  readonly body: Json;
  readonly textual: boolean;
  /** What is left of the query. */
  readonly query: QueryParameters;
}

export function valueAt(body: Json | undefined, path: readonly string[]): Json | undefined {
  return path.reduce((value, step) => (isObject(value) ? getOwn(value, step) : undefined), body);
}

/** A member of the body that is no input, as text. */
export function findText(format: RequestFormat, body: Json, name: string): string | undefined {
  for (const path of placesOf(format, name)) {
    const value = valueAt(body, path);
    if (typeof value === "string" || Number.isSafeInteger(value)) return String(value as string | number);
    if (value === undefined || value === null) continue;
    throw refuseInput([{ path, code: "type", detail: "must be a string or an integer", asSent: true }]);
  }
  return undefined;
}

/** Adds the keys that come in the query or body to the exchange's parameters. */
export function readKeys(exchange: Admitted, query: QueryParameters, body?: Json): void {
  const { parameters, request: format, operation } = exchange.route;
  if (parameters.every((parameter) => parameter.in === "path")) return;
  const found = new Map(exchange.parameters);
  const violations: Violation[] = [];
  for (const { name, in: where } of parameters.filter((parameter) => parameter.in !== "path")) {
    const path = isPointer(name) ? toBodyPath(format, name) : [name];
    const inQuery = where === "query" || body === undefined || format.query !== false;
    const fromQuery = inQuery ? query.take(toBrackets(path)) : undefined;
    const fromBody = where === "body" && body !== undefined ? findText(format, body, name) : undefined;
    const text = fromBody ?? fromQuery ?? "";
    if (text === "") violations.push({ ...missing(path), asSent: true });
    else if (text === (fromQuery ?? text)) found.set(name, text);
    else
      violations.push({ path, code: "duplicate", detail: "is in both the query and the body", asSent: true });
  }
  if (violations.length > 0) throw refuseInput(violations, operation.resource);
  (exchange as Exchange).parameters = found;
}

/** The parameters of a get or list whose method has a body, in which they may come too. */
export async function readParameters(model: Model, exchange: Admitted): Promise<QueryParameters> {
  const { request, route, query } = exchange;
  const body = await readBody(request, model, formatsOf(exchange, route));
  if (body.form === undefined && !isObject(body.json)) throw malformed("The body must be an object.");
  const parameters = new QueryParameters(query);
  // Alternatives keep their numbers, which other lists lose.
  const number = (name: string, value: Json | undefined): Json | undefined =>
    name === route.list.or?.name && isList(value) ? Object.fromEntries(value.entries()) : value;
  const members = Object.entries(body.form === undefined && isObject(body.json) ? body.json : {});
  parameters.add(body.form ?? members.flatMap(([name, value]) => toPairs(number(name, value), [name])));
  return parameters;
}

export function readSent(model: Model, exchange: Admitted, body: Body): Sent {
  const { route, version } = exchange;
  const query = new QueryParameters(exchange.query);
  if (body.form === undefined) return { body: body.json, textual: false, query };
  const layout = layoutOf(model, route, version);
  const expands = (name: string): boolean =>
    withoutIndex(name) === route.expand && !layout.body.members.has(route.expand);
  query.add(body.form.filter(([name]) => expands(name)));
  const pairs = body.form.filter(([name]) => !expands(name));
  return {
    body: decodeForm(layout.bodyType, pairs, route.request, model.limits.nesting),
    textual: true,
    query,
  };
}

function collectInputs(
  model: Model,
  route: Route,
  layout: Layout,
  sent: Sent,
  violations: Violation[],
): Json {
  const { request: format, operation } = route;
  // Such a route picks what it needs, so the body may have any shape, as a batch of events does.
  if (route.readsBody === true && format.only?.size === 0 && format.unknownFields === "ignore") return {};
  const pairs = sent.query.takeWhere((name) => layout.query.members.has(headOf(name)));
  if (layout.direct && !sent.textual && pairs.length === 0) return sent.body;
  const patch = operation.takes === "patch" && !route.replace;
  const translation = {
    format,
    time: model.endpoints.time.input,
    textual: sent.textual,
    patch,
    whole: route.replace,
    violations,
  };
  const inputs: Record<string, Json> = {};
  translate(layout.body, sent.body, [], translation, inputs);
  const fromQuery = decodeForm(layout.queryType, pairs, format, model.limits.nesting);
  translate(layout.query, fromQuery, [], { ...translation, textual: true }, inputs);
  // Or a body that forgot its wrapper would look like a success where unknown fields are ignored.
  const unwrapped = isObject(sent.body) && valueAt(sent.body, format.wrap) === undefined;
  if (unwrapped && Object.keys(inputs).length === 0 && !isAction(operation))
    violations.push({ ...missing(format.wrap), asSent: true });
  return inputs;
}

function supplyInputs(
  model: Model,
  { route, parameters }: Admitted,
  variables: () => Variables,
  { textual }: Sent,
  violations: Violation[],
): Record<string, Json> {
  const { operation } = route;
  const usual = model.endpoints.time.input;
  const inputOf = (name: string): Field =>
    operation.input.get(name) ?? mustGet(mustGet(model.resources, operation.resource).fields, name);
  const inputs: Record<string, Json> = {};
  for (const { name, input, type } of route.parameters)
    if (input !== undefined)
      inputs[input] = coerce(type, parameters.get(name) ?? "", inputOf(input).time ?? usual);
  for (const [name, template] of route.input) {
    const { type, time = usual } = inputOf(name);
    try {
      const picked = pickAsSent(template, variables());
      const value =
        picked === undefined ? computeValue(template, type, variables(), NO_RECORDS) : picked.sent;
      // What the sender left out is not sent, and so must not unset a field.
      if (value === undefined && picksFromBody(template)) continue;
      if (value === undefined) inputs[name] = null;
      else if (picked === undefined)
        inputs[name] = writeValue(type, value, { time, unset: "omit", asSent: true });
      else inputs[name] = textual || route.request.coerce ? coerce(type, value, time) : value;
    } catch (error) {
      if (!(error instanceof SpecFault && picksFromBody(template))) throw error;
      violations.push({ path: [name], code: "type", detail: "cannot be worked out from this body" });
    }
  }
  return inputs;
}

export interface Inputs {
  /** What the client sent, by the names of its version. */
  readonly own: Json;
  /** The body of the call: in the current shape, with what the route supplies. */
  readonly body: Json;
  readonly violations: Violation[];
}

/** Takes the inputs from the body and the query. `whole` is the one that the body is as a whole, by its current name. */
export function readInputs(
  model: Model,
  exchange: Admitted,
  sent: Sent,
  variables: () => Variables,
  whole?: JsonObject,
): Inputs {
  const { route, version } = exchange;
  const layout = layoutOf(model, route, version);
  const { lens } = layout;
  const violations: Violation[] = [];
  const own = collectInputs(model, route, layout, sent, violations);
  const inVersion: Violation[] = [];
  const current = lens.up(own, inVersion, route.operation.takes === "patch" && !route.replace);
  for (const violation of inVersion) {
    const { path, asSent } = violation;
    const field = asSent === true ? lens.fields.get(String(path[0])) : undefined;
    violations.push({ ...violation, path: toWrittenPath(route.request, field, path) });
  }
  const supplies = (!layout.direct || whole !== undefined) && isObject(current);
  return {
    own: whole === undefined ? own : { ...(own as JsonObject), ...whole },
    body: supplies
      ? { ...current, ...supplyInputs(model, exchange, variables, sent, violations), ...whole }
      : current,
    violations,
  };
}
