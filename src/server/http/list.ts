// From the parameters of a list to the call for one page.
import { readId, type PageCall, type Start } from "../../runtime/engine/call.js";
import type { Variables } from "../../core/expression/evaluate.js";
import { Refusal } from "../../core/model/errors.js";
import type { ListSettings } from "../../core/model/lists.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Order } from "../../core/model/query.js";
import { wordOf, type Resource } from "../../core/model/resource.js";
import { standardOperation } from "../../core/model/operations.js";
import { quote } from "../../core/values/text.js";
import { parseCursor } from "../../core/wire/cursor.js";
import { readMatching } from "./filters.js";
import { offeredFields } from "../../core/wire/filters.js";
import type { Admitted } from "./message.js";
import { badParameter, type Pair, type QueryParameters } from "./query.js";

export interface PageRequest {
  readonly call: PageCall;
  /** The parameters that its cursors carry. */
  readonly carried: readonly Pair[];
}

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

function readTrashed({ trashed }: ListSettings, query: QueryParameters): boolean {
  const text = query.take(trashed?.name) ?? "false";
  if (text === "true" || text === "false") return text === "true";
  throw badParameter(trashed?.name ?? "", "must be true or false", text);
}

function besideItem(resource: Resource, text: string, parameter: string, backwards: boolean): Start {
  const { code, message, facts } = badParameter(parameter, `names no ${wordOf(resource.name)}`, text);
  return { id: readId(resource, text), backwards, unknown: { code, message, facts } };
}

function readStart(list: ListSettings, resource: Resource, limit: number, query: QueryParameters): Start {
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
    offer(name, (text, parameter) => besideItem(resource, text, parameter, parameter === id.before));
  if (by.includes("offset")) offer(offset.name, counting(0, 1));
  if (by.includes("page")) offer(page.name, counting(page.first, limit));
  const [first, second] = found;
  if (first === undefined) return { offset: 0 };
  // Some clients send a page number beside the cursor, for show.
  if (second === undefined || ("cursor" in first[1] && "offset" in second[1])) return first[1];
  throw badParameter(second[0], `cannot be sent with ${quote(first[0])}`);
}

function readOrder(model: Model, exchange: Admitted, query: QueryParameters): Order | "relevance" {
  const { name, default: usual, values, direction, relevance } = exchange.route.list.sort;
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
  // It has one direction.
  if (key === relevance) return "relevance";
  const words = [...offered.keys(), ...(relevance === undefined ? [] : [relevance])];
  const message = `This list cannot be sorted by ${quote(key)}. It offers: ${words.join(", ")}.`;
  throw new Refusal("malformed_request", message, { parameter: name, value: sent });
}

/** Takes the rest of the parameters, as a list's. */
export function readPageRequest(
  model: Model,
  exchange: Admitted,
  parameters: QueryParameters,
  variables: () => Variables,
): PageRequest {
  const { list, operation } = exchange.route;
  const resource = mustGet(model.resources, operation.resource);
  const limit = readLimit(list.limit, parameters);
  const start = readStart(list, resource, limit, parameters);
  if ("cursor" in start && list.cursor.carriesQuery) {
    const sent = new Set(parameters.pairs.map(([name]) => name));
    parameters.add(start.cursor.carried.filter(([name]) => !sent.has(name)));
  }
  const carried = list.cursor.carriesQuery ? parameters.pairs : [];
  const asked = readOrder(model, exchange, parameters);
  const listing = readTrashed(list, parameters) ? standardOperation(resource, "trashed") : operation;
  const [{ selection, where, drifting }, relevance] = readMatching(model, exchange, parameters, variables);
  const order = asked !== "relevance" ? asked : { ...list.sort.default, relevance };
  const { counted, by } = list;
  // A client that counts its way from page to page would pass over what a short page left out.
  const elastic =
    "offset" in start ? by.length > 0 && by.every((way) => way === "cursor" || way === "id") : true;
  return {
    call: {
      output: "page",
      operation: listing,
      selection,
      where,
      drifting,
      order,
      limit,
      start,
      counted,
      elastic,
    },
    carried,
  };
}
