import type { Page } from "../engine/read.js";
import type { ListSettings } from "../model/endpoints.js";
import type { Model } from "../model/model.js";
import { allOf, type Order, type Query } from "../model/query.js";
import type { Resource } from "../model/resource.js";
import type { Values } from "../model/value.js";
import { quote } from "../values/text.js";
import { lensOf, type Lens } from "../versions/lens.js";
import { readCursor, writeCursor } from "./cursor.js";
import { readFilters } from "./filters.js";
import { malformed, type Admitted } from "./message.js";
import type { QueryParameters } from "./query.js";

function namesWith(flag: "filter" | "sort", resource: Resource, lens: Lens): string[] {
  return [...resource.fields.values()].flatMap((field) =>
    field[flag] === true ? (lens.nameOf(field.name) ?? []) : [],
  );
}

function readLimit({ name, default: usual, max }: ListSettings["limit"], query: QueryParameters): number {
  const text = query.take(name);
  if (text === undefined) return usual;
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= max) return Number(text);
  throw malformed(`The query parameter ${quote(name)} must be a whole number from 1 to ${max}.`);
}

function readOrder(
  sort: ListSettings["sort"],
  resource: Resource,
  query: QueryParameters,
  lens: Lens,
): Order {
  const sent = query.take(sort.name);
  const descending = (sent ?? sort.default).startsWith("-");
  const name = (sent ?? sort.default).slice(descending ? 1 : 0);
  const field = sent === undefined ? name : lens.fieldOf(name);
  if (field !== undefined && resource.fields.get(field)?.sort === true) return { field, descending };
  throw malformed(
    `This list cannot be sorted by ${quote(name)}. It offers: ${namesWith("sort", resource, lens).join(", ")}.`,
  );
}

/** Takes the rest of the query, as a list's. */
export function readListQuery(
  model: Model,
  { route, version }: Admitted,
  resource: Resource,
  query: QueryParameters,
): Query {
  const lens = lensOf(model, version, resource.name);
  const limit = readLimit(route.list.limit, query);
  const order = readOrder(route.list.sort, resource, query, lens);
  const cursor = query.take(route.list.cursor.name);
  const where = allOf(readFilters(resource, query, { lens, time: model.endpoints.time.input }));
  query.refuseRest(() => namesWith("filter", resource, lens));
  return {
    where,
    order,
    limit,
    after: cursor === undefined ? undefined : readCursor(resource, { where, order }, cursor),
  };
}

/** The `page` variable of a list's templates. */
export function describePage(resource: Resource, query: Query, { records, hasMore }: Page): Values {
  const last = hasMore ? records.at(-1) : undefined;
  return { has_more: hasMore, next_cursor: last && writeCursor(resource, query, last), limit: query.limit };
}
