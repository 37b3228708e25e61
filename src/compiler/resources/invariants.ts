import { z } from "zod";
import { traceReading } from "../../core/expression/dependencies.js";
import { findFilterProblem } from "../../core/expression/filter.js";
import type { Path } from "../../core/model/json.js";
import { refTo, type Dependency, type Invariant, type Resource } from "../../core/model/resource.js";
import { isSecret, type Expression, type Field } from "../../core/model/value.js";
import { entryOf, isNested, kindsThat } from "../../core/values/types/table.js";
import { findField, type Context, type DraftResource } from "../language/context.js";
import { compileObjection, objectionKeys } from "../language/objections.js";
import { compileCondition } from "../language/templates.js";
import { description, expression, identifier, keys, listOf, named, oneOrMore } from "../language/words.js";

const invariantSchema = keys({
  description,
  that: expression
    .optional()
    .describe("Must be true of every record. It may read through refs and children."),
  unique: oneOrMore(z.string())
    .optional()
    .describe("No two records may have the same values in all of these fields."),
  exclusive: keys({
    from: z.string().describe("The field where a range starts."),
    to: z.string().describe("The field where it ends, which is not part of it."),
    per: oneOrMore(z.string())
      .optional()
      .describe("Only records with the same values in these fields can clash."),
  })
    .optional()
    .describe("No two records' ranges may overlap."),
  when: expression.optional().describe("Only records for which this is true are held to it."),
  else: z.string().optional().describe("The error to answer with."),
  ...objectionKeys,
});

export const invariantsSchema = named(invariantSchema, identifier);

type InvariantSpec = z.output<typeof invariantSchema>;

/** Reports a condition on `self` that the database could not apply. */
export function checkFilterable(context: Context, rule: Expression, resource: Resource, at: Path): void {
  const problem = findFilterProblem(rule, context.resources, resource);
  if (problem !== undefined) context.reporter.reportInExpression(at, rule.source, problem);
}

/** What expressions read that must give the same answer whoever asks, and whenever. */
export function findDependencies(
  context: Context,
  resource: Resource,
  expressions: readonly Expression[],
  at: Path,
  own?: readonly string[],
): readonly Dependency[] {
  const { dependencies, variables } = traceReading(context.resources, resource.name, expressions, own);
  for (const name of variables)
    context.reporter.report(
      at,
      "unsupported_expression",
      `This reads "${name}" through a computed field, but may depend only on records.`,
    );
  return dependencies;
}

function findCompared(context: Context, resource: Resource, [name, at]: [string, Path]): Field[] {
  const field = findField(context, resource, name, at);
  if (field === undefined) return [];
  if (isNested(field.type))
    context.reporter.report(at, "unsuitable", `"${name}" is stored as JSON, so it cannot be compared.`);
  if (isSecret(field) && field.unique !== true)
    context.reporter.report(at, "unsuitable", `"${name}" is secret, so it cannot be compared.`);
  return [field];
}

function compileInvariant(
  context: Context,
  resource: DraftResource,
  name: string,
  spec: InvariantSpec,
  at: Path,
): Invariant | undefined {
  const { reporter } = context;
  const { that, unique, exclusive } = spec;
  if ([that, unique, exclusive].filter((kind) => kind !== undefined).length !== 1)
    return reporter.report(
      at,
      "missing_key",
      'An invariant has exactly one of "that", "unique" and "exclusive".',
      {
        onKey: true,
      },
    );
  const scope = { self: refTo(resource) };
  const when =
    spec.when === undefined ? undefined : compileCondition(context, spec.when, [...at, "when"], { scope });
  const site = { scope, guarded: new Set(when?.guards) };
  const namesOf = (written: string | string[] | undefined, where: Path): string[] =>
    listOf(written, where)
      .flatMap((entry) => findCompared(context, resource, entry))
      .map((field) => field.name);
  const finish = (
    error: string,
    fields: readonly string[],
    ...read: Expression[]
  ): Omit<Invariant, "kind"> => ({
    name,
    description: spec.description,
    when: when?.expression,
    objection: compileObjection(context, [spec.else ?? error, "else"], spec, at, site, [
      ...resource.fields.keys(),
      ...resource.computed.keys(),
    ]),
    dependencies: findDependencies(
      context,
      resource,
      when?.expression ? [when.expression, ...read] : read,
      at,
      fields,
    ),
  });
  if (that !== undefined) {
    const condition = compileCondition(context, that, [...at, "that"], site).expression;
    return condition && { ...finish("validation_failed", [], condition), kind: "condition", that: condition };
  }
  if (when?.expression !== undefined) checkFilterable(context, when.expression, resource, [...at, "when"]);
  if (exclusive === undefined) {
    const fields = namesOf(unique, [...at, "unique"]);
    if (spec.when === undefined) resource.keys.push(fields);
    return { ...finish("already_exists", fields), kind: "unique", fields };
  }
  const { from, to } = exclusive;
  const [start, end] = (["from", "to"] as const)
    .flatMap((key) => findCompared(context, resource, [exclusive[key], [...at, "exclusive", key]]))
    .map(({ type }) => type);
  if (start && end && (from === to || start.kind !== end.kind || entryOf(start).linear !== true))
    reporter.report(
      [...at, "exclusive"],
      "wrong_type",
      `A range needs two fields of one type: ${kindsThat(({ linear }) => linear)}.`,
      {
        onKey: true,
      },
    );
  const per = namesOf(exclusive.per, [...at, "exclusive", "per"]);
  return { ...finish("already_exists", [from, to, ...per]), kind: "exclusive", from, to, per };
}

/** Adds a resource's invariants, and the keys that follow from them and from its fields. */
export function compileInvariants(
  context: Context,
  resource: DraftResource,
  specs: Record<string, InvariantSpec> = {},
): void {
  for (const [name, spec] of Object.entries(specs)) {
    const invariant = compileInvariant(context, resource, name, spec, [
      "resources",
      resource.name,
      "invariants",
      name,
    ]);
    if (invariant !== undefined) resource.invariants.push(invariant);
  }
  resource.keys.unshift([resource.id.field]);
  for (const { name, role, unique, counter } of resource.fields.values()) {
    if (role === "id") continue;
    if (unique === true) resource.keys.push([name]);
    else if (counter !== undefined) resource.keys.push([...counter.per, name]);
  }
}
