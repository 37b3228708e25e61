// The steps that every write goes through, whether a request, an effect or a timer started it.
import { evaluateCondition, type Variables } from "../../core/expression/evaluate.js";
import { Refusal } from "../../core/model/errors.js";
import { merge } from "../../core/model/merge.js";
import {
  idOf,
  NO_RECORD,
  resourceOf,
  statesOf,
  type Objection,
  type Resource,
  type State,
  type StoredRecord,
  type Trigger,
} from "../../core/model/resource.js";
import { PURGE_AT, TRASHED_AT } from "../../core/model/trash.js";
import type { Values } from "../../core/model/value.js";
import { withoutPersonal } from "../../core/model/personal.js";
import { checkAllowed, checkWritable } from "./access.js";
import { checkStoredAddresses } from "./addresses.js";
import { chooseState, completeDraft, computeFields, draftRecord } from "./assign.js";
import { releaseReferrers } from "./cascade.js";
import type { Circumstances } from "./change.js";
import { createChildren, findTriggered, runTriggered } from "./effects.js";
import { runEffect } from "./effects/table.js";
import { eraseBelow } from "./erase.js";
import { checkGrant } from "./members.js";
import { toRefusal } from "./objections.js";
import { restoreBelow, withoutMarks } from "./restore.js";
import { removeRecord, saveRecord } from "./save.js";
import { isUnsettled, settle } from "./settle.js";
import type { Outcome, Perform, Step } from "./step.js";
import type { Work } from "./work.js";
import { computeResult } from "./result.js";

/** Whether the step is a transition that has nothing to do, and is content with that. */
function isIgnoredRepeat({ operation: { transition }, target }: Step): boolean {
  if (transition?.repeat !== "ignore") return false;
  const state = target?.values[transition.field] as State;
  return !transition.from.includes(state) && statesOf(transition.to).includes(state);
}

/** Why the step may not run, if so. Run it in `resolve`. */
function findObjection(
  work: Work,
  { operation, target, depth }: Step,
  variables: Variables,
): (Objection & { readonly reason: string; readonly state?: string; readonly by?: string }) | undefined {
  const { transition, resource, name } = operation;
  if (transition !== undefined) {
    const state = target?.values[transition.field] as State;
    const reason = `The ${resource} is not in a state that allows ${name}.`;
    if (!transition.from.includes(state))
      return { ...(transition.wrongState ?? { error: "invalid_state" }), reason, state: String(state) };
  }
  if (depth > 0 && operation.takes === "patch") return undefined;
  const unmet = operation.require.find(({ that }) => !evaluateCondition(that, variables, work.records));
  const subject = operation.does === "nothing" ? "request" : resource;
  const reason = `The ${subject} does not meet a condition of ${name}.`;
  return unmet && { ...unmet, error: unmet.else, reason, by: unmet.that.place };
}

/** The record's values after the operation's `to` and `set`. */
async function assign(
  work: Work,
  resource: Resource,
  { operation }: Step,
  variables: Variables & { next: Values },
): Promise<Values> {
  const { transition, set } = operation;
  if (operation.does === "makes") return completeDraft(work, resource, set, variables.next, variables);
  const next =
    typeof transition?.to === "object"
      ? { ...variables.next, [transition.field]: await chooseState(work, transition.to, variables) }
      : variables.next;
  return set.size === 0
    ? next
    : merge(next, await computeFields(work, resource.fields, set, merge(variables, { next })));
}

async function findFailure(
  work: Work,
  { operation }: Step,
  variables: Variables,
): Promise<Refusal | undefined> {
  const { resource, name, failures = [] } = operation;
  const failure = await work.records.resolve(() =>
    failures.find(({ when }) => evaluateCondition(when, variables, work.records)),
  );
  const message = `The ${name}${operation.does === "nothing" ? "" : ` of this ${resource}`} failed.`;
  return (
    failure && (await toRefusal(work, failure, { resource, variables, message, by: failure.when.place }))
  );
}

/** The variables of a step's expressions. */
function variablesOf({ variables }: Work, input: Values, self?: Values, next?: Values): Variables {
  return { caller: variables.caller, now: variables.now, version: variables.version, input, self, next };
}

function causedBy({ operation: cause }: Step): Perform {
  return (work, step) => perform(work, { ...step, cause });
}

async function remove(
  work: Work,
  resource: Resource,
  step: Step,
  target: StoredRecord,
  circumstances: Circumstances,
): Promise<StoredRecord> {
  const { operation, trashing: withParent } = step;
  const trashing = operation.finds === undefined && (withParent ?? resource.trash !== undefined);
  await releaseReferrers(work, resource, target, step, trashing, causedBy(step));
  const left = await work.records.get(resource, idOf(resource, target.values));
  if (left !== undefined && trashing) {
    const own = withParent === undefined && { [PURGE_AT]: work.now + (resource.trash ?? 0) };
    const marked = { ...left.values, [TRASHED_AT]: work.now, ...own };
    return await saveRecord(work, resource, operation, left, marked, circumstances);
  }
  if (left !== undefined) await removeRecord(work, resource, operation, left, circumstances);
  return left ?? target;
}

/** Until then, its family is half here and half there. */
async function checkArrived({ records }: Work, resource: Resource, values: Values): Promise<void> {
  await records.loadRemovals();
  if (records.isBeingRemoved(resource, idOf(resource, values)))
    throw new Refusal(
      "invalid_state",
      `This ${resource.name} is still on its way to the trash. Try again shortly.`,
    );
}

/** Runs what a stored change sets off. */
async function follow(
  work: Work,
  step: Step,
  input: Values,
  stored: StoredRecord,
  triggered: readonly Trigger[],
): Promise<Outcome> {
  const { operation, target, depth } = step;
  const resource = resourceOf(work.model.resources, operation);
  const id = idOf(resource, stored.values);
  let record = stored;
  let failure =
    target === undefined ? await createChildren(work, resource, step, id, causedBy(step)) : undefined;
  let effects: Values | undefined;
  const latest = async (): Promise<StoredRecord> =>
    stored === NO_RECORD ? stored : ((await work.records.get(resource, id)) ?? record);
  const current = async (): Promise<Variables> => {
    record = await latest();
    const variables = variablesOf(work, input, record.values, record.values);
    return effects === undefined ? variables : merge(variables, { effects });
  };
  const idle =
    operation.takes === "patch" &&
    record === target &&
    Object.keys(step.extra).every((name) => resource.fields.get(name)?.role === "state");
  for (const effect of idle ? [] : operation.effects) {
    const reached = await runEffect(work, effect, current, depth + 1, causedBy(step));
    if (effect.as !== undefined) effects = { ...effects, [effect.as]: reached };
  }
  for (const trigger of triggered) {
    const outcome = await runTriggered(work, step, trigger, record, causedBy(step));
    record = outcome.record;
    failure ??= outcome.failure;
  }
  if (depth === 0 && operation.failures !== undefined)
    failure ??= await findFailure(work, step, await current());
  const answers = depth === 0 && operation.returns !== undefined && failure === undefined;
  const value = answers ? await computeResult(work, operation, await current()) : undefined;
  return { record: await latest(), failure, value };
}

async function perform(work: Work, step: Step): Promise<Outcome> {
  const { operation, target, depth } = step;
  const { transition } = operation;
  const resource = resourceOf(work.model.resources, operation);
  const input = merge(step.fields, step.extra);
  const self =
    operation.does === "makes"
      ? await draftRecord(work, resource, step.fields, variablesOf(work, input))
      : (target ?? NO_RECORD).values;
  let next = target === undefined ? self : merge(self, step.fields);
  if (transition !== undefined && typeof transition.to !== "object")
    next = { ...next, [transition.field]: transition.to };
  const restores = operation.finds === "trashed" && operation.does === "changes";
  if (restores) next = withoutMarks(resource, next);
  if (operation.erases === true) next = withoutPersonal(resource, next);
  const variables = variablesOf(work, input, self, next);

  const ignored = isIgnoredRepeat(step);
  const objection = await work.records.resolve(() => {
    if (depth === 0) {
      checkAllowed(work, operation, variables);
      checkWritable(work, resource, step.fields, target?.values, variables, step.guessed);
    }
    return ignored ? undefined : findObjection(work, step, variables);
  });
  if (ignored && target !== undefined) return { record: target };
  if (objection !== undefined) {
    const { reason: message, state, by } = objection;
    throw await toRefusal(work, objection, {
      resource: resource.name,
      variables,
      unmet: depth === 0,
      message,
      state,
      by,
    });
  }
  if (operation.finds === "trashed" && step.deleting === undefined) await checkArrived(work, resource, self);
  // The code runs once this commit has ended.
  if (operation.code !== undefined) return { record: target ?? NO_RECORD };
  if (operation.does === "nothing") return await follow(work, step, input, NO_RECORD, []);
  const triggered = operation.triggers === undefined ? [] : await findTriggered(work, step, variables);

  if (operation.does !== "removes" && (operation.set.size > 0 || typeof transition?.to === "object"))
    next = await assign(work, resource, step, merge(variables, { next }));
  const circumstances = { input, cause: step.cause };
  const record = await (operation.does === "removes" && target !== undefined
    ? remove(work, resource, step, target, circumstances)
    : saveRecord(work, resource, operation, target, next, circumstances));
  if (restores) await restoreBelow(work, resource, record.values, depth, causedBy(step));
  if (operation.erases === true)
    await eraseBelow(work, resource, idOf(resource, self), depth, causedBy(step));
  const alone =
    operation.effects.length + triggered.length + resource.computed.size === 0 &&
    (operation.failures ?? operation.returns) === undefined;
  return alone ? { record } : await follow(work, step, input, record, triggered);
}

/** Runs one writing operation with all that it sets off, and holds the outcome to the invariants. */
export async function applyStep(work: Work, step: Step): Promise<Outcome> {
  const first = work.changes.length;
  const outcome = await perform(work, step);
  const resource = resourceOf(work.model.resources, step.operation);
  const changes = work.changes.slice(first);
  if (resource.holds !== undefined && step.depth === 0)
    for (const change of changes) if (change.operation === step.operation) await checkGrant(work, change);
  if (work.addresses !== undefined)
    for (const change of changes)
      checkStoredAddresses(work.addresses, change, change.operation === step.operation);
  if (isUnsettled(work.model, changes))
    await settle(work, changes, { resource, id: idOf(resource, outcome.record.values) });
  return outcome;
}
