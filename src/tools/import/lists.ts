// How a list is paged, filtered, searched and sorted, from the names that APIs commonly give them.
import type { Json, JsonObject } from "../../core/model/json.js";
import { numberOf } from "./document.js";
import type { Filling } from "./envelopes.js";
import { flat } from "./names.js";
import { Unbindable, type Parameter } from "./operations.js";
import { filterFor, findSearch, findSorting } from "./filters.js";
import { fits } from "./placeholders.js";
import { MANNER, queryOf, type Use } from "./uses.js";
import type { Resource } from "./resource.js";
import type { Shape } from "./shape.js";

const LIMIT = /^(limit|perpage|pagesize|pagelimit|maxresults|maxitems|size|count|top|take|pagelen)$/;
const OFFSET = /^(offset|skip|pageoffset|startat)$/;
const PAGE = /^(page|pagenumber|pagenum|pageno)$/;
const CURSOR =
  /^(cursor|pagecursor|startcursor|(next|page|nextpage|continuation|pagination)token|marker|continue)$/;
const AFTER = /^(after|startingafter|afterid|sinceid)$/;
const BEFORE = /^(before|endingbefore|beforeid)$/;
const LINK = /^(next|prev(ious)?)(url|link|page|pageurl|pageuri)?$/;

/** A list that the document does not page still needs an end. */
const UNPAGED = 1000;

export type Role = "limit" | "position" | "filter" | "search" | "sort" | "partial sort";

export interface Listing {
  readonly list: JsonObject;
  /** What each parameter that takes effect does, by its name. */
  readonly applied: ReadonlyMap<string, Role>;
  readonly known: Filling["known"];
}

function pageMember(name: string, shape: Shape, required: boolean, by: readonly string[]): Json | undefined {
  const word = flat(name);
  const orElse = (variable: string, fallback: string): string =>
    required ? `=page.?${variable}.orValue(${fallback})` : `=page.${variable}`;
  if (shape.kind === "boolean")
    return /^(has)?(more|next|nextpage)$/.test(word) ? "=page.has_more" : undefined;
  if (shape.kind === "integer" || shape.kind === "number") {
    // Such a value could not be 0, or could not grow.
    if (!fits(shape, 0) && /total|count|pages/.test(word)) return undefined;
    if (/^(totalpages|pagecount|pages)$/.test(word)) return "=page.pages";
    if (/^total|count$/.test(word)) return "=page.total";
    if (LIMIT.test(word)) return "=page.limit";
    if (OFFSET.test(word) && by.includes("offset")) return "=page.offset";
    return (PAGE.test(word) || word === "currentpage") && by.includes("page") ? "=page.number" : undefined;
  }
  if (shape.kind !== "string" || shape.enum !== undefined || by.length === 0) return undefined;
  if (shape.text("pattern") !== undefined || (required && !shape.nullable && !fits(shape, "")))
    return undefined;
  const none = shape.nullable ? "null" : "''";
  const fallback = (variable: string): string =>
    required && shape.nullable
      ? `=has(page.${variable}) ? dyn(page.${variable}) : null`
      : orElse(variable, none);
  if (by.includes("cursor") && (CURSOR.test(word) || /^(next|end)cursor$/.test(word)))
    return fallback("next_cursor");
  return LINK.test(word) ? fallback(word.startsWith("next") ? "next" : "previous") : undefined;
}

/** A list by POST takes the members of its body as parameters. */
export function parametersOf({ operation, body }: Use): Parameter[] {
  const members = body?.at.length === 0 ? [...body.record.properties] : [];
  return [
    ...queryOf(operation),
    ...members.map(([name, shape]) => ({
      node: shape.written[0] ?? {},
      name,
      in: "body",
      shape,
      required: body?.record.requires(name) === true,
    })),
  ];
}

export function draftList(resource: Resource, use: Use): Listing {
  if (use.body !== undefined && (use.body.at.length > 0 || use.body.bare !== undefined))
    throw new Unbindable("It selects by a body that the document does not explain.");
  const [query, applied] = [parametersOf(use), new Map<string, Role>()];
  const left = (): Parameter[] => query.filter(({ name }) => !applied.has(name));
  const take = (pattern: RegExp, isNumber?: boolean): Parameter | undefined => {
    const found = left().find(
      ({ name, shape }) =>
        pattern.test(flat(name)) &&
        !shape.text("format")?.startsWith("date") &&
        (isNumber === undefined || isNumber === ["integer", "number"].includes(shape.kind)),
    );
    if (found !== undefined) applied.set(found.name, pattern === LIMIT ? "limit" : "position");
    return found;
  };
  const [limit, offset, page] = [take(LIMIT, true), take(OFFSET, true), take(PAGE, true)];
  const cursor = take(CURSOR, false) ?? take(PAGE, false);
  const isById = resource.key === resource.idField && !resource.isKeyedByPath && resource.id.hidden !== true;
  const [after, before] = isById
    ? [take(AFTER, resource.idType === "integer"), take(BEFORE, resource.idType === "integer")]
    : [];
  const by = Object.entries({ cursor, id: after ?? before, offset, page }).flatMap(([way, one]) =>
    one === undefined ? [] : [way],
  );
  const max = Math.max(1, Math.min(limit?.shape.bound("maximum") ?? UNPAGED, UNPAGED));
  const above = (limit?.shape.bound("maximum") ?? Infinity) > max ? "clamp" : undefined;
  const usual = numberOf(limit?.shape.all("default")[0]) || (by.length > 0 ? 100 : max);
  const sorting = findSorting(resource, left());
  for (const [index, { name }] of sorting?.applied.entries() ?? [])
    applied.set(name, index === 0 && sorting?.isPartial === true ? "partial sort" : "sort");
  const filters = left().flatMap((parameter): [string, Json][] => {
    const filter = filterFor(resource, parameter);
    if (filter !== undefined) applied.set(parameter.name, "filter");
    return filter === undefined ? [] : [[parameter.name, filter]];
  });
  const search = findSearch(resource, left());
  if (search !== undefined) applied.set(search.name, "search");
  const unmet = left().find(
    ({ name, required, shape }) => required && shape.enum?.length !== 1 && !MANNER.test(name),
  );
  if (unmet !== undefined)
    throw new Unbindable(`It selects by the parameter "${unmet.name}", which is no field of its records.`);
  if (/(search|query)[^/]*$/i.test(use.operation.path) && filters.length === 0 && search === undefined)
    throw new Unbindable("It searches, and none of its parameters names a field or a text.");
  const first = page?.shape.bound("minimum") === 0 || page?.shape.all("default")[0] === 0 ? 0 : undefined;
  const list: Record<string, Json | undefined> = {
    by: by.length > 1 ? by : by[0],
    limit: limit && { name: limit.name, default: Math.max(1, Math.floor(Math.min(usual, max))), max, above },
    cursor: cursor && { name: cursor.name },
    id: (after ?? before) && { after: after?.name, before: before?.name },
    offset: offset && { name: offset.name },
    page: page && { name: page.name, first },
    sort: sorting?.sort,
    search: search?.name,
    filters: filters.length > 0 ? Object.fromEntries(filters) : undefined,
  };
  const known: Filling["known"] = (name, shape, required) => {
    const member = pageMember(name, shape, required, by);
    if (member !== undefined && shape.kind === "string" && LINK.test(flat(name)))
      list.links = { absolute: true };
    return member;
  };
  return { list, applied, known };
}

/** What holds for every list: nothing is offered that the document does not name. */
export const LIST_DEFAULTS: JsonObject = {
  limit: { name: false, default: UNPAGED, max: UNPAGED },
  sort: { name: false },
  search: false,
  fieldFilters: false,
};
