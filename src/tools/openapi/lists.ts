// The query parameters of a list.
import { toLine } from "../../core/expression/syntax.js";
import { prose, type Schema } from "../../core/model/schema.js";
import { itemOf } from "../../core/model/walk.js";
import { loosen, operatorsOf } from "../../core/values/types/table.js";
import { filtersOf, listSearched, offeredFields, pathsOf } from "../../core/wire/filters.js";
import type { Route } from "../../core/model/endpoints.js";
import { needsKey, operandOf } from "../../core/model/field-paths.js";
import { MOST_ALTERNATIVES, type Filter, type Operator } from "../../core/model/lists.js";
import { mustGet } from "../../core/model/model.js";
import { refTo } from "../../core/model/resource.js";
import { expressionsOf, type Field, type Template } from "../../core/model/value.js";
import { isNumericTime } from "../../core/values/time.js";
import { lensOf } from "../../core/versions/lens.js";
import type { Context } from "./context.js";
import { constant, distinct, TEXT, toObject, union } from "./schema.js";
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

/** One whose parts are sent in brackets. */
function nested(name: string | undefined, schema: Schema, description: string): Parameter[] {
  return inQuery(name, schema, description).map((one) => ({ ...one, style: "deepObject", explode: true }));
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
  const { name, values, all, operator: fixed } = filter;
  const paths = pathsOf(model, route, filter);
  const [first] = paths;
  if (first === undefined) return [];
  const { type } = first.field;
  const operand =
    values === undefined
      ? describeOperand(context, first.resource.name, operandOf(first))
      : constant(...values.keys());
  const lens = lensOf(model, version, route.operation.resource);
  const subject = filter.fields.map((path) => `\`${lens.nameOf(path) ?? path}\``).join(" or ");
  const offered = operatorsOf(first).filter((one) => paths.every((path) => operatorsOf(path).includes(one)));
  const schemaFor = (operator: Operator): Schema => {
    const searches = operator === "contains" && type.kind === "string";
    const one = operator === "set" && values === undefined ? { type: "boolean" } : searches ? TEXT : operand;
    const schema = operator === (fixed ?? "eq") && all !== undefined ? union(one, constant(all)) : one;
    return operator === "in" || operator === "all" ? { type: "array", items: schema } : schema;
  };
  if (needsKey(first)) {
    const tests = toObject(
      offered.map((operator) => [operator, { schema: schemaFor(operator), optional: true }]),
    );
    const description = filter.description ?? `Records by a key of ${subject}, as in \`${name}[KEY]=VALUE\`.`;
    return nested(name, { type: "object", additionalProperties: union(operand, tests) }, description);
  }
  return (fixed === undefined ? offered : [fixed]).map((operator): Parameter => {
    const bare = operator === (fixed ?? "eq");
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
      schema: schemaFor(operator),
    };
  });
}

/** Parameters as the members of an object. Brackets in a name lead further in, as in `or[0][price][gte]`. */
function gather(parameters: readonly Pick<Parameter, "name" | "schema">[]): Schema {
  const parts = parameters.map(({ name, schema }) => {
    const [, head = name, key, rest = ""] = /^(.[^[]*)\[([^\]]*)\](.*)$/s.exec(name) ?? [];
    return { head, schema, name: key === undefined ? undefined : key + rest };
  });
  return toObject(
    distinct(parts.map(({ head }) => head)).map((head) => {
      const own = parts.filter((part) => part.head === head);
      const inner = own.flatMap(({ name, schema }) => (name === undefined ? [] : { name, schema }));
      const plain = own.filter(({ name }) => name === undefined).map(({ schema }) => schema);
      return [
        head,
        { schema: union(...plain, ...(inner.length === 0 ? [] : [gather(inner)])), optional: true },
      ];
    }),
  );
}

function describeSort({ model, version }: Context, route: Route): Parameter[] {
  const { name, values, direction, relevance } = route.list.sort;
  const { separator, ascending, descending } = direction;
  const keys = [...(values ?? offeredFields(model, { route, version }, "sort")).keys()];
  const words = keys.flatMap((key) => [
    key,
    ...(key.startsWith("-") ? [] : [`-${key}`]),
    ...(separator === undefined ? [] : [ascending, descending].map((word) => key + separator + word)),
  ]);
  if (relevance !== undefined) words.push(relevance);
  return [
    ...(words.length === 0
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

export function describePicks({ list }: Route): Parameter[] {
  const description =
    "What each record shows, by name. Dots lead into objects and expanded records. Default: all.";
  return inQuery(list.fields?.name, { type: "array", items: TEXT }, description);
}

export function describeListing(context: Context, route: Route): Parameter[] {
  const { model, version } = context;
  const { search, or, trashed } = route.list;
  // Those with a fixed operator come first, as one may be named like an operator of another.
  const filters = [...filtersOf(model, { route, version }).values()]
    .toSorted((a, b) => Number(a.operator === undefined) - Number(b.operator === undefined))
    .flatMap((filter) => describeFilter(context, route, filter));
  const lens = lensOf(model, version, route.operation.resource);
  const searched = listSearched(model, { route, version }).map((name) => `\`${lens.nameOf(name)}\``);
  return [
    ...describePaging(context, route),
    ...describeSort(context, route),
    ...inQuery(
      search?.name,
      TEXT,
      `Records in which each of these words starts a word of ${searched.join(" or ")}.`,
    ),
    ...inQuery(trashed?.name, { type: "boolean" }, "The records in the trash, in place of the others."),
    ...filters,
    ...nested(
      or?.name,
      { type: "array", maxItems: MOST_ALTERNATIVES, items: or && gather(filters) },
      `Records that pass all the filters of any one alternative, as in \`${or?.name}[0][FILTER]=VALUE\`.`,
    ),
  ];
}
