import type { Path } from "../model/json.js";
import { mustGet } from "../model/model.js";
import type { Operation, OperationKind, Transition } from "../model/resource.js";
import { ANY_JSON, TIMESTAMP } from "../model/value.js";
import { compileBehaviour, type BehaviourSpec } from "./behaviour.js";
import type { Context, DraftResource } from "./context.js";
import { compileFields, withDefault } from "./fields.js";
import type { ResourcesSpec } from "./resources.js";
import { operationScope } from "./scopes.js";
import { compileTransitions, type StatesSpec } from "./states.js";
import { compileTemplate } from "./templates.js";

/** The stored record's type is known only to the database, so `old` is checked when a migration is planned. */
const BACKFILL_SCOPE = { old: ANY_JSON, now: TIMESTAMP };

const STANDARD = ["create", "get", "list", "update", "delete"] as const;

interface Declaration {
  readonly name: string;
  readonly kind: OperationKind;
  readonly spec: BehaviourSpec;
  readonly at: Path;
  readonly transition?: Transition;
}

function listDeclarations(
  context: Context,
  resource: DraftResource,
  resources: ResourcesSpec,
  states: StatesSpec,
): Declaration[] {
  const declarations = STANDARD.flatMap((name): Declaration[] => {
    const spec = resources[resource.name]?.operations?.[name] ?? true;
    const at = ["resources", resource.name, "operations", name];
    return spec === false ? [] : [{ name, kind: name, spec: spec === true ? {} : spec, at }];
  });
  const machines = Object.hasOwn(states, resource.name) ? states[resource.name] : undefined;
  for (const [field, machine] of Object.entries(machines ?? {})) {
    const transitions = compileTransitions(context, resource, field, machine);
    resource.states.push({
      field,
      values: machine.values,
      initial: machine.initial,
      transitions,
      replaced: new Map(Object.entries(machine.replaced ?? {})),
    });
    for (const transition of transitions) {
      const { name } = transition;
      const at = ["states", resource.name, field, "transitions", name];
      if ([...STANDARD, ...declarations.map((other) => other.name)].includes(name)) {
        context.reporter.report(at, `${resource.name} has an operation "${name}" already.`, { onKey: true });
      } else {
        declarations.push({
          name,
          kind: "transition",
          spec: machine.transitions?.[name] ?? {},
          at,
          transition,
        });
      }
    }
  }
  return declarations;
}

function compileDefaults(context: Context, resource: DraftResource, resources: ResourcesSpec): void {
  const input = resource.operations.get("create")?.input ?? new Map();
  const scope = operationScope(context, resource, { kind: "create", input });
  for (const [name, spec] of Object.entries(resources[resource.name]?.fields ?? {})) {
    const field = resource.fields.get(name);
    const at = ["resources", resource.name, "fields", name];
    if (field?.role !== "data") continue;
    const backfill =
      spec.backfill === undefined
        ? undefined
        : compileTemplate(context, spec.backfill, [...at, "backfill"], { scope: BACKFILL_SCOPE }, field.type);
    resource.fields.set(name, { ...withDefault(context, field, spec, at, scope), backfill });
  }
}

/** A field that no request may write and nothing fills would make every `create` fail. */
function checkRequiredFields(
  context: Context,
  resource: DraftResource,
  createdByEffects: ReadonlySet<string>,
): void {
  const create = resource.operations.get("create");
  if (create === undefined || createdByEffects.has(create.id) || context.reporter.failed) return;
  for (const field of resource.fields.values()) {
    const filled = field.default !== undefined || field.generate !== undefined || create.set.has(field.name);
    if (field.role !== "data" || !field.required || field.readOnly !== true || filled) continue;
    const at = ["resources", resource.name, "fields", field.name];
    const hint = 'Give it a "default", or write it in the "set" of create.';
    context.reporter.report(at, `"${field.name}" is required and read-only, and nothing fills it.`, {
      hint,
      onKey: true,
    });
  }
}

/** Adds every operation: first their names and inputs, then what they do, which may refer to any other. */
export function compileOperations(context: Context, resources: ResourcesSpec, states: StatesSpec): void {
  const register = (resource: DraftResource, operation: Operation): void => {
    resource.operations.set(operation.name, operation);
    context.operations.set(operation.id, operation);
  };
  const declared = [...context.resources.values()].map((resource) => {
    const declarations = listDeclarations(context, resource, resources, states);
    for (const { name, kind, spec, at, transition } of declarations) {
      const input = compileFields(context, spec.input, [...at, "input"], "input");
      const identity = { id: `${resource.name}.${name}`, resource: resource.name, name, kind, transition };
      register(resource, {
        ...identity,
        description: spec.description,
        input,
        require: [],
        set: new Map(),
        effects: [],
      });
    }
    return { resource, declarations };
  });
  for (const { resource } of declared) compileDefaults(context, resource, resources);
  for (const { resource, declarations } of declared) {
    for (const { name, spec, at } of declarations) {
      const operation = mustGet(resource.operations, name);
      register(resource, { ...operation, ...compileBehaviour(context, resource, operation, spec, at) });
    }
  }
  const targets = new Set(
    [...context.operations.values()].flatMap(({ effects }) => effects.map((e) => e.operation)),
  );
  for (const { resource } of declared) checkRequiredFields(context, resource, targets);
}
