// The steps that another step sets off: effects, the children of a new record, and transitions.
import { evaluateCondition, evaluateValue, type Variables } from "../../core/expression/evaluate.js";
import { Refusal, refuseInput, SpecFault, type Violation } from "../../core/model/errors.js";
import { isList, type Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import {
  idOf,
  statesOf,
  type Effect,
  type Operation,
  type Resource,
  type State,
  type StoredRecord,
  type Trigger,
} from "../../core/model/resource.js";
import type { Id, Value, Values } from "../../core/model/value.js";
import { checkConstraints, missing } from "../../core/values/constraints.js";
import { computeFields } from "./assign.js";
import { EFFECT_LIMITS, type Perform, type Step } from "./step.js";
import type { Work } from "./work.js";

/** An operation's input where nobody sent one in full: `given`, over the defaults. */
export function completeInput(operation: Operation, given: Values): Values {
  const extra: Record<string, Value> = {};
  for (const { name, required, default: fallback } of operation.input.values()) {
    const value = given[name] ?? (fallback?.kind === "literal" ? fallback.value : undefined);
    if (value !== undefined) extra[name] = value;
    else if (required) throw refuseInput([missing([name])]);
  }
  return extra;
}

function withViolations(error: unknown, rewrite: (violation: Violation) => Violation): unknown {
  if (!(error instanceof Refusal) || error.facts.violations === undefined) return error;
  return new Refusal(error.code, error.message, {
    ...error.facts,
    violations: error.facts.violations.map(rewrite),
  });
}

/** The pointers of an effect's violations would name fields that the request does not have. */
export function blameEffect(error: unknown, operation: Operation): unknown {
  const worded = error instanceof Refusal && error.facts.worded === true;
  return withViolations(error, ({ path, code, detail }) => ({
    path: [],
    code,
    detail:
      path.length === 0 || worded
        ? detail
        : `cannot be applied: ${[operation.resource, ...path].join(".")} ${detail}`,
  }));
}

export function checkRoom(work: Work): void {
  if (work.changes.length < EFFECT_LIMITS.changes) return;
  throw refuseInput([
    { path: [], code: "cost", detail: `would change more than ${EFFECT_LIMITS.changes} records at once` },
  ]);
}

async function runEffectOnce(
  work: Work,
  effect: Effect,
  variables: Variables,
  depth: number,
  perform: Perform,
): Promise<void> {
  const { records, model } = work;
  const { when, target: pointer } = effect;
  if (when !== undefined && !(await records.resolve(() => evaluateCondition(when, variables, records))))
    return;
  if (depth > EFFECT_LIMITS.depth)
    throw new SpecFault(effect.place, `effects go more than ${EFFECT_LIMITS.depth} deep`);
  checkRoom(work);
  const operation = mustGet(model.operations, effect.operation);
  const resource = mustGet(model.resources, operation.resource);
  const id =
    pointer?.type.kind === "array"
      ? variables.item
      : pointer && (await records.resolve(() => evaluateValue(pointer, pointer.type, variables, records)));
  const target = id === undefined ? undefined : await records.get(resource, id as Id);
  // An optional ref that is unset leaves nothing to change.
  if (pointer !== undefined && target === undefined) return;
  try {
    const fields = await computeFields(work, resource.fields, effect.set, variables);
    const extra = completeInput(
      operation,
      await computeFields(work, operation.input, effect.input, variables),
    );
    await perform(work, { operation, target, fields, extra, depth });
  } catch (error) {
    throw blameEffect(error, operation);
  }
}

/** Runs an effect once, or once for each item of its list. `variables` gives them as the effects so far leave them. */
export async function runEffect(
  work: Work,
  effect: Effect,
  variables: () => Promise<Variables>,
  depth: number,
  perform: Perform,
): Promise<void> {
  const { records } = work;
  const list = effect.each ?? (effect.target?.type.kind === "array" ? effect.target : undefined);
  const first = await variables();
  if (list === undefined) return runEffectOnce(work, effect, first, depth, perform);
  const items = (await records.resolve(() => evaluateValue(list, list.type, first, records))) ?? [];
  for (const item of items as readonly Value[])
    await runEffectOnce(work, effect, { ...(await variables()), item }, depth, perform);
}

/** Creates the children that came with a new record, each as if its sender had asked for it alone. */
export async function createChildren(
  work: Work,
  resource: Resource,
  { extra, depth }: Step,
  id: Id,
  perform: Perform,
): Promise<void> {
  for (const { name, children } of resource.computed.values()) {
    const items = extra[name];
    if (children?.create !== true || !isList(items)) continue;
    const operation = mustGet(work.model.operations, `${children.resource}.create`);
    for (const [index, item] of (items as readonly Values[]).entries()) {
      checkRoom(work);
      const own = Object.entries(item).filter(([key]) => !operation.input.has(key));
      const at: Path = [name, index];
      try {
        const fields = { ...Object.fromEntries(own), [children.by]: id };
        await perform(work, { operation, fields, extra: completeInput(operation, item), depth });
      } catch (error) {
        throw withViolations(error, (violation) => ({ ...violation, path: [...at, ...violation.path] }));
      }
    }
  }
}

/** The transitions that a create or update asks for. */
export async function findTriggered(
  work: Work,
  { operation, extra, target }: Step,
  variables: Variables,
): Promise<Trigger[]> {
  const triggered: Trigger[] = [];
  const byValue = new Map<string, Trigger>();
  for (const trigger of operation.triggers ?? []) {
    const { when } = trigger;
    const { transition } = mustGet(work.model.operations, trigger.operation);
    if (when !== undefined || target === undefined || transition === undefined) {
      if (
        when === undefined ||
        (await work.records.resolve(() => evaluateCondition(when, variables, work.records)))
      )
        triggered.push(trigger);
    } else if (statesOf(transition.to).includes(extra[transition.field] as State)) {
      // Of several ways to one state, the one that starts where the record is.
      const applies = transition.from.includes(target.values[transition.field] as State);
      if (applies || !byValue.has(transition.field)) byValue.set(transition.field, trigger);
    }
  }
  for (const { field } of mustGet(work.model.resources, operation.resource).states) {
    const sent = extra[field];
    if (target === undefined || sent === undefined || sent === target.values[field] || byValue.has(field))
      continue;
    throw refuseInput(
      [{ path: [field], code: "enum", detail: `cannot be set to ${JSON.stringify(sent)}` }],
      operation.resource,
    );
  }
  return [...byValue.values(), ...triggered];
}

/** Runs a transition for the step that asked for it. Its input is what that step was sent under the same names. */
export async function runTriggered(
  work: Work,
  step: Step,
  trigger: Trigger,
  record: StoredRecord,
  perform: Perform,
): Promise<StoredRecord> {
  const operation = mustGet(work.model.operations, trigger.operation);
  const resource = mustGet(work.model.resources, operation.resource);
  const target = await work.records.get(resource, idOf(resource, record.values));
  const { transition } = operation;
  if (target === undefined || transition === undefined) return record;
  const byValue = trigger.when === undefined && step.target !== undefined;
  // A client that sends back the record as it read it asks for nothing, and needs no permission for that.
  if (
    byValue &&
    transition.repeat !== "error" &&
    target.values[transition.field] === step.extra[transition.field]
  )
    return target;
  const extra = completeInput(operation, { ...step.fields, ...step.extra });
  const violations: Violation[] = [];
  for (const [name, value = null] of Object.entries(extra))
    checkConstraints(mustGet(operation.input, name).type, value, [name], violations);
  if (violations.length > 0) throw refuseInput(violations, resource.name);
  return perform(work, { operation, target, fields: {}, extra, depth: step.depth });
}
