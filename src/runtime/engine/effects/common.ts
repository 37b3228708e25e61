// What the kinds of effect share when they run.
import type { Variables } from "../../../core/expression/evaluate.js";
import type { EffectCall } from "../../../core/model/effects.js";
import { mustGet } from "../../../core/model/model.js";
import type { StoredRecord } from "../../../core/model/resource.js";
import type { Expression } from "../../../core/model/value.js";
import { computeFields } from "../assign.js";
import { blameEffect, completeInput } from "../nested.js";
import type { Perform } from "../step.js";
import type { Work } from "../work.js";

/** One run of an effect. */
export interface Turn {
  /** With `item`, if the effect repeats. */
  readonly variables: Variables;
  readonly depth: number;
  readonly perform: Perform;
}

export interface EffectRunner<Effect> {
  /** The list for each item of which it runs, if it repeats. */
  readonly listOf: (effect: Effect) => Expression | undefined;
  /** Runs it once, inside the commit. Its `when` holds. */
  readonly run: (work: Work, effect: Effect, turn: Turn) => Promise<void>;
}

export async function callOperation(
  work: Work,
  call: EffectCall,
  { variables, depth, perform }: Turn,
  target?: StoredRecord,
): Promise<void> {
  const operation = mustGet(work.model.operations, call.operation);
  const resource = mustGet(work.model.resources, operation.resource);
  try {
    const fields = await computeFields(work, resource.fields, call.set, variables);
    const extra = completeInput(operation, await computeFields(work, operation.input, call.input, variables));
    await perform(work, { operation, target, fields, extra, depth });
  } catch (error) {
    throw blameEffect(error, operation);
  }
}
