// What lists and reports take, and what a report tells.
import type { Route } from "../../core/model/endpoints.js";
import { MOST_ALTERNATIVES, type Filter, type Operator } from "../../core/model/lists.js";
import type { Grouping, Measure } from "../../core/model/report.js";
import { listReportColumns } from "../../core/render/report.js";
import { lensOf } from "../../core/versions/lens.js";
import { listFlagged } from "../../core/versions/places.js";
import { listSearched } from "../../core/wire/filters.js";
import { nameType } from "./fields.js";
import { code, codes, sentence, sentences, series, table, type Block } from "./markdown.js";
import { rule, value, type Subject } from "./words.js";

export const OPERATORS: Readonly<Record<Operator, string>> = {
  eq: "equals it",
  ne: "differs from it",
  gt: "is above it",
  gte: "is at least it",
  lt: "is below it",
  lte: "is at most it",
  in: "is one of its values",
  all: "holds all of its values",
  contains: "contains it",
  set: "has a value (`true`) or has none (`false`)",
};

const MEASURES: Readonly<Record<Measure["kind"], string>> = {
  count: "How many records",
  sum: "The sum of",
  min: "The least",
  max: "The greatest",
  average: "The average of",
  distinct: "How many different values of",
};

function describeFilter({ name, fields, operator, values, ...filter }: Filter): Block[] {
  return [
    code(name),
    sentences(
      sentence(filter.description),
      `${codes(fields, "or")} ${OPERATORS[operator ?? "eq"]}.`,
      operator === undefined && "Takes operators.",
      values && `One of ${codes(values.keys(), "or")}.`,
      filter.separator && `${code(filter.separator)} separates values.`,
      filter.all && `${code(filter.all)} turns it off.`,
      filter.default && `If not given: ${series(filter.default.map(value))}.`,
      filter.required && "Required.",
    ),
  ];
}

export function describeList({ model, version }: Subject, route: Route): Block[] {
  const { list, operation } = route;
  const { search, or, sort, trashed } = list;
  const lens = lensOf(model, version, operation.resource);
  const within = list.fieldFilters?.within;
  const filters = (list.fieldFilters ? listFlagged(model, route, version, "filter") : []).map(
    ([name, { type }]) =>
      (within === undefined ? name : `${within}[${name}]`) + (type.kind === "map" ? "[KEY]" : ""),
  );
  const orders = [
    ...(sort.values?.keys() ?? listFlagged(model, route, version, "sort").map(([name]) => name)),
    ...(sort.relevance === undefined ? [] : [sort.relevance]),
  ];
  const searched = listSearched(model, { route, version }).map((name) => lens.nameOf(name) ?? name);
  const { field, descending } = sort.default;
  const { report } = operation;
  return [
    filters.length > 0 && `Filters: ${codes(filters)}.`,
    search &&
      `${code(search.name)} finds the records in which each of its words starts a word of ${codes(searched, "or")}.`,
    trashed &&
      `${code(`${trashed.name}=true`)} lists the trash, as ${code(`${operation.resource}.trashed`)}.`,
    or &&
      `${code(`${or.name}[0][FILTER]`)} and so on give up to ${MOST_ALTERNATIVES} alternatives, of which any may match.`,
    report?.where && `Only records count for which ${rule(report.where)}.`,
    report === undefined &&
      sentences(
        `Ordered by ${code(lens.nameOf(field) ?? field)}, ${descending ? "descending" : "ascending"}.`,
        sort.name && orders.length > 0 && `${code(sort.name)} takes ${codes(orders, "or")}.`,
      ),
    list.export && "`Accept: text/csv` gets all of it as CSV.",
  ];
}

function describeGrouping({ path, period }: Grouping): string {
  if (period === undefined) return `Groups by ${code(path)}.`;
  const { unit, zone } = period;
  return `Groups by the start of the ${unit} of ${code(path)}, in the zone ${typeof zone === "string" ? code(zone) : rule(zone)}.`;
}

export function tabulateList({ model, version }: Subject, { list, operation }: Route): Block[] {
  const { report } = operation;
  const explain = (name: string): string => {
    const [grouping, { kind = "count", path } = {}] = [report?.group.get(name), report?.values.get(name)];
    return grouping
      ? describeGrouping(grouping)
      : `${MEASURES[kind]}${path === undefined ? "" : ` ${code(path)}`}.`;
  };
  const columns = report === undefined ? [] : listReportColumns(model, version, operation);
  return [
    table(["Filter", "Matches where"], [...list.filters.values()].map(describeFilter)),
    table(
      ["Column", "Type", "Notes"],
      columns.map(({ name, type }) => [code(name), nameType(type), explain(name)]),
    ),
  ];
}
