// From a route's parameters and `where` to the records that it means.
import type { Match, Parameter, Selector } from "../../core/model/endpoints.js";
import type { JsonObject, Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { resourceOf, soleIdOf, type Operation, type Resource } from "../../core/model/resource.js";
import { isSecret } from "../../core/model/value.js";
import type { Context } from "../language/context.js";
import { compileRowCondition } from "../resources/indexes.js";
import { followFields } from "./parameters.js";
import { compileTemplate, type Site } from "../language/templates.js";

type Binding = readonly [path: readonly string[], match: Match];

function describeKeys(resource: Resource): string {
  return resource.keys.map((key) => key.join(" with ")).join("; ");
}

function gather(context: Context, resource: Resource, bindings: readonly Binding[], at: Path): Selector {
  const matches = new Map<string, Match>();
  for (const name of new Set(bindings.map(([[first = ""]]) => first))) {
    const own = bindings.filter(([[first]]) => first === name);
    const { type } = mustGet(resource.fields, name);
    const parent = type.kind === "ref" ? context.resources.get(type.to) : undefined;
    if (parent !== undefined) {
      const beyond = own.map(([path, match]): Binding => [
        path.length > 1 ? path.slice(1) : [parent.id.field],
        match,
      ]);
      matches.set(name, { kind: "parent", parent: gather(context, parent, beyond, at) });
      continue;
    }
    if (own.length > 1)
      context.reporter.report(at, "duplicate", `This route gives ${resource.name}.${name} twice.`, {
        onKey: true,
      });
    for (const [, match] of own) matches.set(name, match);
  }
  const sole = soleIdOf(resource);
  if (sole !== undefined && !matches.has(resource.id.field))
    matches.set(resource.id.field, { kind: "value", value: { kind: "literal", value: sole } });
  const isExact = (field: string): boolean => {
    const match = matches.get(field);
    return match !== undefined && (match.kind !== "parent" || match.parent.unique);
  };
  return { resource: resource.name, matches, unique: resource.keys.some((key) => key.every(isExact)) };
}

export interface SelectorSpec {
  readonly where?: JsonObject | string;
  readonly first?: boolean;
}

function findProblem(
  context: Context,
  operation: Operation,
  selector: Selector,
  first: boolean,
): [string, string] | [] {
  const resource = resourceOf(context.resources, selector);
  if (operation.target === "one" && selector.unique) return [];
  if (operation.target === "one" && !first) {
    return [
      `${operation.id} needs one ${resource.name}, and this route does not say which.`,
      `Give a key in the path, in "params" or in "where": ${describeKeys(resource)}.`,
    ];
  }
  // With no record to pick, the matches fill fields of the new one.
  const fills = operation.target === "none";
  for (const [name, match] of selector.matches) {
    const field = mustGet(resource.fields, name);
    if (fills && match.kind === "parent" && !match.parent.unique) {
      const parent = mustGet(context.resources, match.parent.resource);
      return [
        `This route does not say which ${parent.name} it is under.`,
        `Give a key of ${parent.name}: ${describeKeys(parent)}.`,
      ];
    }
    if (fills && field.role !== "data" && field.readOnly === true)
      return [`A route cannot choose the ${name} of a new ${resource.name}.`, "The runtime keeps it."];
    if (!fills && match.kind === "parameter" && isSecret(field))
      return [
        `"${name}" is secret, so records cannot be picked by it.`,
        "A unique secret can name one record.",
      ];
  }
  return [];
}

export function compileSelector(
  context: Context,
  operation: Operation,
  parameters: readonly Parameter[],
  { where = {}, first = false }: SelectorSpec,
  at: Path,
  site: Site,
): Selector {
  const resource = resourceOf(context.resources, operation);
  const bindings = parameters.flatMap(({ name, field }): Binding[] =>
    field === undefined ? [] : [[field, { kind: "parameter", name }]],
  );
  for (const [name, value = null] of typeof where === "string" ? [] : Object.entries(where)) {
    const [path, place] = [name.split("."), [...at, "where", name]];
    const field = followFields(context, resource, path, place, true);
    if (value === null)
      context.reporter.report(place, "invalid_value", "This needs a value or an expression.");
    if (field !== undefined)
      bindings.push([
        path,
        { kind: "value", value: compileTemplate(context, value, place, site, field.type) },
      ]);
  }
  const selector = gather(context, resource, bindings, at);
  const [message, hint] = findProblem(context, operation, selector, first);
  if (message !== undefined) context.reporter.report(at, "invalid_route", message, { hint, onKey: true });
  if (first && operation.target !== "one")
    context.reporter.report(
      [...at, "first"],
      "misplaced_key",
      `"first" does not apply to ${operation.kind}.`,
      {
        onKey: true,
      },
    );
  if (typeof where !== "string") return selector;
  if (operation.target !== "none" && operation.flow !== true && resource.holds !== "events")
    return { ...selector, condition: compileRowCondition(context, resource, where, [...at, "where"], site) };
  context.reporter.report(
    [...at, "where"],
    "misplaced_key",
    `${operation.id} takes no condition in "where".`,
    {
      hint: "A condition picks among stored records. Give values by field, or use a rule.",
    },
  );
  return selector;
}
