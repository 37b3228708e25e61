// From the parameters of a list to the query for one page.
import { locate } from "../../runtime/engine/read.js";
import type { Work } from "../../runtime/engine/work.js";
import { Refusal } from "../../core/model/errors.js";
import type { ListSettings } from "../../core/model/lists.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { allOf, type Order, type Position, type Query } from "../../core/model/query.js";
import type { Resource } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import { readText } from "../../core/values/read.js";
import { quote } from "../../core/values/text.js";
import { parseCursor, toPosition, type Cursor } from "./cursor.js";
import { readFilters } from "./filters.js";
import { filtersOf, offeredFields } from "../../core/wire/filters.js";
import type { Admitted } from "./message.js";
import { badParameter, type Pair, type QueryParameters } from "./query.js";
import { selectCondition } from "./select.js";

export interface Listing {
  readonly query: Query;
  /** What its cursors are held to. */
  readonly steady: Pick<Query, "where" | "order">;
  /** How many records come before the page, or with `query.before`, before its end. Zero where nobody knows. */
  readonly offset: number;
  /** The parameters that its cursors carry. */
  readonly carried: readonly Pair[];
}

/** Where a request says its page starts. */
type Start =
  | { readonly cursor: Cursor }
  | { readonly item: string; readonly parameter: string; readonly backwards: boolean }
  | { readonly offset: number };

function readLimit(
  { name, default: usual, max, above }: ListSettings["limit"],
  query: QueryParameters,
): number {
  const text = query.take(name);
  if (name === undefined || text === undefined) return usual;
  const limit = /^\d+$/.test(text) ? Number(text) : 0;
  if (limit >= 1 && (limit <= max || above === "clamp")) return Math.min(limit, max);
  throw badParameter(name, `must be a whole number from 1 to ${max}`, text);
}

function readStart(list: ListSettings, limit: number, query: QueryParameters): Start {
  const found: [string, Start][] = [];
  const offer = (parameter: string | undefined, read: (text: string, parameter: string) => Start): void => {
    // An empty one is what some clients send for the first page.
    const text = query.take(parameter) ?? "";
    if (parameter !== undefined && text !== "") found.push([parameter, read(text, parameter)]);
  };
  const counting =
    (least: number, size: number) =>
    (text: string, parameter: string): Start => {
      if (/^\d{1,11}$/.test(text) && Number(text) >= least) return { offset: (Number(text) - least) * size };
      throw badParameter(
        parameter,
        `must be a whole number of at least ${least}, with at most 11 digits`,
        text,
      );
    };
  const { by, cursor, id, offset, page } = list;
  for (const name of by.includes("cursor") ? new Set([cursor.name, cursor.before]) : [])
    offer(name, (text, parameter) => ({ cursor: parseCursor(parameter, text) }));
  for (const name of by.includes("id") ? [id.after, id.before] : [])
    offer(name, (item, parameter) => ({ item, parameter, backwards: parameter === id.before }));
  if (by.includes("offset")) offer(offset.name, counting(0, 1));
  if (by.includes("page")) offer(page.name, counting(page.first, limit));
  const [first, second] = found;
  if (first === undefined) return { offset: 0 };
  // Some clients send a page number beside the cursor, for show.
  if (second === undefined || ("cursor" in first[1] && "offset" in second[1])) return first[1];
  throw badParameter(second[0], `cannot be sent with ${quote(first[0])}`);
}

function readOrder(model: Model, exchange: Admitted, query: QueryParameters): Order {
  const { name, default: usual, values, direction } = exchange.route.list.sort;
  const isDescending = (word: string, parameter: string): boolean => {
    const at = [direction.ascending, direction.descending].findIndex(
      (one) => one.toLowerCase() === word.toLowerCase(),
    );
    if (at < 0)
      throw badParameter(parameter, `takes ${direction.ascending} or ${direction.descending}`, word);
    return at === 1;
  };
  const [sent, word] = [query.take(name), query.take(direction.name)];
  let descending = word === undefined ? undefined : isDescending(word, direction.name ?? "");
  if (name === undefined || sent === undefined)
    return { field: usual.field, descending: descending ?? usual.descending };
  let key = sent;
  if (values?.has(sent) !== true) {
    const cut = direction.separator === undefined ? -1 : sent.lastIndexOf(direction.separator);
    if (cut > 0) descending ??= isDescending(sent.slice(cut + (direction.separator?.length ?? 0)), name);
    if (sent.startsWith("-")) descending ??= true;
    key = (cut > 0 ? sent.slice(0, cut) : sent).replace(/^-/, "");
  }
  const offered: NonNullable<typeof values> =
    values ??
    new Map(
      [...offeredFields(model, exchange, "sort")].map(([shown, field]) => [shown, { field: field.name }]),
    );
  const order = offered.get(key);
  if (order !== undefined)
    return {
      field: order.field,
      descending: descending ?? order.descending ?? direction.descendingByDefault,
    };
  const message = `This list cannot be sorted by ${quote(key)}. It offers: ${[...offered.keys()].join(", ")}.`;
  throw new Refusal("malformed_request", message, { parameter: name, value: sent });
}

async function findItem(
  work: Work,
  resource: Resource,
  order: Order,
  [parameter, text]: Pair,
): Promise<Position> {
  const id = readText(mustGet(resource.fields, resource.id.field).type, text, "rfc3339") as Id | undefined;
  const unknown = (): never => {
    throw badParameter(parameter, `names no ${resource.name.replace("$", "")}`, text);
  };
  const record = await locate(work, resource, { [resource.id.field]: id ?? unknown() }).catch(
    (error: unknown) => {
      if (error instanceof Refusal) unknown();
      throw error;
    },
  );
  return { seq: record.seq, value: record.values[order.field] };
}

/** Takes the rest of the parameters, as a list's. */
export async function readListing(
  work: Work,
  exchange: Admitted,
  resource: Resource,
  parameters: QueryParameters,
): Promise<Listing> {
  const { model } = work;
  const { list, request, selector } = exchange.route;
  const limit = readLimit(list.limit, parameters);
  const start = readStart(list, limit, parameters);
  if ("cursor" in start && list.cursor.carriesQuery) {
    const sent = new Set(parameters.pairs.map(([name]) => name));
    parameters.add(start.cursor.carried.filter(([name]) => !sent.has(name)));
  }
  const carried = list.cursor.carriesQuery ? parameters.pairs : [];
  const order = readOrder(model, exchange, parameters);
  const [filters, drifting] = await readFilters(work, exchange, resource, parameters);
  parameters.finish(request, () => [...filtersOf(model, exchange).keys()]);
  const where = allOf([await selectCondition(work, exchange, selector), filters]);
  const steady = { where, order };
  const common = { where: drifting === undefined ? where : allOf([where, drifting]), order, limit };
  if ("offset" in start)
    return {
      query: start.offset === 0 ? common : { ...common, offset: start.offset },
      steady,
      offset: start.offset,
      carried,
    };
  const [position, { backwards }, offset] =
    "cursor" in start
      ? [toPosition(resource, steady, start.cursor), start.cursor, start.cursor.offset]
      : [await findItem(work, resource, order, [start.parameter, start.item]), start, 0];
  return {
    query: backwards ? { ...common, before: position } : { ...common, after: position },
    steady,
    offset,
    carried,
  };
}
