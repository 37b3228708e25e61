// What each parameter of a route is for.
import { z } from "zod";
import { ACCOUNT } from "../../core/model/accounts.js";
import { namesTenant, PATH_PARAMETER, type Parameter } from "../../core/model/endpoints.js";
import type { Path } from "../../core/model/json.js";
import { resourceOf, type Operation, type Resource } from "../../core/model/resource.js";
import { STRING, type Field } from "../../core/model/value.js";
import { isNested } from "../../core/values/types/table.js";
import { findField, type Context } from "../language/context.js";
import { pluralise } from "./conventional.js";
import { findError } from "../errors/errors.js";
import { mergeEntries, ROUTE_LEVEL, type Layers } from "./layers.js";
import { inputsOf } from "./requests.js";
import { compileTemplate, isExpression, type Site } from "../language/templates.js";
import { description, keys, named } from "../language/words.js";

const parameterSchema = keys({
  field: z.string().optional().describe("The field that it names a record by; dots lead through refs."),
  input: z.string().optional().describe("The field or input of the operation that it supplies."),
  equals: z.string().optional().describe("Text or an expression that it must equal."),
  else: z.string().optional().describe("The error if it does not. Default not_found."),
  any: z.literal(true).optional().describe("Any value will do."),
  in: z.enum(["path", "query", "body"]).optional().describe("Where it is. Default path."),
  description,
});

export const parametersSchema = named(z.union([z.string(), parameterSchema]));

type ParameterSpec = z.output<typeof parameterSchema>;
export type ParametersSpec = z.output<typeof parametersSchema>;

/** Kept for the part that serves versions by path. */
const VERSION = "version";
/** With accounts, it chooses the tenant. */
const TENANT = "tenant";
const DEEPEST_PARENT = 5;

/** The field at the end of a path through refs. Reports a path that leads to no single value. */
export function followFields(
  context: Context,
  resource: Resource,
  [name = "", ...rest]: readonly string[],
  at: Path,
  onKey = false,
): Field | undefined {
  const field = findField(context, resource, name, at, onKey);
  if (field === undefined) return undefined;
  if (rest.length > 0 && field.type.kind === "ref") {
    const parent = context.resources.get(field.type.to);
    return parent && followFields(context, parent, rest, at, onKey);
  }
  if (rest.length === 0 && !isNested(field.type)) return field;
  const problem = rest.length > 0 ? "is not a ref" : "is not a single value";
  return context.reporter.report(at, "unsuitable", `${resource.name}.${name} ${problem}.`, { onKey });
}

function flatten(...words: string[]): string {
  return words.join("").replace(/[\W_]/g, "").toLowerCase();
}

/** The field of `resource` that a name such as `order`, `order_id` or `orderNumber` means. */
function fieldMeant(resource: Resource, noun: string, name: string): string | undefined {
  const wanted = flatten(name);
  if (wanted === flatten(noun) || wanted === flatten(noun, "id")) return resource.id.field;
  return [...resource.fields.keys()].find((field) => wanted === flatten(noun, field));
}

/** The field that a parameter is named after, nearest parents first. Nothing where two are as near. */
function guessField(
  context: Context,
  operation: Operation,
  name: string,
  before: string,
): string[] | undefined {
  const resource = resourceOf(context.resources, operation);
  const own = [...resource.fields.values()].find((field) => flatten(field.name) === flatten(name));
  const hasOwnId = operation.target === "one" || (operation.takes === "fields" && own?.readOnly !== true);
  if (own !== undefined && (own.role !== "id" || hasOwnId)) return [own.name];
  const meant = operation.target === "one" ? fieldMeant(resource, resource.name, name) : undefined;
  if (meant !== undefined) return [meant];
  let level: [Resource, string[]][] = [[resource, []]];
  const seen = new Set<string>();
  for (let depth = 0; depth < DEEPEST_PARENT; depth++) {
    level = level.flatMap(([child, path]) =>
      [...child.fields.values()].flatMap(({ name: ref, type }): [Resource, string[]][] => {
        const parent = type.kind === "ref" && !seen.has(type.to) ? context.resources.get(type.to) : undefined;
        return parent === undefined ? [] : [[parent, [...path, ref]]];
      }),
    );
    const found = level.flatMap(([parent, path]) => {
      seen.add(parent.name);
      const field =
        fieldMeant(parent, path.at(-1) ?? "", name) ??
        fieldMeant(parent, parent.name, name) ??
        // As in /authors/{id}/books.
        (flatten(before) === flatten(pluralise(parent.name)) && parent.fields.has(name) ? name : undefined);
      return field === undefined ? [] : [[...path, field]];
    });
    if (found.length > 0) return found.length === 1 ? found[0] : undefined;
  }
  return undefined;
}

function compileUse(
  context: Context,
  operation: Operation | undefined,
  spec: ParameterSpec,
  at: Path,
  site: Site,
): Omit<Parameter, "name" | "in"> {
  const { reporter } = context;
  const place = (key: string): Path => (reporter.textOf(at) === undefined ? [...at, key] : at);
  const uses = [spec.field ?? spec.input ?? spec.equals, spec.any].filter((use) => use !== undefined);
  if (uses.length !== 1 || (spec.field !== undefined && spec.input !== undefined))
    reporter.report(at, "missing_key", 'A parameter needs one of "field", "input", "equals" and "any".', {
      onKey: true,
    });
  if (spec.else !== undefined && spec.equals === undefined)
    reporter.report([...at, "else"], "misplaced_key", '"else" goes with "equals".', { onKey: true });
  const equals =
    spec.equals === undefined
      ? undefined
      : {
          value: compileTemplate(context, spec.equals, place("equals"), site, STRING),
          else: findError(context, spec.else ?? "not_found", [...at, "else"]) ?? "not_found",
        };
  // An operation of the directory is in no tenant, though its path may name one.
  const isMoot = operation?.realm !== undefined && namesTenant({ equals });
  const common = { type: STRING, description: spec.description, equals: isMoot ? undefined : equals };
  if (operation === undefined) return common;
  const resource = resourceOf(context.resources, operation);
  if (spec.input !== undefined) {
    const input = findInput(context, operation, spec.input, [...at, "input"]);
    return { ...common, type: input?.type ?? STRING, input: input?.name };
  }
  const path = spec.field?.split(".");
  const field = path && followFields(context, resource, path, place("field"));
  return field === undefined ? common : { ...common, type: field.type, field: path };
}

/** A field or input that a route can supply in a request's place. */
export function findInput(
  context: Context,
  operation: Operation,
  name: string,
  at: Path,
  onKey = false,
): Field | undefined {
  const inputs = inputsOf(resourceOf(context.resources, operation), operation);
  const input = inputs.get(name);
  if (input === undefined)
    return context.reporter.reportUnknown(at, `input of ${operation.id} named`, name, inputs.keys(), onKey);
  if (input.readOnly !== true) return input;
  const hint = `Write it in the "set" of an operation${operation.takes === "fields" ? ', or in "where"' : ""}.`;
  return context.reporter.report(at, "unsuitable", `"${name}" is read-only.`, { hint, onKey });
}

/** Gives nothing if a parameter has no known use, which it reports. */
export function compileParameters(
  context: Context,
  operation: Operation | undefined,
  path: string,
  layers: Layers<ParametersSpec>,
  at: Path,
  site: Site,
): Parameter[] | undefined {
  const { reporter } = context;
  const declared = mergeEntries(layers);
  const inPath = [...path.matchAll(PATH_PARAMETER)].map(({ 1: name = "", index }) => ({
    name,
    before: path.slice(0, index).split("/").at(-2) ?? "",
  }));
  const parameters: Parameter[] = [];
  const add = (name: string, written: string | ParameterSpec, where: Path): void => {
    const spec =
      typeof written !== "string"
        ? written
        : isExpression(written)
          ? { equals: written }
          : { field: written };
    parameters.push({ name, in: spec.in ?? "path", ...compileUse(context, operation, spec, where, site) });
  };
  const refuse = (message: string, hint?: string): undefined =>
    reporter.report(at, "invalid_route", message, { hint, onKey: true });
  for (const { name, before } of inPath) {
    if (parameters.some((other) => other.name === name)) return refuse(`{${name}} is in this path twice.`);
    const [spec, where = at] = declared.get(name) ?? [];
    if (typeof spec === "object" && (spec.in ?? "path") !== "path")
      return refuse(`{${name}} is in the path, so it cannot be in the ${spec.in}.`);
    if (spec !== undefined) add(name, spec, where);
    else if (name === TENANT && context.resources.has(ACCOUNT)) add(name, "=caller.tenant", at);
    else if (operation === undefined || name === VERSION) add(name, { any: true }, at);
    else if (operation.input.has(name)) add(name, { input: name }, at);
    else {
      const field = guessField(context, operation, name, before);
      const { id } = resourceOf(context.resources, operation);
      const hint = `Name its field under "params", as in params: { ${name}: ${operation.target === "one" ? id.field : "FIELD"} }.`;
      if (field === undefined)
        return refuse(`It is not clear what the path parameter {${name}} means to ${operation.id}.`, hint);
      add(name, field.join("."), at);
    }
  }
  for (const [name, [spec, where, level]] of declared) {
    if (inPath.some((other) => other.name === name)) continue;
    const elsewhere = typeof spec === "object" && (spec.in ?? "path") !== "path";
    if (elsewhere && level === ROUTE_LEVEL && operation !== undefined) add(name, spec, where);
    else if (elsewhere)
      reporter.report(
        [...where, "in"],
        "misplaced_key",
        "Only a route with an operation can take a key outside its path.",
      );
    else if (level === ROUTE_LEVEL)
      reporter.report(where, "conflict", `The path has no {${name}}.`, {
        hint: 'For a key elsewhere, add "in: query" or "in: body".',
        onKey: true,
      });
  }
  return parameters;
}
