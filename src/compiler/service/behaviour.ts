// What a writing operation does: its input, requirements, assignments and effects.
import { z } from "zod";
import { listGuards } from "../../core/expression/check.js";
import type { Json, Path } from "../../core/model/json.js";
import type { Effect, Failure, Operation, Requirement, Resource } from "../../core/model/resource.js";
import { ANY_JSON, arrayOf, type Fields, type Template, type Templates } from "../../core/model/value.js";
import { findField, findOperation, findResource, type Context } from "../language/context.js";
import { fieldsSchema } from "../resources/field-schema.js";
import { compileObjection, objectionKeys } from "../language/objections.js";
import { operationScope } from "../language/scopes.js";
import { compileCondition, compileExpression, compileTemplate, type Site } from "../language/templates.js";
import { description, expression, keys, named, template } from "../language/words.js";

const EFFECT_KINDS = ["create", "update", "transition", "delete"] as const;

const effectSchema = keys({
  create: z.string().optional().describe("The resource to create a record of."),
  update: expression.optional().describe("The record, or list of records, to update, such as =self.owner."),
  transition: expression.optional().describe("The record, or list of records, to run a transition on."),
  delete: expression.optional().describe("The record, or list of records, to delete."),
  each: expression.optional().describe("A list. `create` makes one record for each `item`."),
  name: z.string().optional().describe("The transition to run."),
  when: expression.optional().describe("The effect runs only if this is true."),
  set: named(template).optional().describe("The fields to write on the created or updated record."),
  input: named(template).optional().describe("The input of the operation that the effect runs."),
});

export const behaviourKeys = {
  description,
  input: fieldsSchema.optional().describe("What a request may send besides the record's own fields."),
  require: z
    .array(
      keys({
        that: expression.describe("Must be true for the operation to run."),
        else: z
          .string()
          .optional()
          .describe("The error to answer with otherwise. Default validation_failed."),
        ...objectionKeys,
      }),
    )
    .optional()
    .describe("Conditions, checked in order."),
  set: named(template).optional().describe("Fields to write. All are evaluated before any is written."),
  effects: z
    .array(effectSchema)
    .optional()
    .describe("Changes to other records, in order and in the same commit."),
  failAfter: z
    .array(
      keys({
        when: expression.describe("Tested on the record as the operation leaves it."),
        error: z.string().describe("The error to answer with."),
        ...objectionKeys,
      }),
    )
    .optional()
    .describe("Errors to answer with although the write commits. The first that applies is used."),
};

export type BehaviourSpec = z.output<z.ZodObject<typeof behaviourKeys>>;
type EffectSpec = z.output<typeof effectSchema>;
type Assignments = Record<string, Json> | undefined;

function compileSet(
  context: Context,
  resource: Resource,
  set: Assignments,
  at: Path,
  site: Site,
  creates = false,
): Templates {
  const compiled = new Map<string, Template>();
  for (const [name, value] of Object.entries(set ?? {})) {
    const field = findField(context, resource, name, [...at, name], true);
    const suppliesId = creates && resource.id.kind === "client" && name === resource.id.field;
    if (field !== undefined && (suppliesId || (field.role === "data" && field.counter === undefined))) {
      compiled.set(name, compileTemplate(context, value, [...at, name], site, field.type));
    } else if (field !== undefined) {
      const reason = field.role === "state" ? "changes only through a transition" : "is kept by the runtime";
      context.reporter.report([...at, name], `"${name}" ${reason}.`, { onKey: true });
    }
  }
  return compiled;
}

function compileInput(context: Context, fields: Fields, input: Assignments, at: Path, site: Site): Templates {
  const compiled = new Map<string, Template>();
  for (const [name, value] of Object.entries(input ?? {})) {
    const field =
      fields.get(name) ?? context.reporter.reportUnknown([...at, name], "input", name, fields.keys(), true);
    if (field !== undefined)
      compiled.set(name, compileTemplate(context, value, [...at, name], site, field.type));
  }
  for (const { name, required, default: fallback } of fields.values()) {
    if (required && fallback === undefined && input?.[name] === undefined) {
      context.reporter.report(at, `This effect must give the input "${name}".`);
    }
  }
  return compiled;
}

/** The site, knowing the paths that are set whenever `condition` is true. */
function guardedBy(condition: string | undefined, site: Site): Site {
  return {
    ...site,
    guarded: new Set([...(site.guarded ?? []), ...listGuards(condition?.slice(1) ?? "true")]),
  };
}

function compileEffect(context: Context, spec: EffectSpec, at: Path, outer: Site): Effect | undefined {
  const { reporter } = context;
  const [kind, second] = EFFECT_KINDS.filter((key) => spec[key] !== undefined);
  if (kind === undefined || second !== undefined) {
    return reporter.report(at, 'An effect has exactly one of "create", "update", "transition" and "delete".');
  }
  if ((kind === "transition") !== (spec.name !== undefined)) {
    return reporter.report(
      [...at, "name"],
      'A "transition" effect, and no other, has a "name": the transition to run.',
    );
  }
  if (kind !== "create" && spec.each !== undefined) {
    return reporter.report([...at, "each"], `Only "create" takes "each". Give "${kind}" the list itself.`, {
      onKey: true,
    });
  }
  if ((kind === "transition" || kind === "delete") && spec.set !== undefined) {
    return reporter.report([...at, "set"], `A "${kind}" effect takes "input", not "set".`, {
      onKey: true,
    });
  }
  const target =
    kind === "create"
      ? undefined
      : compileExpression(context, spec[kind] ?? "", [...at, kind], guardedBy(spec.when, outer));
  const each =
    spec.each === undefined
      ? undefined
      : compileExpression(context, spec.each, [...at, "each"], outer, arrayOf(ANY_JSON));
  const list = each?.type ?? target?.type;
  const item = list?.kind === "array" ? list.items : spec.each === undefined ? undefined : ANY_JSON;
  const record = target && (item ?? target.type);
  if (record !== undefined && record.kind !== "ref")
    return reporter.report([...at, kind], "This must give a record, through a ref, or a list of them.");
  if (kind !== "create" && target === undefined) return undefined;
  const inner = item === undefined ? outer : { ...outer, scope: { ...outer.scope, item } };
  const when =
    spec.when === undefined ? undefined : compileCondition(context, spec.when, [...at, "when"], inner);
  const site = { ...inner, guarded: new Set([...(outer.guarded ?? []), ...(when?.guards ?? [])]) };
  const name = record?.to ?? spec.create;
  const resource = name === undefined ? undefined : findResource(context, name, [...at, kind]);
  const operation =
    resource &&
    findOperation(context, `${name}.${spec.name ?? kind}`, [...at, spec.name === undefined ? kind : "name"]);
  if (resource === undefined || operation === undefined) return undefined;
  if (operation.kind !== kind)
    return reporter.report([...at, "name"], `${operation.id} is not a transition.`);
  return {
    kind,
    operation: operation.id,
    target,
    each,
    when: when?.expression,
    set: compileSet(context, resource, spec.set, [...at, "set"], site, kind === "create"),
    input: compileInput(context, operation.input, spec.input, [...at, "input"], site),
    place: reporter.placeOf(at),
  };
}

/** Compiles the parts of an operation that may refer to any other. */
export function compileBehaviour(
  context: Context,
  resource: Resource,
  operation: Operation,
  spec: BehaviourSpec,
  at: Path,
): Pick<Operation, "require" | "set" | "effects" | "failures"> {
  const guarded = new Set<string>();
  const site = { scope: operationScope(context, resource, operation), guarded };
  const blamable = [...resource.fields.keys(), ...operation.input.keys()];
  const require = (spec.require ?? []).flatMap((entry, index): Requirement[] => {
    const { expression: that, guards } = compileCondition(
      context,
      entry.that,
      [...at, "require", index, "that"],
      site,
    );
    const { error, ...objection } = compileObjection(
      context,
      [entry.else ?? "validation_failed", "else"],
      entry,
      [...at, "require", index],
      site,
      blamable,
    );
    for (const guard of guards) guarded.add(guard);
    return that === undefined ? [] : [{ that, else: error, ...objection }];
  });
  const failures = spec.failAfter?.flatMap((entry, index): Failure[] => {
    const where = [...at, "failAfter", index];
    const { expression: when, guards } = compileCondition(context, entry.when, [...where, "when"], {
      scope: site.scope,
    });
    const objection = compileObjection(
      context,
      [entry.error, "error"],
      entry,
      where,
      { ...site, guarded: new Set(guards) },
      blamable,
    );
    return when === undefined ? [] : [{ when, ...objection }];
  });
  if (operation.kind === "delete" && spec.set !== undefined) {
    context.reporter.report([...at, "set"], 'A deleted record has nothing to "set".', { onKey: true });
  }
  return {
    require,
    failures,
    set: compileSet(context, resource, spec.set, [...at, "set"], site),
    effects: (spec.effects ?? []).flatMap(
      (effect, index) => compileEffect(context, effect, [...at, "effects", index], site) ?? [],
    ),
  };
}
