// Paging and filters, from the names that APIs commonly give them.
import type { Json, JsonObject } from "../../core/model/json.js";
import { numberOf } from "./document.js";
import type { Filling } from "./envelopes.js";
import { flat } from "./names.js";
import { Unbindable, type Parameter } from "./operations.js";
import { literal } from "./placeholders.js";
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

export interface Listing {
  readonly list: JsonObject;
  /** The query parameters that take effect. */
  readonly applied: ReadonlySet<Parameter>;
  readonly known: Filling["known"];
}

function filterFor(resource: Resource, parameter: Parameter): JsonObject | undefined {
  const name = flat(parameter.name.replace(/^filter\[/, ""));
  const isList = parameter.shape.kind === "array";
  const field = [...resource.outputs].find(
    ([member]) => flat(member) === name || (isList && `${flat(member)}s` === name),
  )?.[1];
  const draft = field === undefined ? undefined : resource.fields.get(field);
  const type = field === resource.idField ? resource.idType : (draft?.items ?? draft)?.keys.type;
  if (typeof type !== "string" || ["json", "object", "map", "array", "timestamp"].includes(type))
    return undefined;
  if (draft?.items !== undefined && type !== "string" && type !== "integer") return undefined;
  const { kind } = isList ? parameter.shape.items : parameter.shape;
  if ((kind === "boolean") !== (type === "boolean")) return undefined;
  // A word such as "all" is no value of the field, and would match nothing.
  const words = parameter.shape.enum;
  const values = draft?.keys.enum;
  if (words?.some((word) => (Array.isArray(values) ? !values.includes(word) : word === "all")) === true)
    return undefined;
  const [given] = parameter.shape.all("default");
  return {
    field,
    operator: isList ? "in" : "eq",
    separator: isList ? parameter.separator : undefined,
    required: (parameter.required && given === undefined) || undefined,
    default: typeof given === "object" || given === undefined ? undefined : literal(given),
  };
}

function pageMember(name: string, shape: Shape, required: boolean, by: readonly string[]): Json | undefined {
  const word = flat(name);
  const orElse = (variable: string, fallback: string): string =>
    required ? `=page.?${variable}.orValue(${fallback})` : `=page.${variable}`;
  if (shape.kind === "boolean")
    return /^(has)?(more|next|nextpage)$/.test(word) ? "=page.has_more" : undefined;
  if (shape.kind === "integer" || shape.kind === "number") {
    if (/^(totalpages|pagecount|pages)$/.test(word)) return "=page.pages";
    if (/^total|count$/.test(word)) return "=page.total";
    if (LIMIT.test(word)) return "=page.limit";
    if (OFFSET.test(word) && by.includes("offset")) return "=page.offset";
    return (PAGE.test(word) || word === "currentpage") && by.includes("page") ? "=page.number" : undefined;
  }
  if (shape.kind !== "string" || shape.enum !== undefined || by.length === 0) return undefined;
  const none = shape.nullable ? "null" : "''";
  const fallback = (variable: string): string =>
    required && shape.nullable
      ? `=has(page.${variable}) ? dyn(page.${variable}) : null`
      : orElse(variable, none);
  if (by.includes("cursor") && (CURSOR.test(word) || /^(next|end)cursor$/.test(word)))
    return fallback("next_cursor");
  return LINK.test(word) ? fallback(word.startsWith("next") ? "next" : "previous") : undefined;
}

export function draftList(resource: Resource, query: readonly Parameter[]): Listing {
  const applied = new Set<Parameter>();
  const take = (pattern: RegExp, isNumber?: boolean): Parameter | undefined => {
    const found = query.find(
      ({ name, shape }) =>
        pattern.test(flat(name)) &&
        !shape.text("format")?.startsWith("date") &&
        (isNumber === undefined || isNumber === ["integer", "number"].includes(shape.kind)),
    );
    if (found !== undefined) applied.add(found);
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
  const usual = numberOf(limit?.shape.all("default")[0]) || (by.length > 0 ? 100 : max);
  const filters = query.flatMap((parameter): [string, Json][] => {
    const filter = applied.has(parameter) ? undefined : filterFor(resource, parameter);
    if (filter !== undefined) applied.add(parameter);
    return filter === undefined ? [] : [[parameter.name, filter]];
  });
  const unmet = query.find(
    (parameter) =>
      parameter.required && !applied.has(parameter) && !/version|key|token/i.test(parameter.name),
  );
  if (unmet !== undefined)
    throw new Unbindable(`It selects by the parameter "${unmet.name}", which is no field of its records.`);
  const first = page?.shape.bound("minimum") === 0 || page?.shape.all("default")[0] === 0 ? 0 : undefined;
  const list: Record<string, Json | undefined> = {
    by: by.length > 1 ? by : by[0],
    limit: limit && { name: limit.name, default: Math.min(usual, max), max },
    cursor: cursor && { name: cursor.name },
    id: (after ?? before) && { after: after?.name, before: before?.name },
    offset: offset && { name: offset.name },
    page: page && { name: page.name, first },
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
  fieldFilters: false,
};
