// Transitions that a create or an update runs.
import { isAssignable } from "../../core/expression/check.js";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Operation, Resource, Trigger } from "../../core/model/resource.js";
import type { Field, Fields } from "../../core/model/value.js";
import type { Context } from "../language/context.js";
import { operationScope } from "../language/scopes.js";
import type { MachineSpec } from "../states/states.js";
import { compileCondition } from "../language/templates.js";

export interface TriggerSpec {
  readonly operation: Operation;
  readonly when: true | string;
  readonly at: Path;
}

/** A transition's keys that hang it on another operation, with that operation's name. */
export const TRIGGER_HOSTS = [
  ["onCreate", "create"],
  ["onUpdate", "update"],
] as const;

export function listTriggers(
  resource: Resource,
  key: (typeof TRIGGER_HOSTS)[number][0],
  machines: Record<string, MachineSpec> = {},
): TriggerSpec[] {
  return Object.entries(machines).flatMap(([field, { transitions = {} }]) =>
    Object.entries(transitions).flatMap(([name, { [key]: when = false }]) => {
      const operation = resource.operations.get(name);
      return when === false || operation?.transition === undefined
        ? []
        : [{ operation, when, at: ["states", resource.name, field, "transitions", name, key] }];
    }),
  );
}

/** What `host` must take besides its own input: the transitions' inputs, and a state field that is set by value. */
export function inputsForTriggers(
  context: Context,
  resource: Resource,
  host: Operation,
  triggers: readonly TriggerSpec[],
): Fields {
  const inputs = new Map<string, Field>();
  for (const {
    operation: { transition, input },
    when,
    at,
  } of triggers) {
    if (when === true && host.takes === "patch" && transition !== undefined) {
      const { name, type } = mustGet(resource.fields, transition.field);
      if (typeof transition.to === "object")
        context.reporter.report(
          at,
          "conflict",
          'A transition whose "to" is an expression cannot be asked for by value.',
          { hint: "Give a condition here." },
        );
      inputs.set(name, {
        name,
        type,
        role: "data",
        required: false,
        description: "The state to move the record to.",
      });
    }
    for (const field of input.values()) {
      const own = resource.fields.get(field.name);
      const twin =
        host.input.get(field.name) ?? (own?.readOnly === true ? undefined : own) ?? inputs.get(field.name);
      if (twin === undefined) inputs.set(field.name, { ...field, required: false, default: undefined });
      else if (twin.type.kind !== field.type.kind || !isAssignable(twin.type, field.type))
        context.reporter.report(
          at,
          "wrong_type",
          `${host.id} takes "${field.name}" with another type than this transition's input.`,
          { onKey: true },
        );
      // Transitions may differ in what they accept, so each checks its own constraints when it runs.
      else if (twin === inputs.get(field.name) && twin.type.kind === "string")
        inputs.set(field.name, { ...twin, type: { kind: "string" } });
    }
  }
  return inputs;
}

export function compileTriggers(
  context: Context,
  resource: Resource,
  host: Operation,
  triggers: readonly TriggerSpec[],
): Trigger[] | undefined {
  const site = { scope: operationScope(context, resource, host) };
  if (triggers.length === 0) return undefined;
  return triggers.map(({ operation, when, at }) => ({
    operation: operation.id,
    when: when === true ? undefined : compileCondition(context, when, at, site).expression,
  }));
}
