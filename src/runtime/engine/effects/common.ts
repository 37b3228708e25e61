// What the kinds of effect share when they run.
import type { Variables } from "../../../core/expression/evaluate.js";
import type { EffectCall } from "../../../core/model/effects.js";
import { mustGet } from "../../../core/model/model.js";
import { idOf, resourceOf, type StoredRecord } from "../../../core/model/resource.js";
import type { Expression, Id } from "../../../core/model/value.js";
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
  /** Runs it once, inside the commit. Its `when` holds. Gives the id of the record that it reached. */
  readonly run: (work: Work, effect: Effect, turn: Turn) => Promise<Id | undefined>;
}

export async function callOperation(
  work: Work,
  call: EffectCall,
  { variables, depth, perform }: Turn,
  target?: StoredRecord,
): Promise<Id | undefined> {
  const operation = mustGet(work.model.operations, call.operation);
  const resource = resourceOf(work.model.resources, operation);
  try {
    const fields = await computeFields(work, resource.fields, call.set, variables);
    const extra = completeInput(operation, await computeFields(work, operation.input, call.input, variables));
    const { record } = await perform(work, { operation, target, fields, extra, depth });
    return idOf(resource, record.values);
  } catch (error) {
    throw blameEffect(error, operation);
  }
}
