// The steps that every write goes through, whether a request, an effect or a timer started it.
import { evaluateCondition, type Variables } from "../expression/evaluate.js";
import { merge } from "../model/merge.js";
import { mustGet } from "../model/model.js";
import { idOf, statesOf, type Resource, type State, type StoredRecord } from "../model/resource.js";
import type { Values } from "../model/value.js";
import { checkAllowed, checkWritable } from "./access.js";
import { chooseState, computeFields, draftRecord } from "./assign.js";
import { releaseReferrers } from "./cascade.js";
import { createChildren, findTriggered, runEffect, runTriggered } from "./effects.js";
import { toRefusal } from "./objections.js";
import { removeRecord, saveRecord } from "./save.js";
import { settle } from "./settle.js";
import type { Step } from "./step.js";
import type { Work } from "./work.js";

/** Whether the step is a transition that has nothing to do, and is content with that. */
function isIgnoredRepeat({ operation: { transition }, target }: Step): boolean {
  if (transition?.repeat !== "ignore") return false;
  const state = target?.values[transition.field] as State;
  return !transition.from.includes(state) && statesOf(transition.to).includes(state);
}

async function checkConditions(
  work: Work,
  { operation, target, depth }: Step,
  variables: Variables,
): Promise<void> {
  const { transition, resource, name } = operation;
  const occasion = { resource, variables, unmet: depth === 0 };
  const state = target?.values[transition?.field ?? ""] as State;
  if (transition !== undefined && !transition.from.includes(state)) {
    const message = `The ${resource} is not in a state that allows ${name}.`;
    throw await toRefusal(work, transition.wrongState ?? { error: "invalid_state" }, {
      ...occasion,
      message,
      state: String(state),
    });
  }
  if (depth > 0 && operation.kind === "update") return;
  for (const requirement of operation.require) {
    if (await work.records.resolve(() => evaluateCondition(requirement.that, variables, work.records)))
      continue;
    const message = `The ${resource} does not meet a condition of ${name}.`;
    throw await toRefusal(work, { ...requirement, error: requirement.else }, { ...occasion, message });
  }
}

/** The record's values after the operation's `to` and `set`. */
async function assign(
  work: Work,
  resource: Resource,
  { operation }: Step,
  variables: Variables & { next: Values },
): Promise<Values> {
  const { transition, set } = operation;
  const next =
    typeof transition?.to === "object"
      ? { ...variables.next, [transition.field]: await chooseState(work, transition.to, variables) }
      : variables.next;
  return set.size === 0
    ? next
    : merge(next, await computeFields(work, resource.fields, set, merge(variables, { next })));
}

async function noteFailure(work: Work, { operation }: Step, variables: Variables): Promise<void> {
  for (const failure of operation.failures ?? []) {
    if (!(await work.records.resolve(() => evaluateCondition(failure.when, variables, work.records))))
      continue;
    const { resource, name } = operation;
    work.failure ??= await toRefusal(work, failure, {
      resource,
      variables,
      message: `The ${name} of this ${resource} failed.`,
    });
  }
}

async function perform(work: Work, step: Step): Promise<StoredRecord> {
  const { operation, target, depth } = step;
  const { transition } = operation;
  const resource = mustGet(work.model.resources, operation.resource);
  const common = merge(work.variables, { input: merge(step.fields, step.extra) });
  const self = target?.values ?? (await draftRecord(work, resource, step.fields, common));
  const entered =
    transition === undefined || typeof transition.to === "object"
      ? undefined
      : { [transition.field]: transition.to };
  const variables = merge(common, {
    self,
    next: target === undefined ? self : merge(self, merge(step.fields, entered)),
  });
  const id = idOf(resource, self);

  if (depth === 0) {
    await checkAllowed(work, operation, variables);
    await checkWritable(work, resource, step.fields, target?.values, variables, step.guessed);
  }
  if (target !== undefined && isIgnoredRepeat(step)) return target;
  await checkConditions(work, step, variables);
  const triggered = operation.triggers === undefined ? [] : await findTriggered(work, step, variables);

  let record: StoredRecord;
  if (operation.kind === "delete" && target !== undefined) {
    await releaseReferrers(work, resource, target, step, perform);
    const left = await work.records.get(resource, id);
    if (left !== undefined) await removeRecord(work, resource, operation, left);
    record = left ?? target;
  } else {
    record = await saveRecord(
      work,
      resource,
      operation,
      target,
      await assign(work, resource, step, variables),
    );
    if (target === undefined && resource.computed.size > 0)
      await createChildren(work, resource, step, id, perform);
  }

  const current = async (): Promise<Variables> => {
    record = (await work.records.get(resource, id)) ?? record;
    return merge(common, { self: record.values, next: record.values });
  };
  const idle =
    operation.kind === "update" &&
    record === target &&
    Object.keys(step.extra).every((name) => resource.fields.get(name)?.role === "state");
  if (!idle)
    for (const effect of operation.effects) await runEffect(work, effect, current, depth + 1, perform);
  for (const trigger of triggered) record = await runTriggered(work, step, trigger, record, perform);
  if (depth === 0 && operation.failures !== undefined) await noteFailure(work, step, await current());
  return (await work.records.get(resource, id)) ?? record;
}

/** Runs one writing operation with all that it sets off, holds the outcome to the invariants, and gives the record. */
export async function applyStep(work: Work, step: Step): Promise<StoredRecord> {
  const first = work.changes.length;
  const record = await perform(work, step);
  const resource = mustGet(work.model.resources, step.operation.resource);
  await settle(work, work.changes.slice(first), { resource, id: idOf(resource, record.values) });
  return record;
}
