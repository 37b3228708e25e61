// What a writing operation does: its input, requirements, assignments and effects.
import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import type { Failure, Operation, Requirement, Resource } from "../../core/model/resource.js";
import type { Context } from "../language/context.js";
import { compileSet } from "./assignments.js";
import { compileEffects, effectSchema } from "./effects/table.js";
import { fieldsSchema, type FieldSpec } from "../resources/field-schema.js";
import { compileObjection, objectionKeys } from "../language/objections.js";
import { operationScope } from "../language/scopes.js";
import { compileCondition, compileTemplate } from "../language/templates.js";
import { description, expression, keys, named, template } from "../language/words.js";
import { compileSchedule, type ScheduleSpec } from "./schedules.js";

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

const UNSETTABLE: Partial<Record<Operation["does"], string>> = {
  removes: 'A deleted record has nothing to "set".',
  nothing: 'An action of the service has no record to "set". Its "effects" can change records.',
};

/** Compiles the parts of an operation that may refer to any other. */
export function compileBehaviour(
  context: Context,
  resource: Resource,
  operation: Operation,
  spec: BehaviourSpec & { readonly returns?: FieldSpec; readonly schedule?: ScheduleSpec },
  at: Path,
): Pick<Operation, "require" | "set" | "effects" | "failures" | "returns" | "schedule"> {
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
  const { effects, after } = compileEffects(context, spec.effects ?? [], [...at, "effects"], site);
  const failures = spec.failAfter?.flatMap((entry, index): Failure[] => {
    const where = [...at, "failAfter", index];
    const { expression: when, guards } = compileCondition(context, entry.when, [...where, "when"], {
      scope: after.scope,
    });
    const objection = compileObjection(
      context,
      [entry.error, "error"],
      entry,
      where,
      { ...after, guarded: new Set(guards) },
      blamable,
    );
    return when === undefined ? [] : [{ when, ...objection }];
  });
  const noSet = UNSETTABLE[operation.does];
  if (noSet !== undefined && spec.set !== undefined)
    context.reporter.report([...at, "set"], "misplaced_key", noSet, { onKey: true });
  const { returns } = operation;
  const computed = spec.returns?.computed;
  const shown = { ...after, public: true };
  return {
    require,
    failures,
    ...compileSchedule(context, resource, operation, spec.schedule, at),
    set: compileSet(context, resource, noSet === undefined ? spec.set : {}, [...at, "set"], site),
    effects,
    returns:
      returns === undefined || computed === undefined
        ? returns
        : {
            ...returns,
            computed: compileTemplate(context, computed, [...at, "returns", "computed"], shown, returns.type),
          },
  };
}
