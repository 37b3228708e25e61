import { z } from "zod";
import type { Path } from "../model/json.js";
import { refTo, type Resource, type Timer, type Transition } from "../model/resource.js";
import { TIMESTAMP } from "../model/value.js";
import { behaviourKeys } from "./behaviour.js";
import { findResource, type Context } from "./context.js";
import { addField } from "./resources.js";
import { compileExpression } from "./templates.js";
import {
  description,
  expression,
  identifier,
  keys,
  listOf,
  named,
  oneOrMore,
  positiveDuration,
  toMilliseconds,
} from "./words.js";

const transitionSchema = keys({
  from: oneOrMore(z.string()).describe("The state, or states, that it can leave."),
  to: z.string().describe("The state that it enters."),
  after: positiveDuration
    .optional()
    .describe("Runs by itself this long after the record entered a `from` state."),
  at: expression.optional().describe("Runs by itself at this time, such as =self.ends_at."),
  ...behaviourKeys,
});

const machineSchema = keys({
  description,
  values: z.array(z.string().min(1)).min(1).describe("Every state."),
  initial: z.string().describe("The state of a new record."),
  replaced: z
    .record(z.string(), z.string())
    .optional()
    .describe("From a removed state to the one that stored records take in its place."),
  was: z.string().optional().describe("The name that stored data has this field under."),
  transitions: named(transitionSchema, identifier).optional().describe("By name. Each is an operation."),
});

export const statesSchema = named(named(machineSchema, identifier));

export type StatesSpec = z.output<typeof statesSchema>;
export type MachineSpec = z.output<typeof machineSchema>;
type TransitionSpec = z.output<typeof transitionSchema>;

/** Adds each state field to its resource. */
export function declareStateFields(context: Context, specs: StatesSpec): void {
  for (const [name, machines] of Object.entries(specs)) {
    const resource = findResource(context, name, ["states", name], true);
    for (const [field, { values, description: about, was }] of resource ? Object.entries(machines) : []) {
      const at = ["states", name, field];
      values.forEach((value, index) => {
        if (values.indexOf(value) < index)
          context.reporter.report([...at, "values", index], `"${value}" is listed twice.`);
      });
      const type = { kind: "string", enum: values } as const;
      const flags = { required: true, readOnly: true, filter: true };
      if (resource)
        addField(
          context,
          resource,
          { name: field, type, role: "state", description: about, was, ...flags },
          at,
        );
    }
  }
}

function compileTimer(
  context: Context,
  resource: Resource,
  spec: TransitionSpec,
  at: Path,
): Timer | undefined {
  if (spec.after === undefined && spec.at === undefined) return undefined;
  for (const [name, input] of Object.entries(spec.input ?? {})) {
    if (input.required === true && input.default === undefined) {
      context.reporter.report([...at, "input", name], "A timer sends no input, so none can be required.", {
        onKey: true,
      });
    }
  }
  if (spec.after !== undefined) {
    if (spec.at !== undefined)
      context.reporter.report([...at, "at"], 'A timer has "after" or "at", not both.', { onKey: true });
    return { kind: "after", milliseconds: toMilliseconds(spec.after) };
  }
  const scope = { self: refTo(resource) };
  const time = compileExpression(context, spec.at ?? "", [...at, "at"], { scope }, TIMESTAMP);
  return time && { kind: "at", time };
}

export function compileTransitions(
  context: Context,
  resource: Resource,
  field: string,
  spec: MachineSpec,
): Transition[] {
  const at = ["states", resource.name, field];
  const checkState = (state: string, where: Path): string => {
    if (!spec.values.includes(state)) context.reporter.reportUnknown(where, "state", state, spec.values);
    return state;
  };
  checkState(spec.initial, [...at, "initial"]);
  for (const [removed, state] of Object.entries(spec.replaced ?? {})) {
    checkState(state, [...at, "replaced", removed]);
    if (spec.values.includes(removed))
      context.reporter.report([...at, "replaced", removed], `"${removed}" is still a state.`, {
        onKey: true,
      });
  }
  return Object.entries(spec.transitions ?? {}).map(([name, transition]) => {
    const where = [...at, "transitions", name];
    return {
      name,
      field,
      from: listOf(transition.from, [...where, "from"]).map(([state, place]) => checkState(state, place)),
      to: checkState(transition.to, [...where, "to"]),
      timer: compileTimer(context, resource, transition, where),
    };
  });
}
