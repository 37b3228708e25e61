// What a spec says of indexes: those that it declares, and the fields that its conditions on rows read.
import { z } from "zod";
import { traceReading } from "../../core/expression/dependencies.js";
import type { Auth } from "../../core/model/auth.js";
import { facetsOf } from "../../core/model/facets.js";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { listingOf, listReports, viewingOf } from "../../core/model/operations.js";
import { readsRecord, refTo, WIDEST_INDEX, type Resource } from "../../core/model/resource.js";
import { isSecret, type Expression } from "../../core/model/value.js";
import { isNested, isSearchable } from "../../core/values/types/table.js";
import { findField, type Context } from "../language/context.js";
import { compileCondition, type Site } from "../language/templates.js";
import { checkFilterable } from "./invariants.js";

/** Each one costs every write. */
const MOST_INDEXES = 16;

export const indexesSchema = z
  .array(z.array(z.string()).min(1).meta({ maxItems: WIDEST_INDEX }))
  .meta({ maxItems: MOST_INDEXES });

function checkField(context: Context, resource: Resource, name: string, at: Path): void {
  const refuse = (reason: string, hint?: string): void =>
    context.reporter.report(at, "unsuitable", `"${name}" ${reason}, so an index cannot hold it.`, { hint });
  if (resource.computed.has(name)) return refuse("is not stored");
  if (name.startsWith("-") && !resource.fields.has(name) && resource.fields.has(name.slice(1)))
    return refuse("is no field", `Write "${name.slice(1)}". An index serves both directions.`);
  const field = facetsOf(resource).get(name) ?? findField(context, resource, name, at);
  if (field === undefined) return;
  if (isSecret(field)) refuse("is secret");
  else if (isNested(field.type))
    refuse("is stored as JSON", isSearchable(field.type) ? '"filter: true" indexes its items.' : undefined);
}

function checkIndexes(context: Context, resource: Resource, indexes: readonly (readonly string[])[]): void {
  const { reporter } = context;
  for (const [place, fields] of indexes.entries()) {
    const at = ["resources", resource.name, "indexes", place];
    if (place === MOST_INDEXES)
      reporter.report(at, "too_large", `A resource may declare at most ${MOST_INDEXES} indexes.`);
    if (fields.length > WIDEST_INDEX)
      reporter.report(at, "too_large", `An index may have at most ${WIDEST_INDEX} fields.`);
    for (const [index, name] of fields.entries()) {
      if (fields.indexOf(name) === index) checkField(context, resource, name, [...at, index]);
      else reporter.report([...at, index], "duplicate", `"${name}" is in this index already.`);
    }
    if (indexes.findIndex((other) => other.join() === fields.join()) < place)
      reporter.report(at, "duplicate", "This index is declared already.");
  }
}

/** Has these fields indexed, as lists look records up by them. */
export function noteRead({ resources }: Context, resource: string, fields: readonly string[]): void {
  for (const field of fields) (mustGet(resources, resource).ruled ??= new Set()).add(field);
}

/** The same for all that these conditions on `self` read. */
function noteRuled(context: Context, resource: Resource, rules: readonly Expression[]): void {
  if (rules.length === 0 || context.reporter.failed) return;
  for (const read of traceReading(context.resources, resource.name, rules).dependencies)
    noteRead(context, read.resource, read.fields);
}

/** A condition on `self` that the store can run, and has indexes for. */
export function compileRowCondition(
  context: Context,
  resource: Resource,
  text: string,
  at: Path,
  site: Site,
): Expression | undefined {
  const scope = { ...site.scope, self: refTo(resource) };
  const { expression } = compileCondition(context, text, at, { ...site, scope });
  if (!readsRecord(expression)) return expression;
  checkFilterable(context, expression, resource, at);
  noteRuled(context, resource, [expression]);
  return expression;
}

export function compileIndexes(
  context: Context,
  specs: Readonly<Record<string, { readonly indexes?: z.output<typeof indexesSchema> }>>,
  auth: Auth,
): void {
  for (const resource of context.resources.values()) {
    const indexes = specs[resource.name]?.indexes ?? [];
    checkIndexes(context, resource, indexes);
    if (indexes.length > 0) resource.indexes = indexes;
    const readers = [viewingOf(resource), listingOf(resource), ...listReports(resource)];
    noteRuled(context, resource, readers.map(({ id }) => auth.allow.get(id)).filter(readsRecord));
  }
}
