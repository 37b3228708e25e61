// The steps that every write goes through, whether a request, an effect or a timer started it.
import { evaluateCondition, evaluateValue, type Variables } from "../expression/evaluate.js";
import { Refusal, refuseInput, SpecFault } from "../model/errors.js";
import { mustGet } from "../model/model.js";
import { idOf, type Effect, type Operation, type StoredRecord } from "../model/resource.js";
import type { Id, Value, Values } from "../model/value.js";
import { missing } from "../values/constraints.js";
import { checkAllowed } from "./access.js";
import { computeFields, draftRecord } from "./assign.js";
import type { Input } from "./input.js";
import { checkUnreferenced } from "./refs.js";
import { removeRecord, saveRecord } from "./save.js";
import type { Work } from "./work.js";

/** How far effects may set off further effects, and how many changes one commit may hold. */
export const EFFECT_LIMITS = { depth: 16, changes: 10_000 } as const;

/** The operation's own `from` or `require` turned it down. */
export class Unmet extends Refusal {}

export interface Step extends Input {
  readonly operation: Operation;
  /** Absent for `create`. */
  readonly target?: StoredRecord;
  /** Zero for the operation that was asked for; effects count up from there. */
  readonly depth: number;
}

async function checkConditions(
  work: Work,
  { operation, target, depth }: Step,
  variables: Variables,
): Promise<void> {
  const { transition, resource } = operation;
  const refuse = (code: string, message: string): Refusal =>
    new (depth === 0 ? Unmet : Refusal)(code, message, { resource });
  if (transition !== undefined && !transition.from.includes(target?.values[transition.field] as string)) {
    throw refuse("invalid_state", `The ${resource} is not in a state that allows ${operation.name}.`);
  }
  if (depth > 0 && operation.kind === "update") return;
  for (const { that, else: code } of operation.require) {
    if (await work.records.resolve(() => evaluateCondition(that, variables, work.records))) continue;
    throw refuse(code, `The ${resource} does not meet a condition of ${operation.name}.`);
  }
}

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

/** The pointers of an effect's violations would name fields that the request does not have. */
function blameEffect(error: unknown, operation: Operation): unknown {
  if (!(error instanceof Refusal) || error.facts.violations === undefined) return error;
  const violations = error.facts.violations.map(({ path, code, detail }) => ({
    path: [],
    code,
    detail:
      path.length === 0 ? detail : `cannot be applied: ${[operation.resource, ...path].join(".")} ${detail}`,
  }));
  return new Refusal(error.code, error.message, { ...error.facts, violations });
}

async function runEffect(work: Work, effect: Effect, variables: Variables, depth: number): Promise<void> {
  const { records, model } = work;
  const { when, target: pointer } = effect;
  if (when !== undefined && !(await records.resolve(() => evaluateCondition(when, variables, records))))
    return;
  if (depth > EFFECT_LIMITS.depth || work.changes.length >= EFFECT_LIMITS.changes) {
    throw new SpecFault(
      effect.place,
      `effects go more than ${EFFECT_LIMITS.depth} deep or past ${EFFECT_LIMITS.changes} changes`,
    );
  }
  const operation = mustGet(model.operations, effect.operation);
  const resource = mustGet(model.resources, operation.resource);
  const id =
    pointer && (await records.resolve(() => evaluateValue(pointer, pointer.type, variables, records)));
  const target = id === undefined ? undefined : await records.get(resource, id as Id);
  // An optional ref that is unset leaves nothing to change.
  if (pointer !== undefined && target === undefined) return;
  try {
    const fields = await computeFields(work, resource.fields, effect.set, variables);
    const extra = completeInput(
      operation,
      await computeFields(work, operation.input, effect.input, variables),
    );
    await applyStep(work, { operation, target, fields, extra, depth });
  } catch (error) {
    throw blameEffect(error, operation);
  }
}

/** Runs one writing operation with all its effects, and gives the record as they leave it. */
export async function applyStep(work: Work, step: Step): Promise<StoredRecord> {
  const { operation, target, depth } = step;
  const { transition } = operation;
  const resource = mustGet(work.model.resources, operation.resource);
  const common = { ...work.variables, input: { ...step.fields, ...step.extra } };
  const self = target?.values ?? (await draftRecord(work, resource, step.fields, common));
  const next =
    target === undefined
      ? self
      : { ...self, ...step.fields, ...(transition && { [transition.field]: transition.to }) };
  const variables = { ...common, self, next };

  if (depth === 0) await checkAllowed(work, operation, variables);
  await checkConditions(work, step, variables);

  let record: StoredRecord;
  if (operation.kind === "delete" && target !== undefined) {
    await removeRecord(work, resource, operation, (record = target));
  } else {
    const values =
      operation.set.size === 0
        ? next
        : { ...next, ...(await computeFields(work, resource.fields, operation.set, variables)) };
    record = await saveRecord(work, resource, operation, target, values);
    if (record === target && Object.keys(step.extra).length === 0) return record;
  }

  const id = idOf(resource, self);
  for (const effect of operation.effects) {
    await runEffect(work, effect, { ...common, self: record.values, next: record.values }, depth + 1);
    record = (await work.records.get(resource, id)) ?? record;
  }
  if (operation.kind === "delete") await checkUnreferenced(work, resource, id);
  return record;
}
