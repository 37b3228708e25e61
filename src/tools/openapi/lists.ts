// The query parameters of a list.
import { toLine } from "../../core/expression/syntax.js";
import { prose, type Schema } from "../../core/model/schema.js";
import { itemOf } from "../../core/model/walk.js";
import { entryOf, loosen } from "../../core/values/types/table.js";
import { filtersOf, offeredFields } from "../../core/wire/filters.js";
import type { Route } from "../../core/model/endpoints.js";
import type { Filter, Operator } from "../../core/model/lists.js";
import { mustGet } from "../../core/model/model.js";
import { refTo } from "../../core/model/resource.js";
import { expressionsOf, type Field, type Template } from "../../core/model/value.js";
import { isNumericTime } from "../../core/values/time.js";
import { lensOf } from "../../core/versions/lens.js";
import type { Context } from "./context.js";
import { constant, distinct, TEXT, union } from "./schema.js";
import { shownType } from "./types.js";

export type Parameter = {
  readonly name: string;
  readonly in: "path" | "query" | "header";
  readonly description?: string;
  readonly required?: boolean;
  readonly schema: Schema;
  readonly style?: string;
  readonly explode?: boolean;
};

const MEANINGS: Readonly<Record<Operator, string>> = {
  eq: "is this",
  ne: "is not this, or is unset",
  gt: "is above this",
  gte: "is this or above",
  lt: "is below this",
  lte: "is this or below",
  in: "is one of these",
  all: "holds all of these",
  contains: "contains this",
  set: "has a value, or has none",
};

/** A query parameter, or none where the spec has turned it off. */
export function inQuery(name: string | undefined, schema: Schema, description: string): Parameter[] {
  return name === undefined ? [] : [{ name, in: "query", description, schema }];
}

function describeOperand({ model, version }: Context, resource: string, field: Field): Schema {
  const whole = lensOf(model, version, resource).typeOf(field.name) ?? field.type;
  const type = itemOf(whole);
  const time = field.time ?? model.endpoints.time.input;
  const listed = type.kind === "string" && type.enum !== undefined;
  const schema = shownType(listed ? type : loosen(type), { time, unset: "omit" });
  const takesDays = type.kind === "timestamp" && !isNumericTime(time);
  return takesDays ? union(schema, { type: "string", format: "date" }) : schema;
}

function describeDefault(template: Template): string {
  if (template.kind === "literal") return `\`${template.value as string}\``;
  return `the value of \`${expressionsOf(template).map(toLine)[0]}\``;
}

function describeFilter(context: Context, route: Route, filter: Filter): Parameter[] {
  const { model, version } = context;
  const { name, through, values, all, operator: fixed } = filter;
  const { resource } = route.operation;
  const fields = filter.fields.map((field) => mustGet(mustGet(model.resources, resource).fields, field));
  const [first] = fields;
  if (first === undefined) return [];
  const { type } = first;
  const operand =
    values !== undefined
      ? constant(...values.keys())
      : through !== undefined && type.kind === "ref"
        ? describeOperand(context, type.to, mustGet(mustGet(model.resources, type.to).fields, through))
        : describeOperand(context, resource, first);
  const subject = fields
    .map((field) => [lensOf(model, version, resource).nameOf(field.name) ?? field.name, through ?? []].flat())
    .map((path) => `\`${path.join(".")}\``)
    .join(" or ");
  const offered = entryOf(type).operators.filter((one) =>
    fields.every((field) => entryOf(field.type).operators.includes(one)),
  );
  return (fixed === undefined ? offered : [fixed]).map((operator): Parameter => {
    const bare = operator === (fixed ?? "eq");
    const searches = operator === "contains" && type.kind === "string";
    const one = operator === "set" && values === undefined ? { type: "boolean" } : searches ? TEXT : operand;
    const schema = bare && all !== undefined ? union(one, constant(all)) : one;
    const meaning = type.kind === "array" && operator === "eq" ? "holds this" : MEANINGS[operator];
    return {
      name: bare ? name : `${name}[${operator}]`,
      in: "query",
      description: prose(
        (bare && filter.description) || `Records whose ${subject} ${meaning}.`,
        bare && all !== undefined && `\`${all}\` matches all.`,
        bare && filter.default !== undefined && `Default: ${filter.default.map(describeDefault).join(", ")}.`,
      ),
      required: (bare && filter.required) || undefined,
      schema: operator === "in" || operator === "all" ? { type: "array", items: schema } : schema,
    };
  });
}

function describeSort({ model, version }: Context, route: Route): Parameter[] {
  const { name, values, direction } = route.list.sort;
  const { separator, ascending, descending } = direction;
  const keys = [...(values ?? offeredFields(model, { route, version }, "sort")).keys()];
  const words = keys.flatMap((key) => [
    key,
    ...(key.startsWith("-") ? [] : [`-${key}`]),
    ...(separator === undefined ? [] : [ascending, descending].map((word) => key + separator + word)),
  ]);
  return [
    ...(keys.length === 0
      ? []
      : inQuery(
          name,
          { type: "string", enum: distinct(words) },
          "The order. A leading `-` puts the highest first.",
        )),
    ...inQuery(direction.name, constant(ascending, descending), "The direction of the order."),
  ];
}

function describePaging({ model }: Context, { list, operation }: Route): Parameter[] {
  const { limit, cursor, id, offset, page } = list;
  const item = { type: refTo(mustGet(model.resources, operation.resource)).id };
  const ways = {
    cursor: [
      ...inQuery(cursor.name, TEXT, "A cursor from an earlier page."),
      ...inQuery(
        cursor.before === cursor.name ? undefined : cursor.before,
        TEXT,
        "A cursor that leads backwards.",
      ),
    ],
    id: [
      ...inQuery(id.after, item, "The page follows the record with this id."),
      ...inQuery(id.before, item, "The page ends before the record with this id."),
    ],
    offset: inQuery(offset.name, { type: "integer", minimum: 0 }, "How many records to skip."),
    page: inQuery(page.name, { type: "integer", minimum: page.first }, "The number of the page."),
  };
  const maximum = limit.above === "refuse" ? limit.max : undefined;
  const size = { type: "integer", minimum: 1, maximum, default: limit.default };
  return [
    ...inQuery(limit.name, size, `The size of a page, up to ${limit.max}.`),
    ...list.by.flatMap((way) => ways[way]),
  ];
}

export function describeListing(context: Context, route: Route): Parameter[] {
  const filters = [...filtersOf(context.model, { route, version: context.version }).values()];
  return [
    ...describePaging(context, route),
    ...describeSort(context, route),
    // Those with a fixed operator come first, as one may be named like an operator of another.
    ...filters
      .toSorted((a, b) => Number(a.operator === undefined) - Number(b.operator === undefined))
      .flatMap((filter) => describeFilter(context, route, filter)),
  ];
}
