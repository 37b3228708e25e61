import { z } from "zod";
import { readsMember } from "../../core/expression/reads.js";
import type { Reply, Route } from "../../core/model/endpoints.js";
import type { Path } from "../../core/model/json.js";
import { facetsOf } from "../../core/model/facets.js";
import { optionalNames, ownNames, type ListSettings, type SortSettings } from "../../core/model/lists.js";
import { queryName } from "../../core/model/requests.js";
import { resourceOf, type Operation, type Resource } from "../../core/model/resource.js";
import { expressionsOf, expressionsOfMessage, isSecret, type TimeFormat } from "../../core/model/value.js";
import { isNested } from "../../core/values/types/table.js";
import { findField, type Context } from "../language/context.js";
import { compileFilters, filtersSchema } from "./filters.js";
import { pick, ROUTE_LEVEL, SERVICE_LEVEL, settingOf, unlessOff, within, type Layers } from "./layers.js";
import { given, keys, named, oneOrMore } from "../language/words.js";

const name = z.string().min(1);
const nameOrNone = z.union([name, z.literal(false)]).optional();
const switchOrName = z.union([z.boolean(), name]).optional();

const directionSchema = keys({
  name: nameOrNone.describe("A parameter of its own for the direction."),
  separator: nameOrNone.describe("What stands between a field and a direction in one value."),
  ascending: name.optional().describe("The word for ascending."),
  descending: name.optional().describe("The word for descending."),
  default: z
    .enum(["ascending", "descending"])
    .optional()
    .describe("The direction of a sort that names none."),
});

const sortSchema = keys({
  name: nameOrNone.describe("The parameter, or false for none."),
  default: name
    .optional()
    .describe("The order when none is asked for: FIELD, +FIELD or -FIELD. Default: newest first."),
  values: named(name)
    .optional()
    .describe("What the parameter may be, each with its FIELD, +FIELD or -FIELD."),
  relevance: nameOrNone.describe("The word that orders a search by relevance, or false for none."),
  direction: directionSchema.optional().describe("How a direction is asked for, besides a minus sign."),
});

export const listSchema = keys({
  limit: keys({
    name: nameOrNone.describe("The parameter, or false for none."),
    default: z.int().min(1).optional().describe("The size of a page when none is asked for."),
    max: z.int().min(1).max(10_000).optional().describe("The largest page."),
    above: z.enum(["refuse", "clamp"]).optional().describe("What happens to a request for more than `max`."),
  })
    .optional()
    .describe("The size of a page."),
  by: oneOrMore(z.enum(["cursor", "id", "offset", "page"]))
    .optional()
    .describe("How a request says where its page starts. Links use the first."),
  cursor: keys({
    name: name.optional().describe("The parameter."),
    before: name.optional().describe("The parameter for a cursor that leads backwards. Default: the same."),
    carriesQuery: z.boolean().optional().describe("Whether the cursor holds the filters and the sort."),
  })
    .optional()
    .describe("Paging by cursor."),
  id: keys({
    after: name.optional().describe("The parameter for the item that the page follows."),
    before: nameOrNone.describe("The parameter for the item that follows the page, or false for none."),
  })
    .optional()
    .describe("Paging by the id of an item."),
  offset: keys({ name: name.optional().describe("The parameter.") })
    .optional()
    .describe("Paging by the number of items to skip."),
  page: keys({
    name: name.optional().describe("The parameter."),
    first: z.int().min(0).max(1).optional().describe("The number of the first page."),
  })
    .optional()
    .describe("Paging by page number."),
  sort: sortSchema.optional().describe("The order of a list."),
  filters: filtersSchema.optional().describe("Filters, by parameter name. False removes an inherited one."),
  fieldFilters: z
    .union([z.boolean(), name])
    .optional()
    .describe("Whether each field marked `filter` is a parameter, or the NAME in NAME[field]."),
  search: switchOrName.describe("The parameter that searches the fields marked `search`. Default q."),
  trashed: switchOrName.describe("The parameter that lists a resource's trash. Default trashed."),
  or: switchOrName.describe("Lets a request give alternatives: true for or[0][FILTER], or another name."),
  fields: switchOrName.describe(
    "Lets a request pick what each record shows: true for `fields`, or another name.",
  ),
  export: z.boolean().optional().describe("Whether `Accept: text/csv` gets every match as CSV."),
  expandPrefix: z.string().optional().describe("What each path to expand starts with, such as `data.`."),
  links: keys({
    absolute: z.boolean().optional().describe("Whether links start with the scheme and host."),
    relations: z
      .array(z.enum(["self", "next", "prev", "previous", "first", "last"]))
      .optional()
      .describe("The links in `page.link`, in order."),
  })
    .optional()
    .describe("Links to other pages."),
});

export type ListSpec = z.output<typeof listSchema>;
type SortValue = { field: string; descending?: boolean };

function compileOrder(
  context: Context,
  resource: Resource,
  written: string,
  at: Path,
  level: number,
): SortValue | undefined {
  const wanted = written.replace(/^[+-]/, "");
  const fits = ({ fields }: Resource): boolean => fields.has(wanted);
  // The service's orders are for the lists that have their fields.
  if (level === SERVICE_LEVEL && !fits(resource) && [...context.resources.values()].some(fits))
    return undefined;
  const field = findField(context, resource, wanted, at);
  if (field === undefined) return undefined;
  if (isNested(field.type) || (isSecret(field) && field.role !== "created"))
    return context.reporter.report(at, "unsuitable", `A list cannot be sorted by "${wanted}".`);
  return { field: wanted, descending: wanted === written ? undefined : written.startsWith("-") };
}

function isSearched({ fields }: Resource): boolean {
  return [...fields.values()].some(({ search }) => search === true);
}

function compileSort(
  context: Context,
  resource: Resource,
  layers: Layers<z.output<typeof sortSchema>>,
): SortSettings {
  const [usual, usualAt, usualLevel] = pick(layers, "default");
  const order = usual === undefined ? undefined : compileOrder(context, resource, usual, usualAt, usualLevel);
  const [values, valuesAt, valuesLevel] = pick(layers, "values");
  const entries = Object.entries(values ?? {}).flatMap(([word, field]): [string, SortValue][] => {
    const value = compileOrder(context, resource, field, [...valuesAt, word], valuesLevel);
    return value === undefined ? [] : [[word, value]];
  });
  const direction = within(layers, "direction");
  const descendingByDefault = settingOf(direction, "default") === "descending";
  const [[ascending], [descending, descendingAt]] = [
    pick(direction, "ascending"),
    pick(direction, "descending"),
  ];
  if (given(ascending).toLowerCase() === given(descending).toLowerCase())
    context.reporter.report(
      descendingAt,
      "duplicate",
      "Both directions have the same word, which means ascending.",
      {
        warning: true,
      },
    );
  return {
    name: unlessOff(settingOf(layers, "name")),
    default: order
      ? { field: order.field, descending: order.descending ?? descendingByDefault }
      : { field: resource.createdField, descending: true },
    values: values && new Map(entries),
    relevance: isSearched(resource) ? unlessOff(settingOf(layers, "relevance")) : undefined,
    direction: {
      name: unlessOff(settingOf(direction, "name")),
      separator: unlessOff(settingOf(direction, "separator")),
      ascending: given(ascending),
      descending: given(descending),
      descendingByDefault,
    },
  };
}

function compileLimit(
  context: Context,
  layers: Layers<NonNullable<ListSpec["limit"]>>,
): ListSettings["limit"] {
  const [[usual, at, level], [max, , maxLevel]] = [pick(layers, "default"), pick(layers, "max")];
  if (given(usual) > given(max) && level <= maxLevel)
    context.reporter.report(at.slice(0, -1), "conflict", '"default" is above "max".');
  return {
    name: unlessOff(settingOf(layers, "name")),
    default: Math.min(given(usual), given(max)),
    max: given(max),
    above: given(settingOf(layers, "above")),
  };
}

export function compileList(
  context: Context,
  resource: Resource,
  layers: Layers<ListSpec>,
  reply: Reply,
  time: TimeFormat,
): ListSettings {
  const [cursor, id, page] = [within(layers, "cursor"), within(layers, "id"), within(layers, "page")];
  const links = within(layers, "links");
  const relations = given(settingOf(links, "relations"));
  const fieldFilters = given(settingOf(layers, "fieldFilters"));
  const reads = (...members: string[]): boolean => readsMember(expressionsOfMessage(reply), "page", members);
  const parameter = (
    key: "search" | "trashed" | "or" | "fields",
    usual: string,
  ): { name: string } | undefined => {
    const setting = settingOf(layers, key) ?? false;
    return setting === false ? undefined : { name: setting === true ? usual : setting };
  };
  const search = isSearched(resource) ? parameter("search", "q") : undefined;
  const [exported, , exportLevel] = pick(layers, "export");
  const showsItems = expressionsOf(reply.body).some(({ path }) => path?.join() === "items");
  const by = [given(settingOf(layers, "by"))].flat();
  const sort = compileSort(context, resource, within(layers, "sort"));
  return {
    search,
    trashed: resource.operations.get("trashed")?.finds && parameter("trashed", "trashed"),
    or: parameter("or", "or"),
    fields: parameter("fields", "fields"),
    // A reply that shows only something of its records must not give all of them away by a wider setting.
    export: (exported === true && (exportLevel === ROUTE_LEVEL || showsItems)) || undefined,
    limit: compileLimit(context, within(layers, "limit")),
    by,
    cursor: {
      name: given(settingOf(cursor, "name")),
      before: given(settingOf(cursor, "before") ?? settingOf(cursor, "name")),
      carriesQuery: given(settingOf(cursor, "carriesQuery")),
    },
    id: { after: given(settingOf(id, "after")), before: unlessOff(settingOf(id, "before")) },
    offset: { name: given(settingOf(within(layers, "offset"), "name")) },
    page: { name: given(settingOf(page, "name")), first: given(settingOf(page, "first")) },
    // A record's id does not say where it ranks.
    sort: search === undefined || by.includes("id") ? { ...sort, relevance: undefined } : sort,
    filters: compileFilters(context, resource, within(layers, "filters"), time),
    fieldFilters: fieldFilters === false ? undefined : fieldFilters === true ? {} : { within: fieldFilters },
    expandPrefix: settingOf(layers, "expandPrefix") ?? "",
    links: { absolute: given(settingOf(links, "absolute")), relations },
    linked: reads("self", "next", "previous", "first", "last", "link"),
    counted: reads("total", "pages", "last") || (relations.includes("last") && reads("link")),
  };
}

/** Without the parameters that this operation has no use for. A report has no pages, and an order of its own. */
export function fitList({ output, writes, flow, finds }: Operation, all: ListSettings): ListSettings {
  const list = output === "page" && finds === undefined ? all : { ...all, trashed: undefined };
  if (output === "stream" || writes || flow === true)
    return { ...list, search: undefined, or: undefined, fields: undefined, export: undefined };
  if (output !== "report") return list;
  const sort = { default: list.sort.default, direction: { ...list.sort.direction, name: undefined } };
  return { ...list, by: [], limit: { ...list.limit, name: undefined }, sort, fields: undefined };
}

/** Reports two uses of one parameter. */
export function checkListNames(context: Context, route: Route, at: Path): void {
  const { list, expand, request, operation } = route;
  const optional = optionalNames(list);
  // With a parameter that a release had, a field's clash is only warned of.
  const flagged = [...facetsOf(resourceOf(context.resources, operation)).values()]
    .filter(({ filter }) => filter === true && list.fieldFilters !== undefined && !list.fieldFilters.within)
    .map((field) => queryName(request, field))
    .filter((known) => optional.includes(known));
  const names = [...ownNames(list), expand, ...flagged, ...list.filters.keys()].filter(
    (known) => known !== undefined,
  );
  const twice = names.find((known, index) => names.indexOf(known) !== index);
  if (twice !== undefined)
    context.reporter.report(at, "duplicate", `This list has two parameters named "${twice}".`, {
      hint: optional.includes(twice) ? "Rename one under endpoints.list." : undefined,
      onKey: true,
    });
}
