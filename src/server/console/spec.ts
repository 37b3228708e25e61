// The model, as plain data for the browser.
import { pluralise } from "../../compiler/endpoints/conventional.js";
import { treeOf, type Node } from "../../core/expression/syntax.js";
import { ACCOUNT, TENANT_RESOURCE } from "../../core/model/accounts.js";
import { listKeySchemes } from "../../core/model/auth.js";
import { PARTS, type Model, type Part } from "../../core/model/model.js";
import { listServiceActions } from "../../core/model/operations.js";
import {
  membersOf,
  resourceOf,
  soleIdOf,
  statesOf,
  type Choice,
  type Operation,
  type Resource,
  type State,
  type StateMachine,
  type Timer,
} from "../../core/model/resource.js";
import { saySchedule } from "../../core/model/schedule.js";
import { formatDuration, formatSize } from "../../core/values/units.js";
import { describeField, isBrowsable, isOffered, isRouted, listInputs, describeSubject } from "./fields.js";
import { findNaming } from "./labels.js";
import { describeReports } from "./reports.js";
import { describeRoutes } from "./reference.js";
import type { MachineView, OperationView, ResourceView, SpecView } from "./types.js";

function describeTimer(timer: Timer): string {
  return timer.kind === "after" ? `after ${formatDuration(timer.milliseconds)}` : `at ${timer.time.source}`;
}

/** The values that an expression can give, where its form tells: choices among literals, and lookups in a literal map. */
function listPossible(node: Node): unknown[] | undefined {
  if (node.op === "value") return [node.args];
  const [owner] = node.op === "[]" || node.op === "[?]" ? node.args : [];
  let parts: readonly Node[] | undefined;
  if (node.op === "?:") parts = node.args.slice(1);
  else if (node.op === "rcall" && node.args[0] === "orValue") parts = [node.args[1], ...node.args[2]];
  else if (owner?.op === "map") parts = owner.args.map(([, value]) => value);
  const all = parts?.map(listPossible);
  return all === undefined || all.includes(undefined) ? undefined : all.flat();
}

function listEnds(target: State | Choice): string[] {
  const possible = typeof target === "object" ? listPossible(treeOf(target.expression)) : undefined;
  return statesOf(target)
    .filter((state) => possible?.includes(state) !== false)
    .map(String);
}

function describeMachine({ field, values, initial, transitions }: StateMachine): MachineView {
  return {
    field,
    values: values.map(String),
    initial: listEnds(initial),
    transitions: transitions.map(({ name, from, to, timer }) => ({
      name,
      from: from.map(String),
      to: listEnds(to),
      timer: timer && describeTimer(timer),
    })),
  };
}

function describeOperations(model: Model, operations: Iterable<Operation>): OperationView[] {
  return [...operations]
    .filter((operation) => isOffered(model, operation))
    .map((operation) => ({
      id: operation.id,
      name: operation.name,
      takes: operation.takes,
      does: operation.does,
      finds: operation.finds,
      erases: operation.erases,
      description: operation.description,
      routed: isRouted(model, operation),
      subject: describeSubject(model, operation),
      answers: operation.returns !== undefined,
      inputs: listInputs(resourceOf(model.resources, operation), operation).map(describeField),
    }));
}

function describeResource(model: Model, resource: Resource): ResourceView {
  return {
    name: resource.name,
    plural: soleIdOf(resource) === undefined ? pluralise(resource.name) : resource.name,
    description: resource.description,
    builtIn: resource.builtIn,
    idField: resource.id.field,
    createdField: resource.createdField,
    trash: resource.trash === undefined ? undefined : formatDuration(resource.trash),
    fields: [...membersOf(resource).values()].filter(({ role }) => role !== "children").map(describeField),
    naming: findNaming(resource),
    hasHistory: resource.history !== undefined,
    emits: [...resource.operations.values()].some(({ id }) => model.events.emittedBy.has(id)),
    reports: describeReports(model, resource),
    machines: resource.states.map(describeMachine),
    operations: describeOperations(model, resource.operations.values()),
  };
}

function listFacts({
  service,
  resources,
  endpoints,
  auth,
  events,
  errors,
  limits,
  versions,
}: Model): Record<Part, string[]> {
  const own = [...resources.values()].filter((resource) => isBrowsable(resource) && !resource.builtIn);
  const routes = endpoints.routes.length + endpoints.plainRoutes.length;
  const admits = {
    open: ["dev admits anyone", "serve refuses to start"],
    none: ["admits anyone"],
    schemes: [],
  };
  return {
    service: [service.name],
    resources: own.map(({ name }) => name),
    states: own.flatMap(({ name, states }) => states.map(({ field }) => `${name}.${field}`)),
    endpoints: [
      `${routes}${endpoints.conventional ? " conventional" : ""} ${routes === 1 ? "route" : "routes"}`,
      `under ${endpoints.base || "/"}`,
    ],
    auth: [
      ...admits[auth.mode],
      ...auth.schemes.map(({ name, type }) => `${name} (${type})`),
      ...auth.roles.map((role) => `role ${role}`),
    ],
    events: [...events.types.keys()],
    errors: [
      errors.mediaType,
      ...[...errors.codes.values()].filter(({ builtIn }) => !builtIn).map(({ name }) => name),
    ],
    limits: [
      `body ${formatSize(limits.body)}`,
      `time-out ${formatDuration(limits.timeout)}`,
      ...limits.rates.map(({ name, requests, per }) => `${name}: ${requests} per ${formatDuration(per)}`),
    ],
    versions: versions.declared ? [...versions.all.keys()] : ["one version"],
  };
}

export function describeSpec(model: Model): SpecView {
  const facts = listFacts(model);
  const { versions, auth, events } = model;
  const { subscriptions } = events.webhooks;
  return {
    name: model.service.name,
    summary: model.service.summary,
    parts: (Object.entries(PARTS) as [Part, string][]).map(([key, title]) => ({
      key,
      title,
      declared: model.declared.has(key),
      facts: facts[key],
    })),
    resources: [...model.resources.values()].filter(isBrowsable).map((one) => describeResource(model, one)),
    actions: describeOperations(model, listServiceActions(model.operations)),
    schedules: [...model.operations.values()].flatMap(({ id, resource, schedule }) =>
      schedule === undefined
        ? []
        : {
            operation: id,
            each: schedule.kind === "cron" ? "tenant" : resource,
            times: saySchedule(schedule, String),
          },
    ),
    routes: describeRoutes(model),
    eventTypes: [...events.types.keys()],
    subscriptions: subscriptions && { resource: subscriptions.resource, url: subscriptions.url },
    hasAccounts: model.resources.has(ACCOUNT),
    suspends: model.resources.has(TENANT_RESOURCE),
    roles: auth.roles,
    keySchemes: listKeySchemes(auth).map(({ name }) => name),
    headers:
      versions.declared && versions.header !== undefined ? { [versions.header]: versions.current.name } : {},
    errors: [...model.errors.codes.values()]
      .map(({ name, status, code }) => ({
        name,
        status,
        code: code.kind === "literal" ? code.value : "(computed)",
      }))
      .toSorted((a, b) => a.status - b.status),
  };
}
