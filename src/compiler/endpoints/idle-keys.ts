// Settings that other settings leave with nothing to do. One that several routes share is idle only if it is for all.
import type { Route } from "../../core/model/endpoints.js";
import { keepsFiles } from "../../core/model/files.js";
import { isSame, type Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { bodyPath, toBodyPath } from "../../core/model/requests.js";
import { placeInputs } from "../../core/versions/places.js";
import type { ListSpec } from "./lists.js";
import type { Reporter } from "../language/reporter.js";
import type { Spec } from "../schema.js";
import { formatDuration } from "../../core/values/units.js";

function checkList(reporter: Reporter, spec: ListSpec | undefined, at: Path, routes: readonly Route[]): void {
  const lists = routes.filter(({ operation }) => operation.target === "many");
  if (spec === undefined || lists.length === 0) return;
  const needs = (written: unknown, path: Path, why: string, uses: (route: Route) => boolean): void => {
    if (written !== undefined && !lists.some(uses)) reporter.reportIdle([...at, "list", ...path], why);
  };
  for (const way of ["cursor", "id", "offset", "page"] as const)
    needs(spec[way], [way], `unless "by" has ${way}`, ({ list }) => list.by.includes(way));
  const sorts = ({ list }: Route): boolean => list.sort.name !== undefined;
  needs(spec.sort?.values, ["sort", "values"], "without a parameter to sort by", sorts);
  needs(
    spec.sort?.direction?.separator || undefined,
    ["sort", "direction", "separator"],
    "without a parameter to sort by",
    sorts,
  );
  needs(
    spec.expandPrefix || undefined,
    ["expandPrefix"],
    'while "expand" is off',
    ({ expand }) => expand !== undefined,
  );
  for (const word of ["ascending", "descending"] as const)
    needs(
      spec.sort?.direction?.[word],
      ["sort", "direction", word],
      'without a "name" or a "separator"',
      ({ list }) => (list.sort.direction.name ?? list.sort.direction.separator) !== undefined,
    );
  needs(
    spec.limit?.above,
    ["limit", "above"],
    "without a parameter for the limit",
    ({ list }) => list.limit.name !== undefined,
  );
  const exports = ({ list }: Route): boolean => list.export === true;
  needs(
    spec.export || undefined,
    ["export"],
    "where no reply shows =items as they are, unless a route asks",
    exports,
  );
  const searches = ({ list }: Route): boolean => list.search !== undefined;
  needs(spec.search || undefined, ["search"], 'unless a field is marked "search"', searches);
  needs(
    spec.sort?.relevance || undefined,
    ["sort", "relevance"],
    "without a search, or with paging by id",
    ({ list }) => list.sort.relevance !== undefined,
  );
  needs(spec.links, ["links"], "unless the reply reads a link, such as page.next", ({ list }) => list.linked);
  for (const [name, filter] of Object.entries(spec.filters ?? {})) {
    const { separator, operator = "in" } = typeof filter === "object" ? filter : {};
    needs(
      separator,
      ["filters", name, "separator"],
      `with the operator ${operator}`,
      () => operator === "in" || operator === "all",
    );
  }
}

function checkEndpoints(reporter: Reporter, spec: NonNullable<Spec["endpoints"]>, model: Model): void {
  const { routes } = model.endpoints;
  checkList(reporter, spec.list, ["endpoints"], routes);
  for (const [name, { list }] of Object.entries(spec.resources ?? {}))
    checkList(
      reporter,
      list,
      ["endpoints", "resources", name],
      routes.filter(({ operation }) => operation.resource === name),
    );
  for (const route of routes) {
    const at = reporter.pathOf(route) ?? [];
    const own = [spec.routes?.[at[2] ?? ""]].flat()[route.entry?.index ?? 0];
    if (typeof own !== "object") continue;
    checkList(reporter, own.list, at, [route]);
    for (const key of route.operation.output === "stream" ? (["status", "mediaType", "body"] as const) : [])
      if (own[key] !== undefined) reporter.reportIdle([...at, key], "on a stream of events");
    const ignored = (own.request?.ignore ?? []).map((name) => toBodyPath(route.request, name));
    const inputs = ignored.length === 0 ? [] : placeInputs(model, route, model.versions.current).body.placed;
    const taken = inputs.find(
      (field) =>
        field.readOnly !== true && ignored.some((path) => isSame(path, bodyPath(route.request, field))),
    );
    if (taken) reporter.reportIdle([...at, "request", "ignore"], `on "${taken.name}", which is an input`);
  }
}

function checkLimits(reporter: Reporter, spec: NonNullable<Spec["limits"]>, model: Model): void {
  const { limits } = model;
  for (const key of keepsFiles(model) ? [] : (["storage", "links"] as const))
    if (spec[key] !== undefined) reporter.reportIdle(["limits", key], "without a field that holds files");
  for (const key of limits.rates.length === 0 ? (["report", "headers"] as const) : [])
    if (spec[key] !== undefined && !isSame(spec[key], {}))
      reporter.reportIdle(["limits", key], 'without "rate"');
  const { operations, status } = spec.idempotency || {};
  const { repeat, mismatch } = limits.idempotency;
  if (operations !== undefined && limits.idempotency.operations.size === 0)
    reporter.reportIdle(["limits", "idempotency", "operations"], "on reads, which take no key");
  if (status !== undefined && repeat === "refuse" && mismatch === "refuse")
    reporter.reportIdle(["limits", "idempotency", "status"], "where nothing is replayed");
}

function checkEvents(reporter: Reporter, spec: NonNullable<Spec["events"]>, { events }: Model): void {
  for (const key of events.types.size === 0 ? Object.keys(spec) : [])
    if (key !== "types") reporter.reportIdle(["events", key], "without event types");
  const { disableAfter = "never" } = spec.webhooks?.subscriptions || {};
  const { subscriptions, destinations } = events.webhooks;
  for (const [type, own] of subscriptions || destinations.size > 0 ? [] : Object.entries(spec.types ?? {}))
    if (typeof own === "object" && "retries" in own)
      reporter.reportIdle(["events", "types", type, "retries"], "without webhooks");
  if (disableAfter !== "never" && subscriptions !== undefined && subscriptions.enabled === undefined)
    reporter.reportIdle(
      ["events", "webhooks", "subscriptions", "disableAfter"],
      'without an "enabled" field',
    );
}

/** A request's own time-out would end the code first. */
function checkTimeouts(reporter: Reporter, { endpoints, limits }: Model): void {
  for (const { code, declaredAt } of new Set(endpoints.routes.map(({ operation }) => operation))) {
    const at = [...declaredAt, "timeout"];
    if (code !== undefined && code.timeout > limits.timeout && reporter.textOf(at) !== undefined)
      reporter.reportIdle(
        at,
        `on a request, which limits.timeout ends after ${formatDuration(limits.timeout)}`,
      );
  }
}

/** `spec` is what was written, without the defaults. */
export function checkIdleKeys(reporter: Reporter, spec: Spec, model: Model): void {
  checkEndpoints(reporter, spec.endpoints ?? {}, model);
  checkLimits(reporter, spec.limits ?? {}, model);
  checkTimeouts(reporter, model);
  checkEvents(reporter, spec.events ?? {}, model);
}
