// The `page` variable of a list's templates.
import type { PageResult, Start } from "../../runtime/engine/call.js";
import { positionNames } from "../../core/model/lists.js";
import { idOf } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { writeCursor } from "../../core/wire/cursor.js";
import { readPairs } from "../../core/wire/pairs.js";
import type { PageRequest } from "./list.js";
import type { Admitted } from "./message.js";
import { withoutIndex } from "./query.js";

/** A neighbouring page, in each of the ways to name it. */
interface Neighbour {
  readonly cursor?: string;
  readonly item?: Id;
  readonly offset: number;
  readonly backwards: boolean;
}

type Links = Partial<Record<"self" | "first" | "next" | "previous" | "last", string>>;

function describeLinks(
  { route, request, path, query }: Admitted,
  limit: number,
  next: Neighbour | undefined,
  previous: Neighbour | undefined,
  pages: number | undefined,
): Values {
  const { list } = route;
  const [way] = list.by;
  const positions = positionNames(list);
  const safePath = path.replace(/[^\w.~!$&'()*+=:@%/-]/gu, (sign) => encodeURIComponent(sign.toWellFormed()));
  const base = (list.links.absolute ? request.origin : (request.prefix ?? "")) + safePath;
  const toUrl = (pairs: [string, string][]): string =>
    pairs.length === 0 ? base : `${base}?${new URLSearchParams(pairs).toString()}`;
  const sent = readPairs(query);
  const kept = sent.filter(([name]) => !positions.includes(withoutIndex(name)));
  const leadTo = (neighbour: Neighbour | undefined): string | undefined => {
    if (neighbour === undefined) return undefined;
    const { cursor, item, offset, backwards } = neighbour;
    const [name, value] = {
      cursor: [backwards ? list.cursor.before : list.cursor.name, cursor] as const,
      id: [backwards ? list.id.before : list.id.after, item] as const,
      offset: [list.offset.name, offset] as const,
      page: [list.page.name, Math.floor(offset / limit) + list.page.first] as const,
    }[way ?? "cursor"];
    if (name === undefined || value === undefined) return undefined;
    const outside = [
      list.limit.name,
      list.fields?.name,
      route.expand,
      ...route.parameters.map((parameter) => parameter.name),
    ];
    const carries = way === "cursor" && list.cursor.carriesQuery;
    const others = carries ? kept.filter(([other]) => outside.includes(withoutIndex(other))) : kept;
    return toUrl([...others, [name, String(value)]]);
  };
  const links: Links = {
    self: toUrl(sent),
    first: way === "page" || way === "offset" ? leadTo({ offset: 0, backwards: false }) : toUrl(kept),
    next: leadTo(next),
    previous: leadTo(previous),
    last:
      pages === undefined ? undefined : leadTo({ offset: Math.max(0, pages - 1) * limit, backwards: false }),
  };
  // A client that is on the first or the last page is not led to it.
  const related = {
    ...links,
    prev: links.previous,
    first: previous && links.first,
    last: next && links.last,
  };
  const link = list.links.relations.flatMap((relation) =>
    related[relation] === undefined ? [] : [`<${related[relation]}>; rel="${relation}"`],
  );
  return { ...links, link: link.length === 0 ? undefined : link.join(", ") };
}

/** How many records come before the page, or going backwards, before its end. Zero where nobody knows. */
function offsetOf(start: Start = { offset: 0 }): number {
  return "offset" in start ? start.offset : "cursor" in start ? start.cursor.offset : 0;
}

export function describePage(
  exchange: Admitted,
  { call, carried }: PageRequest,
  { records, hasMore, total, query, listing }: PageResult,
): Values {
  const { resource } = call.selection;
  const known = offsetOf(call.start);
  const { list } = exchange.route;
  const { limit } = query;
  const backwards = query.before !== undefined;
  const offset = backwards ? Math.max(0, known - records.length) : known;
  const [first, last] = [records[0], records.at(-1)];
  const [firstId, lastId] = [first && idOf(resource, first.values), last && idOf(resource, last.values)];
  const cursorAt = (edge: typeof first, at: number, back: boolean): string | undefined =>
    edge && list.by.includes("cursor")
      ? writeCursor(resource, listing, edge, { offset: at, backwards: back, carried })
      : undefined;
  const end = offset + records.length;
  const next =
    backwards || hasMore
      ? { cursor: cursorAt(last, end, false), item: lastId, offset: end, backwards: false }
      : undefined;
  const hasPrevious = backwards ? hasMore : query.after !== undefined || offset > 0;
  const previous = hasPrevious
    ? {
        cursor: cursorAt(first, offset, true),
        item: firstId,
        offset: Math.max(0, offset - limit),
        backwards: true,
      }
    : undefined;
  const pages = total === undefined ? undefined : Math.ceil(total / limit);
  const number = Math.floor(offset / limit) + list.page.first;
  return {
    has_more: hasMore,
    has_next: next !== undefined,
    has_previous: hasPrevious,
    limit,
    count: records.length,
    total,
    pages,
    offset,
    number,
    next_offset: next?.offset,
    previous_offset: previous?.offset,
    next_number: next && number + 1,
    previous_number: previous && Math.max(list.page.first, number - 1),
    next_cursor: next?.cursor,
    previous_cursor: previous?.cursor,
    first_id: firstId,
    last_id: lastId,
    ...(list.linked && describeLinks(exchange, limit, next, previous, pages)),
  };
}
