// The model, as plain data for the browser.
import { listKeySchemes } from "../../core/model/auth.js";
import { PARTS, type Model, type Part } from "../../core/model/model.js";
import { listServiceActions } from "../../core/model/operations.js";
import {
  membersOf,
  resourceOf,
  statesOf,
  type Operation,
  type Resource,
  type StateMachine,
  type Timer,
} from "../../core/model/resource.js";
import { saySchedule } from "../../core/model/schedule.js";
import { formatDuration, formatSize } from "../../core/values/units.js";
import { describeField, isBrowsable, isOffered, isRouted, listInputs, readsCaller } from "./fields.js";
import { describeRoutes } from "./reference.js";
import type { MachineView, OperationView, ResourceView, SpecView } from "./types.js";

function describeTimer(timer: Timer): string {
  return timer.kind === "after" ? `after ${formatDuration(timer.milliseconds)}` : `at ${timer.time.source}`;
}

function describeMachine({ field, values, initial, transitions }: StateMachine): MachineView {
  return {
    field,
    values: values.map(String),
    initial: statesOf(initial).map(String),
    transitions: transitions.map(({ name, from, to, timer }) => ({
      name,
      from: from.map(String),
      to: statesOf(to).map(String),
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
      readsCaller: readsCaller(model, operation),
      answers: operation.returns !== undefined,
      inputs: listInputs(resourceOf(model.resources, operation), operation).map(describeField),
    }));
}

function describeResource(model: Model, resource: Resource): ResourceView {
  return {
    name: resource.name,
    description: resource.description,
    builtIn: resource.builtIn,
    idField: resource.id.field,
    createdField: resource.createdField,
    trash: resource.trash === undefined ? undefined : formatDuration(resource.trash),
    fields: [...membersOf(resource).values()].filter(({ role }) => role !== "children").map(describeField),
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
