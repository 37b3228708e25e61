// The steps that another step sets off, besides effects: the children of a new record, and transitions.
import { checkRoom, completeInput, withViolations } from "./nested.js";
import { evaluateCondition, type Variables } from "../../core/expression/evaluate.js";
import { writeExact } from "../../core/model/exact-json.js";
import { refuseInput, type Refusal, type Violation } from "../../core/model/errors.js";
import { isList, type Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { creationOf } from "../../core/model/operations.js";
import {
  idOf,
  statesOf,
  type Resource,
  type State,
  type StoredRecord,
  type Trigger,
} from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { checkConstraints } from "../../core/values/constraints.js";
import type { Outcome, Perform, Step } from "./step.js";
import type { Work } from "./work.js";

/** Creates the children that came with a new record, each as if its sender had asked for it alone. Gives their first failure. */
export async function createChildren(
  work: Work,
  resource: Resource,
  { extra, depth }: Step,
  id: Id,
  perform: Perform,
): Promise<Refusal | undefined> {
  let failure: Refusal | undefined;
  for (const { name, children } of resource.computed.values()) {
    const items = extra[name];
    if (children?.create !== true || !isList(items)) continue;
    const operation = creationOf(mustGet(work.model.resources, children.resource));
    for (const [index, item] of (items as readonly Values[]).entries()) {
      checkRoom(work);
      const own = Object.entries(item).filter(([key]) => !operation.input.has(key));
      const at: Path = [name, index];
      try {
        const fields = { ...Object.fromEntries(own), [children.by]: id };
        const outcome = await perform(work, {
          operation,
          fields,
          extra: completeInput(operation, item),
          depth,
        });
        failure ??= outcome.failure;
      } catch (error) {
        throw withViolations(error, (violation) => ({ ...violation, path: [...at, ...violation.path] }));
      }
    }
  }
  return failure;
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
      [{ path: [field], code: "enum", detail: `cannot be set to ${writeExact(sent)}` }],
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
): Promise<Outcome> {
  const operation = mustGet(work.model.operations, trigger.operation);
  const resource = mustGet(work.model.resources, operation.resource);
  const target = await work.records.get(resource, idOf(resource, record.values));
  const { transition } = operation;
  if (target === undefined || transition === undefined) return { record };
  const byValue = trigger.when === undefined && step.target !== undefined;
  // A client that sends back the record as it read it asks for nothing, and needs no permission for that.
  if (
    byValue &&
    transition.repeat !== "error" &&
    target.values[transition.field] === step.extra[transition.field]
  )
    return { record: target };
  const extra = completeInput(operation, { ...step.fields, ...step.extra });
  const violations: Violation[] = [];
  for (const [name, value = null] of Object.entries(extra))
    checkConstraints(mustGet(operation.input, name).type, value, [name], violations);
  if (violations.length > 0) throw refuseInput(violations, resource.name);
  return perform(work, { operation, target, fields: {}, extra, depth: step.depth });
}
