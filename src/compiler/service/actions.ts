// Operations that are neither one of the standard five nor a transition.
import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { bareOperation } from "../../core/model/operations.js";
import { SERVICE, type Operation } from "../../core/model/resource.js";
import type { Field, Fields } from "../../core/model/value.js";
import { RESULT } from "../../core/model/versions.js";
import { itemOf } from "../../core/model/walk.js";
import type { Context } from "../language/context.js";
import { identifier, keys, named, timeout, toMilliseconds } from "../language/words.js";
import { fieldSchema, type FieldSpec } from "../resources/field-schema.js";
import { compileFields } from "../resources/fields.js";
import { behaviourKeys, compileBehaviour } from "./behaviour.js";
import { scheduleSchema } from "./schedules.js";

const actionSchema = keys({
  ...behaviourKeys,
  returns: z
    .lazy(() => fieldSchema)
    .optional()
    .describe("The type of the answer, written as a field. Its `computed`, or the code, gives the value."),
  schedule: scheduleSchema.optional().describe("Runs it by itself, in place of giving it a route."),
  code: identifier.optional().describe("The export of `service.code.file` that does the work."),
  timeout: timeout.optional().describe("How long the code may take. Default 30s."),
});

export const actionsSchema = named(actionSchema, identifier);

export type ActionSpec = z.output<typeof actionSchema>;

/** The type alone. Its value is compiled with the behaviour. */
function declareResult(context: Context, written: FieldSpec, at: Path, inCode: boolean): Field {
  const { reporter } = context;
  const { computed, embed, default: fallback, required = true, ...spec } = written;
  const where = [...at, "returns"];
  const field = mustGet(compileFields(context, { [RESULT]: spec }, at, "plain"), RESULT);
  if (fallback !== undefined)
    reporter.report([...where, "default"], "misplaced_key", 'A result has no "default".', { onKey: true });
  if (embed === true && field.type.kind === spec.type && itemOf(field.type).kind !== "ref")
    reporter.report([...where, "embed"], "misplaced_key", '"embed" needs a ref, or an array of refs.', {
      onKey: true,
    });
  if (computed !== undefined && inCode)
    reporter.report(
      [...where, "computed"],
      "conflict",
      'The code gives this result, so it has no "computed".',
      { onKey: true },
    );
  if (computed === undefined && !inCode)
    reporter.report(where, "missing_key", "Nothing gives this result its value.", {
      hint: 'Add "computed" to it, or "code" to the action.',
      onKey: true,
    });
  return { ...field, required, embed };
}

/** Code could not read a file's bytes. */
export function compileInput(context: Context, { input, code }: ActionSpec, at: Path): Fields {
  return compileFields(context, input, [...at, "input"], code === undefined ? "input" : "plain");
}

/** What an action has besides the name and input of any operation. */
export function declareAction(
  context: Context,
  spec: ActionSpec,
  at: Path,
  flow = false,
): Partial<Operation> {
  const { reporter } = context;
  const { returns, code: name } = spec;
  if (name === undefined && spec.timeout !== undefined)
    reporter.report([...at, "timeout"], "misplaced_key", '"timeout" goes with "code".', { onKey: true });
  for (const key of name === undefined ? [] : (["set", "effects", "failAfter"] as const))
    if (spec[key] !== undefined)
      reporter.report(
        [...at, key],
        "conflict",
        `"${key}" cannot go with "code", which runs outside any commit.`,
        {
          hint: "Put it in another action, and run that from the code.",
          onKey: true,
        },
      );
  return {
    ...(name !== undefined && { code: { name, timeout: toMilliseconds(spec.timeout ?? "30s") } }),
    ...(returns && {
      output: "value",
      returns: declareResult(context, returns, at, flow || name !== undefined),
    }),
  };
}

/** Adds the names and inputs of the service's actions. Gives what compiles the rest, once all operations are known. */
export function declareServiceActions(context: Context, specs: Record<string, ActionSpec> = {}): () => void {
  const { operations } = context;
  const declared = Object.entries(specs).map(([name, spec]) => {
    const at = ["service", "actions", name];
    const operation: Operation = {
      ...bareOperation(SERVICE.name, "serviceAction", name),
      declaredAt: at,
      description: spec.description,
      input: compileInput(context, spec, at),
      ...declareAction(context, spec, at),
    };
    operations.set(name, operation);
    return { operation, spec, at };
  });
  return () => {
    for (const { operation, spec, at } of declared)
      operations.set(operation.id, {
        ...operation,
        ...compileBehaviour(context, SERVICE, operation, spec, at),
      });
  };
}
