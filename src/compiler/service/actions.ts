// Operations that are neither one of the standard five nor a transition.
import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { bareOperation, SERVICE, type Operation } from "../../core/model/resource.js";
import type { Field } from "../../core/model/value.js";
import { itemOf } from "../../core/model/walk.js";
import type { Context } from "../language/context.js";
import { identifier, keys, named } from "../language/words.js";
import { fieldSchema, type FieldSpec } from "../resources/field-schema.js";
import { compileFields } from "../resources/fields.js";
import { behaviourKeys, compileBehaviour } from "./behaviour.js";

const actionSchema = keys({
  ...behaviourKeys,
  returns: z
    .lazy(() => fieldSchema)
    .optional()
    .describe("The type of the answer, written as a field. Its `computed` gives the value."),
});

export const actionsSchema = named(actionSchema, identifier);

export type ActionSpec = z.output<typeof actionSchema>;

/** The type alone. Its value is compiled with the behaviour. */
function declareResult(context: Context, written: FieldSpec, at: Path): Field {
  const { reporter } = context;
  const { computed, embed, default: fallback, required = true, ...spec } = written;
  const where = [...at, "returns"];
  const field = mustGet(compileFields(context, { returns: spec }, at, "input"), "returns");
  if (fallback !== undefined)
    reporter.report([...where, "default"], "misplaced_key", 'A result has no "default".', { onKey: true });
  if (embed === true && field.type.kind === spec.type && itemOf(field.type).kind !== "ref")
    reporter.report([...where, "embed"], "misplaced_key", '"embed" needs a ref, or an array of refs.', {
      onKey: true,
    });
  if (computed === undefined)
    reporter.report(where, "missing_key", "Nothing gives this result its value.", {
      hint: 'Add "computed" to it.',
      onKey: true,
    });
  return { ...field, required, embed };
}

/** What an action has besides the name and input of any operation. */
export function declareAction(context: Context, { returns }: ActionSpec, at: Path): Partial<Operation> {
  return returns === undefined ? {} : { output: "value", returns: declareResult(context, returns, at) };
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
      input: compileFields(context, spec.input, [...at, "input"], "input"),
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
