import { z } from "zod";
import { isAssignable } from "../../core/expression/check.js";
import type { Json, Path } from "../../core/model/json.js";
import type { Filter } from "../../core/model/lists.js";
import type { Resource } from "../../core/model/resource.js";
import {
  ANY_JSON,
  BOOLEAN,
  isSecret,
  type Field,
  type Template,
  type TimeFormat,
  type Value,
  type ValueType,
} from "../../core/model/value.js";
import { itemOf } from "../../core/model/walk.js";
import { describeType, readText } from "../../core/values/read.js";
import { entryOf, isNested, isSearchable } from "../../core/values/types/table.js";
import { findField, type Context } from "../language/context.js";
import { mergeEntries, SERVICE_LEVEL, type Layers } from "./layers.js";
import { ROUTE_SCOPE } from "./replies.js";
import { callerScope } from "../language/scopes.js";
import { compileOrKeep, compileTemplate, nameType } from "../language/templates.js";
import { description, keys, listOf, named, oneOrMore, template } from "../language/words.js";

const word = z.union([z.string(), z.number(), z.boolean()]);

const filterSchema = keys({
  field: oneOrMore(z.string())
    .optional()
    .describe("The field to test, or several of which any may match. Default: the filter's name."),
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

/** The field that a filter's values are compared with: `name`, or the end of `ref.name`. */
function findCompared(context: Context, resource: Resource, written: string, at: Path): Field | undefined {
  const [name = "", through, more] = written.split(".");
  let field = findField(context, resource, name, at);
  if (field !== undefined && through !== undefined) {
    const parent =
      field.type.kind === "ref" && !isSecret(field) ? context.resources.get(field.type.to) : undefined;
    const key = parent?.fields.get(through);
    if (more !== undefined || key?.unique !== true)
      return context.reporter.report(
        at,
        "unsuitable",
        "A filter can go through one ref, to a unique field of its record.",
      );
    field = key;
  }
  if (field === undefined) return undefined;
  if (isSecret(field))
    return context.reporter.report(at, "exposes_data", `A filter would give the secret "${written}" away.`);
  const { type } = field;
  if (isSearchable(type) || !isNested(type)) return field;
  return context.reporter.report(
    at,
    "unsuitable",
    "A filter needs a single value, or an array of strings, integers or refs.",
  );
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
  const fields = written.map(([field, where]) => findCompared(context, resource, field, where));
  const [first] = fields;
  if (first === undefined || !fields.every((field) => field !== undefined)) return undefined;
  const paths = written.map(([field]) => field.split("."));
  const through = paths.find((path) => path.length > 1)?.[1];
  if ((through !== undefined || spec.values !== undefined) && paths.length > 1)
    return reporter.report(
      [...at, "field"],
      "misplaced_key",
      "A filter through a ref, or one with values, tests one field.",
    );
  const operator = spec.operator ?? (through !== undefined || spec.values !== undefined ? "eq" : undefined);
  for (const { type } of fields) {
    const fitting =
      through !== undefined || spec.values !== undefined ? ["eq", "in"] : entryOf(type).operators;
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
    fields: paths.map(([field = ""]) => field),
    through,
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
    const fits = ({ fields }: Resource): boolean =>
      [spec.field ?? name].flat().every((field) => fields.has(field.split(".")[0] ?? ""));
    // The service's filters are for the lists that have their fields.
    if (level === SERVICE_LEVEL && !fits(resource) && [...context.resources.values()].some(fits)) continue;
    const filter = compileFilter(context, resource, [name, spec], time, at);
    if (filter !== undefined) filters.set(name, filter);
  }
  return filters;
}
