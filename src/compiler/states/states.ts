import { z } from "zod";
import { listOutcomes } from "../../core/expression/check.js";
import type { Path } from "../../core/model/json.js";
import { bareOperation, creationOf } from "../../core/model/operations.js";
import {
  refTo,
  type Choice,
  type Resource,
  type State,
  type StateMachine,
  type Timer,
  type Transition,
} from "../../core/model/resource.js";
import { suggest, suggestUnquoting } from "../../core/model/suggest.js";
import { BOOLEAN, STRING, TIMESTAMP } from "../../core/model/value.js";
import { behaviourKeys } from "../service/behaviour.js";
import { findResource, type Context } from "../language/context.js";
import { findDependencies } from "../resources/invariants.js";
import { compileObjection, objectionKeys, type ObjectionSpec } from "../language/objections.js";
import { addField } from "../resources/resources.js";
import { operationScope } from "../language/scopes.js";
import { compileExpression, isExpression, type Site } from "../language/templates.js";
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
} from "../language/words.js";

const stateSchema = z.union([z.string().min(1), z.boolean()]);
const triggerSchema = z.union([z.boolean(), expression]).optional();

const transitionSchema = keys({
  from: oneOrMore(stateSchema).describe("The state, or states, that it can leave."),
  to: stateSchema.describe("The state that it enters, or an expression that gives it."),
  repeat: z
    .enum(["error", "ignore"])
    .optional()
    .describe("What a record gets that is in the `to` state already."),
  wrongState: z
    .union([
      z.string(),
      keys({ error: z.string().optional().describe("The error's name."), ...objectionKeys }),
    ])
    .optional()
    .describe("The error for a record in any other state. Default invalid_state."),
  onCreate: triggerSchema.describe("Runs as part of create: always, or when this is true."),
  onUpdate: triggerSchema.describe(
    "Runs as part of update: when the state field is sent with the `to` state, or when this is true.",
  ),
  after: positiveDuration
    .optional()
    .describe("Runs by itself this long after the record entered a `from` state."),
  at: expression.optional().describe("Runs by itself at this time, such as =self.ends_at."),
  ...behaviourKeys,
});

const machineSchema = keys({
  description,
  values: z.array(stateSchema).min(1).describe("Every state: names, or false and true."),
  initial: stateSchema.describe("The state of a new record, or an expression that gives it."),
  shownAs: z.string().min(1).optional().describe("The field's name in replies and events."),
  hidden: z.boolean().optional().describe("Leaves the field out of records on the wire."),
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
    for (const [field, { values, description: about, was, hidden, shownAs }] of resource
      ? Object.entries(machines)
      : []) {
      const at = ["states", name, field];
      values.forEach((value, index) => {
        if (values.indexOf(value) < index)
          context.reporter.report([...at, "values", index], "duplicate", `"${value}" is listed twice.`);
      });
      const names = values.filter((value) => typeof value === "string");
      if (names.length > 0 && names.length < values.length)
        context.reporter.report(
          [...at, "values"],
          "invalid_value",
          "States are all names, or false and true.",
          {
            hint: "Put names in quotes.",
          },
        );
      const type = names.length === 0 ? BOOLEAN : { ...STRING, enum: names };
      const flags = { hidden, wireName: shownAs, required: true, readOnly: true, filter: true };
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
      context.reporter.report(
        [...at, "input", name],
        "conflict",
        "A timer sends no input, so none can be required.",
        {
          onKey: true,
        },
      );
    }
  }
  if (spec.after !== undefined) {
    if (spec.at !== undefined)
      context.reporter.report([...at, "at"], "conflict", 'A timer has "after" or "at", not both.', {
        onKey: true,
      });
    return { kind: "after", milliseconds: toMilliseconds(spec.after) };
  }
  const scope = { self: refTo(resource) };
  const time = compileExpression(context, spec.at ?? "", [...at, "at"], { scope }, TIMESTAMP);
  return (
    time && { kind: "at", time, dependencies: findDependencies(context, resource, [time], [...at, "at"]) }
  );
}

function checkState(context: Context, { values }: MachineSpec, state: State, at: Path): State {
  const [name, known] = [String(state), values.map(String)];
  if (values.includes(state)) return state;
  if (!known.includes(name)) context.reporter.reportUnknown(at, "state", name, known);
  else
    context.reporter.report(at, "unknown_name", `There is no state ${JSON.stringify(state)}.`, {
      hint: suggestUnquoting(state) ?? "Put it in quotes.",
    });
  return state;
}

function compileTarget(
  context: Context,
  spec: MachineSpec,
  target: State,
  at: Path,
  site: Site,
): State | Choice {
  if (!isExpression(target)) return checkState(context, spec, target, at);
  const expression = compileExpression(
    context,
    target,
    at,
    site,
    typeof spec.values[0] === "boolean" ? BOOLEAN : STRING,
  );
  if (expression === undefined) return target;
  const outcomes = listOutcomes(expression);
  for (const { value, start, end } of outcomes ?? []) {
    if (spec.values.includes(value as State)) continue;
    const [name, known] = [String(value), spec.values.map(String)];
    context.reporter.reportInExpression(at, expression.source, {
      code: "unknown_name",
      message: `There is no state "${name}".`,
      hint: suggest(name, known),
      start,
      end,
    });
  }
  return {
    expression,
    among: spec.values.filter((state) => outcomes?.some(({ value }) => value === state) ?? true),
  };
}

function compileTransition(
  context: Context,
  resource: Resource,
  field: string,
  spec: MachineSpec,
  name: string,
  transition: TransitionSpec,
): Transition {
  const at = ["states", resource.name, field, "transitions", name];
  const { input } = resource.operations.get(name) ?? { input: new Map() };
  const operation = { ...bareOperation(resource.name, "transition", name), input };
  const site = { scope: operationScope(context, resource, operation) };
  const { wrongState } = transition;
  const objection = typeof wrongState === "string" ? { error: wrongState } : wrongState;
  const errorAt = typeof wrongState === "string" ? at : [...at, "wrongState"];
  const error = [
    objection?.error ?? "invalid_state",
    typeof wrongState === "string" ? "wrongState" : "error",
  ] as const;
  return {
    name,
    field,
    from: listOf(transition.from, [...at, "from"]).map(([state, place]) =>
      checkState(context, spec, state, place),
    ),
    to: compileTarget(context, spec, transition.to, [...at, "to"], site),
    timer: compileTimer(context, resource, transition, at),
    repeat: transition.repeat,
    wrongState:
      objection &&
      compileObjection(context, error, objection as ObjectionSpec, errorAt, site, [
        ...resource.fields.keys(),
        ...input.keys(),
      ]),
  };
}

/** The resource's operations must have their inputs by now. */
export function compileMachine(
  context: Context,
  resource: Resource,
  field: string,
  spec: MachineSpec,
): StateMachine {
  const at = ["states", resource.name, field];
  for (const [removed, state] of Object.entries(spec.replaced ?? {})) {
    checkState(context, spec, state, [...at, "replaced", removed]);
    if (spec.values.includes(removed))
      context.reporter.report([...at, "replaced", removed], "conflict", `"${removed}" is still a state.`, {
        onKey: true,
      });
  }
  return {
    field,
    values: spec.values,
    initial: compileTarget(context, spec, spec.initial, [...at, "initial"], {
      scope: operationScope(context, resource, creationOf(resource)),
    }),
    replaced: new Map(Object.entries(spec.replaced ?? {})),
    transitions: Object.entries(spec.transitions ?? {}).map(([name, transition]) =>
      compileTransition(context, resource, field, spec, name, transition),
    ),
  };
}
