// From a request's filters, alternatives and search to the records that it asks for.
import type { Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderTemplate } from "../../core/expression/template.js";
import { needsKey } from "../../core/model/field-paths.js";
import { isList } from "../../core/model/json.js";
import { MOST_ALTERNATIVES, type Filter } from "../../core/model/lists.js";
import type { Model } from "../../core/model/model.js";
import { allOf, anyOf, byKey, type Condition, type Search } from "../../core/model/query.js";
import { expressionsOf } from "../../core/model/value.js";
import { toTerms } from "../../core/values/words.js";
import { lensOf } from "../../core/versions/lens.js";
import { filtersOf, listSearched, pathsOf } from "../../core/wire/filters.js";
import type { Matching } from "../../runtime/engine/call.js";
import { MOST_VALUES } from "./conditions.js";
import { toCondition, type Use } from "./filter-use.js";
import type { Admitted } from "./message.js";
import { badParameter, withoutIndex, type QueryParameters } from "./query.js";
import { readSelection } from "./select.js";

/** A parameter that is a filter, with its values. */
type Sent = readonly [use: Use, texts: readonly string[]];

/** In characters. Terms run out long before. */
const LONGEST_SEARCH = 10_000;
const KEYED = /^\[([^\]]*)\](?:\[([a-z]+)\])?(?:\[\d{0,9}\])?$/;
const ALTERNATIVE = /^\[(\d{1,9})\]\[([^\]]+)\](.*)$/s;

/** What `name`, `name[operator]`, and for a map `name[key]` or `name[key][operator]` stands for. */
function findUse(model: Model, exchange: Admitted, sent: string): Omit<Use, "parameter"> | undefined {
  const filters = filtersOf(model, exchange);
  for (const filter of sent.endsWith("]") ? filters.values() : []) {
    const [, key, operator = "eq"] =
      (sent.startsWith(filter.name) && KEYED.exec(sent.slice(filter.name.length))) || [];
    if (key !== undefined && pathsOf(model, exchange.route, filter).some(needsKey))
      return { filter, operator, key };
  }
  const name = withoutIndex(sent);
  const filter = filters.get(name);
  if (filter !== undefined) return { filter, operator: filter.operator ?? "eq" };
  const open = name.lastIndexOf("[");
  const base = open > 0 && name.endsWith("]") ? filters.get(name.slice(0, open)) : undefined;
  if (base === undefined || base.operator !== undefined) return undefined;
  return { filter: base, operator: name.slice(open + 1, -1) };
}

function split({ route }: Admitted, { filter, operator }: Use, texts: readonly string[]): readonly string[] {
  const several = operator === "in" || operator === "all";
  const separator = several ? (filter.separator ?? route.request.separator) : undefined;
  return separator === undefined ? texts : texts.flatMap((text) => text.split(separator));
}

/** Takes the parameters that are filters, where `nameOf` gives the part of a parameter's name that would say so. */
function takeFilters(
  model: Model,
  exchange: Admitted,
  query: QueryParameters,
  nameOf: (parameter: string) => string | undefined,
): Sent[] {
  const found: Sent[] = [];
  for (const sent of [...new Set(query.pairs.map(([name]) => name))].toSorted()) {
    const name = nameOf(sent);
    const known = name === undefined ? undefined : findUse(model, exchange, name);
    if (known === undefined) continue;
    // A key that is a number looks like an index.
    const isWhole = known.key !== undefined && name === `${known.filter.name}[${known.key}]`;
    const use = { ...known, parameter: isWhole ? sent : withoutIndex(sent) };
    const texts = query
      .takeAll(use.parameter)
      .filter((text) => text !== "" || exchange.route.request.empty !== "ignore");
    if (texts.length > 0) found.push([use, split(exchange, use, texts)]);
  }
  return found;
}

/** The filters of each alternative. One that is not understood is always refused: without it, more would match. */
function takeAlternatives(model: Model, exchange: Admitted, query: QueryParameters, or: string): Sent[][] {
  const isOwn = (name: string): boolean => name === or || name.startsWith(`${or}[`);
  const parse = (name: string): string[] => (isOwn(name) && ALTERNATIVE.exec(name.slice(or.length))) || [];
  const numbers = new Set(query.pairs.flatMap(([name]) => parse(name)[1] ?? []));
  if (numbers.size > MOST_ALTERNATIVES)
    throw badParameter(or, `may have at most ${MOST_ALTERNATIVES} alternatives`);
  const alternatives = [...numbers].map((wanted) =>
    takeFilters(model, exchange, query, (name) => {
      const [, number, head = "", rest = ""] = parse(name);
      return number === wanted ? head + rest : undefined;
    }),
  );
  for (const [name] of query.takeWhere(isOwn))
    throw badParameter(name, `is not known here. Write ${or}[0][FILTER]=VALUE&${or}[1][FILTER]=VALUE`);
  if (alternatives.flat().flatMap(([, texts]) => texts).length > MOST_VALUES)
    throw badParameter(or, `may have at most ${MOST_VALUES} values in all`);
  return alternatives.filter((filters) => filters.length > 0);
}

/** A filter's default as text in a request, or nothing where its expressions give nothing. */
function readDefault(
  model: Model,
  exchange: Admitted,
  use: Use,
  variables: () => Variables,
): string[] | undefined {
  const { default: templates = [] } = use.filter;
  const time = pathsOf(model, exchange.route, use.filter)[0]?.field.time ?? model.endpoints.time.input;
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

/** The order of the parameters does not show in the result. The defaults that may drift come apart. */
function readFilters(
  model: Model,
  exchange: Admitted,
  query: QueryParameters,
  variables: () => Variables,
): [steady: Condition, drifting?: Condition] {
  const { route, version } = exchange;
  const { or, filters } = route.list;
  const test = ([use, texts]: Sent): Condition => toCondition(model, exchange, use, texts, version);
  const alternatives = or === undefined ? [] : takeAlternatives(model, exchange, query, or.name);
  const sent = takeFilters(model, exchange, query, (name) => name);
  const conditions = sent.map(test);
  if (alternatives.length > 0)
    conditions.push(anyOf(alternatives.map((all) => allOf(all.map(test).toSorted(byKey))).toSorted(byKey)));
  const drifting: Condition[] = [];
  for (const filter of filters.values()) {
    const isUse = ([use]: Sent): boolean => use.filter === filter;
    if (sent.some(isUse)) continue;
    if (filter.required) throw badParameter(filter.name, "is required");
    if (filter.default === undefined || alternatives.flat().some(isUse)) continue;
    const use = { filter, operator: filter.operator ?? "eq", parameter: filter.name };
    const texts = readDefault(model, exchange, use, variables);
    if (texts === undefined) continue;
    if (use.operator === "eq" && texts.length !== 1) use.operator = "in";
    // A default is written in the words of the current version.
    const condition = toCondition(model, exchange, use, texts, model.versions.current);
    (mayDrift(filter) ? drifting : conditions).push(condition);
  }
  // In one order, so that a cursor holds whether a default is sent or left out.
  const ordered = conditions.toSorted(byKey);
  const lens = lensOf(model, version, route.operation.resource);
  return [lens.widen(allOf(ordered)), drifting.length === 0 ? undefined : lens.widen(allOf(drifting))];
}

/** Any text will do. A blank one is no search, and one without words finds nothing. */
function readSearch(model: Model, exchange: Admitted, query: QueryParameters): Search | boolean {
  const text = query.take(exchange.route.list.search?.name) ?? "";
  if (text.trim() === "") return true;
  const terms = toTerms(text.slice(0, LONGEST_SEARCH));
  const among = listSearched(model, exchange).map((field) => ({ field, where: true }));
  return terms.length > 0 && among.length > 0 && { op: "search", terms, among };
}

/** Takes the rest of the parameters. */
export function readMatching(
  model: Model,
  exchange: Admitted,
  query: QueryParameters,
  variables: () => Variables,
): [Matching, Search | undefined] {
  const { operation, request } = exchange.route;
  const search = readSearch(model, exchange, query);
  const [filters, drifting] = readFilters(model, exchange, query, variables);
  query.finish(request, () => [...filtersOf(model, exchange).keys()]);
  const selection = readSelection(model, exchange, variables);
  const matching = { operation, selection, where: allOf([filters, search]), drifting };
  return [matching, typeof search === "object" ? search : undefined];
}
