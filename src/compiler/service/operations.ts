import { outlineEffect } from "../../core/model/effects.js";
import { getOwn } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { bareOperation, creationOf, creatorOf } from "../../core/model/operations.js";
import type { Operation } from "../../core/model/resource.js";
import { ANY_JSON, TIMESTAMP } from "../../core/model/value.js";
import { compileBehaviour } from "./behaviour.js";
import { declareBuiltIn, listDeclarations } from "./declarations.js";
import type { Context, DraftResource } from "../language/context.js";
import { withDefault } from "../resources/fields.js";
import { compileInvariants } from "../resources/invariants.js";
import { checkMembers, compileMembers, compileShape } from "../resources/members.js";
import { inputsForChildren, type IsFilled } from "../resources/relations.js";
import type { RecordsSpec, ResourcesSpec } from "../resources/resources.js";
import { checkSingle } from "../resources/single.js";
import { operationScope } from "../language/scopes.js";
import { checkSetOrder } from "./set-order.js";
import { compileMachine, type StatesSpec } from "../states/states.js";
import { compileTemplate } from "../language/templates.js";
import { compileTriggers, inputsForTriggers, listTriggers, TRIGGER_HOSTS } from "./triggers.js";
import { compileInput, declareAction, declareServiceActions, type ActionSpec } from "./actions.js";
import { compileWatch, declareWatch } from "./watch.js";
import { checkEffectKeys } from "./effects/create.js";

/** The stored record's type is known only to the database, so `old` is checked when a migration is planned. */
const BACKFILL_SCOPE = { old: ANY_JSON, now: TIMESTAMP };

function compileDefaults(context: Context, resource: DraftResource, resources: ResourcesSpec): void {
  const scope = operationScope(context, resource, creationOf(resource));
  for (const [name, spec] of Object.entries(resources[resource.name]?.fields ?? {})) {
    const field = resource.fields.get(name);
    const at = ["resources", resource.name, "fields", name];
    if (field?.role !== "data" && (field?.role !== "id" || resource.id.kind !== "client")) continue;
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
  const create = creatorOf(resource);
  if (create === undefined || createdByEffects.has(create.id) || context.reporter.failed) return;
  for (const field of resource.fields.values()) {
    const filled =
      field.default !== undefined ||
      field.generate !== undefined ||
      field.counter !== undefined ||
      create.set.has(field.name);
    if (field.role !== "data" || !field.required || field.readOnly !== true || filled) continue;
    const at = ["resources", resource.name, "fields", field.name];
    const hint = 'Give it a "default", or write it in the "set" of create.';
    context.reporter.report(
      at,
      "missing_key",
      `"${field.name}" is required and read-only, and nothing fills it.`,
      {
        hint,
        onKey: true,
      },
    );
  }
}

function register(context: Context, resource: DraftResource, operation: Operation): void {
  resource.operations.set(operation.name, operation);
  context.operations.set(operation.id, operation);
}

function compileStates(context: Context, resource: DraftResource, machines: StatesSpec[string] = {}): void {
  for (const [field, spec] of Object.entries(machines)) {
    const machine = compileMachine(context, resource, field, spec);
    resource.states.push(machine);
    for (const transition of machine.transitions) {
      const operation = resource.operations.get(transition.name);
      if (operation?.kind === "transition") register(context, resource, { transition, ...operation });
    }
  }
  for (const [key, name] of TRIGGER_HOSTS) {
    const [host, triggers] = [resource.operations.get(name), listTriggers(resource, key, machines)];
    if (host === undefined) {
      for (const { at } of triggers)
        context.reporter.report(at, "unknown_name", `${resource.name} has no ${name}.`, { onKey: true });
      continue;
    }
    const extended = {
      ...host,
      input: new Map([...host.input, ...inputsForTriggers(context, resource, host, triggers)]),
    };
    register(context, resource, {
      ...extended,
      triggers: compileTriggers(context, resource, extended, triggers),
    });
  }
}

function addChildInputs(context: Context, specs: ResourcesSpec): void {
  const isFilled: IsFilled = ({ name }, field) => {
    const create = specs[name]?.operations?.create;
    return typeof create === "object" && create.set?.[field] !== undefined;
  };
  const inputs = [...context.resources.values()].map(
    (resource) => [resource, inputsForChildren(context, resource, isFilled)] as const,
  );
  for (const [resource, added] of inputs) {
    const create = creatorOf(resource);
    if (create === undefined) continue;
    for (const name of added.keys()) {
      if (create.input.has(name))
        context.reporter.report(
          ["resources", resource.name, "children", name],
          "duplicate",
          `${create.id} has an input "${name}" already.`,
          { onKey: true },
        );
    }
    register(context, resource, { ...create, input: new Map([...create.input, ...added]) });
  }
}

/** Adds every operation and rule: first names and inputs, then the expressions, which may refer to any of them. */
export function compileOperations(
  context: Context,
  resources: ResourcesSpec,
  states: StatesSpec,
  shared: RecordsSpec = {},
  actions?: Record<string, ActionSpec>,
): void {
  const all = [...context.resources.values()];
  const declared = all.map((resource) => {
    const declarations = listDeclarations(
      context,
      resource,
      resources[resource.name],
      getOwn(states, resource.name),
    );
    for (const { name, kind, spec, at } of declarations) {
      if (kind === "watch") declareWatch(context, resource, spec, at);
      const input = compileInput(context, spec, at);
      register(context, resource, {
        ...bareOperation(resource.name, kind, name),
        declaredAt: at,
        description: spec.description,
        input,
        ...declareAction(context, spec, at, spec.flow),
        ...(resource.namesRoutes && declareBuiltIn({ kind }, spec)),
      });
    }
    return { resource, declarations };
  });
  const compileServiceActions = declareServiceActions(context, actions);
  for (const resource of all) compileDefaults(context, resource, resources);
  for (const resource of all) compileMembers(context, resource, resources[resource.name]?.fields);
  for (const resource of all) compileStates(context, resource, getOwn(states, resource.name));
  addChildInputs(context, resources);
  for (const { resource, declarations } of declared) {
    for (const { name, spec, at } of declarations) {
      const operation = mustGet(resource.operations, name);
      register(context, resource, {
        ...operation,
        ...compileBehaviour(context, resource, operation, spec, at),
        ...(operation.kind === "watch" && compileWatch(context, resource, spec, at)),
      });
      checkSetOrder(context, resource, mustGet(resource.operations, name), at);
    }
  }
  compileServiceActions();
  const targets = new Set(
    [...context.operations.values()].flatMap(({ effects }) =>
      effects.flatMap((effect) => outlineEffect(effect).runs),
    ),
  );
  for (const resource of all) {
    const spec = resources[resource.name];
    compileInvariants(context, resource, spec?.invariants);
    if (spec?.shape !== undefined)
      compileShape(context, resource, spec.shape, ["resources", resource.name, "shape"]);
    else if (shared.shape !== undefined && !resource.builtIn)
      compileShape(context, resource, shared.shape, ["service", "records", "shape"]);
    checkMembers(context, resource);
    checkSingle(context, resource, spec);
    checkRequiredFields(context, resource, targets);
  }
  checkEffectKeys(context);
}
