import { z } from "zod";
import { isAssignable } from "../../core/expression/check.js";
import { ownerOf } from "../../core/model/facets.js";
import { fansOut, needsKey, operandOf, type FieldPath } from "../../core/model/field-paths.js";
import type { Json, Path } from "../../core/model/json.js";
import type { Filter } from "../../core/model/lists.js";
import type { Resource } from "../../core/model/resource.js";
import {
  ANY_JSON,
  BOOLEAN,
  type Field,
  type Template,
  type TimeFormat,
  type Value,
  type ValueType,
} from "../../core/model/value.js";
import { itemOf } from "../../core/model/walk.js";
import { describeType, readText } from "../../core/values/read.js";
import { isNested, isSearchable, operatorsOf } from "../../core/values/types/table.js";
import type { Context } from "../language/context.js";
import { noteRead } from "../resources/indexes.js";
import { findPath } from "../resources/paths.js";
import { mergeEntries, SERVICE_LEVEL, type Layers } from "./layers.js";
import { ROUTE_SCOPE } from "./replies.js";
import { callerScope } from "../language/scopes.js";
import { compileOrKeep, compileTemplate, nameType } from "../language/templates.js";
import { description, keys, listOf, named, oneOrMore, template } from "../language/words.js";

const word = z.union([z.string(), z.number(), z.boolean()]);

const filterSchema = keys({
  field: oneOrMore(z.string())
    .optional()
    .describe("The field or path to test, or several of which any may match. Default: the filter's name."),
  operator: z
    .enum(["eq", "ne", "gt", "gte", "lt", "lte", "in", "contains", "all", "set"])
    .optional()
    .describe("The test. Without it, requests choose one, as in name[gte]."),
  required: z.boolean().optional().describe("Whether requests must send it."),
  default: z
    .union([z.string(), z.number(), z.boolean(), z.array(word).min(1)])
    .optional()
    .describe("What a request that leaves it out is taken to have sent: values or expressions."),
  all: word.optional().describe("The value that turns the filter off."),
  separator: z.string().min(1).optional().describe("Splits one value into several."),
  values: named(template)
    .optional()
    .describe("The words that it takes, each with the value or values that it matches."),
  description,
});

export const filtersSchema = named(z.union([z.string(), z.literal(false), filterSchema]));

type FilterSpec = z.output<typeof filterSchema>;
export type FiltersSpec = z.output<typeof filtersSchema>;

function findCompared(
  context: Context,
  resource: Resource,
  written: string,
  at: Path,
): FieldPath | undefined {
  const path = findPath(context, resource, written, at, "A filter");
  if (path === undefined) return undefined;
  const { hops, field } = path;
  const { type } = field;
  if (isNested(type) && !isSearchable(type) && !(type.kind === "map" && field.filter === true))
    return context.reporter.report(
      at,
      "unsuitable",
      "A filter needs a single value, or an array of strings, integers or refs.",
    );
  if (hops.length > 0) noteRead(context, path.resource.name, [field.name]);
  return path;
}

/** An expression may give a value of the filter's type, text as a request would send it, or a list of either. */
function compileComputed(context: Context, text: string, at: Path, type: ValueType): Template {
  const compiled = compileTemplate(context, text, at, { scope: { ...callerScope(context), ...ROUTE_SCOPE } });
  const whole = compiled.kind === "expression" ? compiled.expression.type : ANY_JSON;
  const gives = itemOf(whole);
  if (gives.kind !== "string" && !isAssignable(gives, type))
    context.reporter.report(
      at,
      "wrong_type",
      `This gives ${nameType(whole)}, but ${nameType(type)} is needed.`,
    );
  return compiled;
}

function compileDefault(
  context: Context,
  filter: Filter,
  written: NonNullable<FilterSpec["default"]>,
  field: Field,
  time: TimeFormat,
  at: Path,
): Template[] {
  const { reporter } = context;
  const items = itemOf(field.type);
  const type = filter.operator === "set" ? BOOLEAN : items;
  const choices = filter.values ? [...filter.values.keys()] : type.kind === "string" ? type.enum : undefined;
  const entries = listOf(written, at);
  if (entries.length > 1 && !["eq", "in", "all"].includes(filter.operator ?? "eq")) {
    const message = `"${filter.operator}" takes one value, so a request that leaves this filter out is refused.`;
    reporter.report(at, "conflict", message, { warning: true });
  }
  return entries.map(([value, where]): Template => {
    const text = String(value);
    // One of the filter's own words is data, whatever it starts with.
    if (text === filter.all || choices?.includes(text) === true) {
      reporter.markEvaluated(where);
      return { kind: "literal", value: text };
    }
    const compiled: Template = text.startsWith("=")
      ? compileOrKeep(context, text, () => compileComputed(context, text, where, type))
      : { kind: "literal", value: text };
    if (compiled.kind !== "literal") return compiled;
    const sent = compiled.value as string;
    if (!(choices?.includes(sent) ?? readText(type, sent, time) !== undefined)) {
      const wanted = choices === undefined ? describeType(type, time) : `one of: ${choices.join(", ")}`;
      reporter.report(where, "wrong_type", `This must be ${wanted}.`);
    }
    return compiled;
  });
}

function compileValues(
  context: Context,
  values: Record<string, Json>,
  field: Field,
  at: Path,
): Filter["values"] {
  const type = itemOf(field.type);
  const toValue = ([value = null, where]: [Json | undefined, Path]): Value => {
    const compiled = compileTemplate(context, value, where, { scope: {} }, type);
    return compiled.kind === "literal"
      ? compiled.value
      : (context.reporter.report(where, "invalid_value", "This must be a value.") ?? null);
  };
  return new Map(
    Object.entries(values).map(([name, value]) => [name, listOf(value, [...at, name]).map(toValue)]),
  );
}

function compileFilter(
  context: Context,
  resource: Resource,
  [name, spec]: [string, FilterSpec],
  time: TimeFormat,
  at: Path,
): Filter | undefined {
  const { reporter } = context;
  const written = listOf(spec.field ?? name, [...at, "field"]);
  const paths = written.map(([field, where]) => findCompared(context, resource, field, where));
  if (paths[0] === undefined || !paths.every((path) => path !== undefined)) return undefined;
  const first = operandOf(paths[0]);
  if (spec.values !== undefined && paths.length > 1)
    return reporter.report([...at, "field"], "misplaced_key", "A filter with values tests one field.");
  const isFixed = [spec.operator, spec.values, spec.default, spec.required].some((key) => key !== undefined);
  if (paths.some(needsKey) && (isFixed || paths.length > 1))
    return reporter.report(
      [...at, "field"],
      "unsuitable",
      "Only a plain filter can leave a map's key to requests.",
      {
        hint: `Name the key, as in ${written[0]?.[0]}.KEY.`,
      },
    );
  // Such a filter names a record, and must not let requests spell out its key.
  const names = paths.some((path) => path.hops.length === 1 && !fansOut(path) && path.field.unique === true);
  const operator = spec.operator ?? (spec.values === undefined && !names ? undefined : "eq");
  for (const path of paths) {
    const fitting = spec.values === undefined ? operatorsOf(path) : ["eq", "in"];
    if (operator !== undefined && !fitting.includes(operator))
      reporter.report(
        [...at, "operator"],
        "invalid_value",
        `This filter takes these operators: ${fitting.join(", ")}.`,
      );
  }
  if (spec.required === true && spec.default !== undefined)
    reporter.report([...at, "required"], "conflict", "A filter with a default cannot be required.");
  const filter: Filter = {
    name,
    description: spec.description,
    fields: written.map(([field]) => field),
    operator,
    required: spec.required ?? false,
    all: spec.all === undefined ? undefined : String(spec.all),
    separator: spec.separator,
    values: spec.values && compileValues(context, spec.values, first, [...at, "values"]),
  };
  if (spec.default === undefined) return filter;
  return {
    ...filter,
    default: compileDefault(context, filter, spec.default, first, first.time ?? time, [...at, "default"]),
  };
}

export function compileFilters(
  context: Context,
  resource: Resource,
  layers: Layers<FiltersSpec>,
  time: TimeFormat,
): Map<string, Filter> {
  const filters = new Map<string, Filter>();
  for (const [name, [written, at, level]] of mergeEntries(layers)) {
    if (written === false) continue;
    const spec = typeof written === "string" ? { field: written } : written;
    const fits = ({ fields, computed }: Resource): boolean =>
      [spec.field ?? name]
        .flat()
        .every(
          (path) =>
            fields.has(ownerOf(path)) || (path.includes(".") && !!computed.get(ownerOf(path))?.children),
        );
    // The service's filters are for the lists that have their fields.
    if (level === SERVICE_LEVEL && !fits(resource) && [...context.resources.values()].some(fits)) continue;
    const filter = compileFilter(context, resource, [name, spec], time, at);
    if (filter !== undefined) filters.set(name, filter);
  }
  return filters;
}
