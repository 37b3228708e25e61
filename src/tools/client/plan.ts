// What a generated client needs to know of its service.
import { isAccountScheme, SESSION_PREFIX } from "../../core/model/accounts.js";
import { isSignedOnly, schemesOf } from "../../core/model/auth.js";
import {
  entriesOf,
  gatherChoices,
  LONGEST_WAIT,
  PATH_PARAMETER,
  type PlainRoute,
  type Route,
} from "../../core/model/endpoints.js";
import type { ErrorCode } from "../../core/model/errors.js";
import { getOwn, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { BATCH } from "../../core/model/operations.js";
import { tenantHeaderOf } from "../../core/model/reach.js";
import { isPointer, toBodyPath } from "../../core/model/requests.js";
import type { Operation } from "../../core/model/resource.js";
import type { Template } from "../../core/model/value.js";
import { VERSION_PARAMETER, type Version } from "../../core/model/versions.js";
import { errorOf, errorsOf, routesOf } from "../../core/versions/view.js";
import { takesParts, transferOf, type Transfer } from "../../core/wire/files.js";
import { planPaging } from "./paging.js";
import { distinct, findPlace, listLeaves } from "./places.js";
import type { ErrorSettings, RouteSettings, Settings } from "./runtime/settings.js";

export interface PlannedRoute {
  readonly settings: RouteSettings;
  /** Its key among the paths of the OpenAPI document. */
  readonly documented: string;
  readonly description?: string;
  /** Its body may hold files. */
  readonly takesParts: boolean;
}

export interface Plan {
  readonly settings: Settings;
  readonly routes: readonly PlannedRoute[];
  /** What the client lacks, and why. */
  readonly gaps: readonly string[];
}

const PASSING = ["rate_limited", "unavailable", "timeout", "idempotency_in_progress"];
/** Lets the service's own time-out answer first. */
const GRACE = 5000;

/** The TypeScript type of a code that is no constant. */
function typeComputed(code: Template): string | undefined {
  if (code.kind === "literal") return undefined;
  const kind = code.kind === "expression" ? code.expression.type.kind : "json";
  return kind === "string" ? "string" : kind === "integer" ? "number" : "unknown";
}

function longestWaitOf(entry: Route | PlainRoute): number {
  const timeout = entry.operation && entry.wait?.timeout;
  return typeof timeout === "object" ? LONGEST_WAIT : (timeout ?? 0);
}

function planErrors(model: Model, version: Version): ErrorSettings {
  const errors = [...errorsOf(model, version).values()];
  const cases = [
    ...new Set([...model.errors.cases, ...routesOf(model, version).flatMap((route) => route.errors)]),
  ];
  const sources = [...errors, ...cases];
  const placesOf = (name: string): ErrorSettings["codeAt"] =>
    distinct(sources.map((source) => findPlace(source, name)));
  const shown = placesOf("error.code").length > 0 ? "code" : "name";
  const passing = [...PASSING, ...model.limits.rates.flatMap((rate) => rate.else ?? [])].map((name) =>
    errorOf(model, version, name),
  );
  const codeOf = ({ name, code }: ErrorCode): Template =>
    shown === "code" ? code : { kind: "literal", value: name };
  const constants = (codes: readonly Template[]): Json[] =>
    distinct(codes.map((code) => (code.kind === "literal" ? code.value : undefined)));
  const codes = [...errors.map(codeOf), ...(shown === "code" ? cases.flatMap(({ code }) => code ?? []) : [])];
  const lasting = constants(errors.filter((error) => !passing.includes(error)).map(codeOf));
  const disguises = sources.some(({ status = 400 }) => status < 300)
    ? sources.flatMap(({ body }) => body ?? [])
    : [];
  const codeAt = placesOf(`error.${shown}`);
  return {
    codeAt,
    messageAt: placesOf("error.message"),
    codes: codeAt.length === 0 ? [] : constants(codes),
    computed: codeAt.length === 0 ? [] : distinct(codes.map(typeComputed)),
    passing: constants(passing.map(codeOf)).filter((code) => !lasting.includes(code)),
    disguises: distinct(
      disguises.map((body) =>
        listLeaves(body).flatMap(([path, leaf]) =>
          leaf.kind === "literal" && (leaf.value === null || typeof leaf.value !== "object")
            ? [[path, leaf.value] as const]
            : [],
        ),
      ),
    ).filter((marks) => marks.length > 0 || codeAt.length > 0),
  };
}

function planKey({ limits: { idempotency } }: Model, route: Route | PlainRoute): RouteSettings["key"] {
  if (
    route.operation === undefined ||
    !route.operation.writes ||
    !idempotency.operations.has(route.operation.id)
  )
    return undefined;
  const { header, query, field } = idempotency;
  // A body that is a file has no place for a key.
  if (route.file !== undefined) return (header ?? query) === undefined ? undefined : { header, query };
  const body =
    field === undefined
      ? undefined
      : distinct([toBodyPath(route.request, field), isPointer(field) ? undefined : [field]]);
  return { header, query, body };
}

function listStatuses(route: Route | PlainRoute): (number | undefined)[] {
  if (route.operation?.kind === "watch") return [200, 204];
  if (route.operation !== undefined) return [route.reply.status, route.created?.status];
  return route.error === undefined ? [route.reply.status] : [];
}

/** A built-in resource loses its `$`, unless the spec has one of that name. */
function nameGroup(model: Model, resource: string): string {
  const bare = resource.replace(/^\$/, "");
  return model.resources.has(bare) ? resource : bare;
}

/** Nothing for a file's route whose name an operation has. */
function nameCall(
  model: Model,
  { id, resource, name }: Operation,
  transfer?: Transfer,
): RouteSettings["name"] {
  if (id === BATCH) return [nameGroup(model, "$batch"), "run"];
  if (transfer === undefined) return [nameGroup(model, resource), name];
  const own = [...transfer.verbs, transfer.name].join("_");
  const isTaken = [...model.operations.values()].some(
    (other) => other.resource === resource && other.name === own,
  );
  return isTaken ? undefined : [nameGroup(model, resource), own];
}

/** One whose request or reply the spec has reshaped is called as any other operation. */
function isPlainBatch({ request, reply: { body }, path }: Route): boolean {
  const isWhole = body?.kind === "expression" && body.expression.path?.join() === "result";
  const isBare = request.wrap.length === 0 && request.case === undefined && request.formats.includes("json");
  return isWhole && isBare && !path.replace(`{${VERSION_PARAMETER}}`, "").includes("{");
}

export function planClient(model: Model, version: Version, paths: JsonObject): Plan {
  const toForm = (path: string): string => path.replace(PATH_PARAMETER, "{}");
  const spellings = new Map(Object.keys(paths).map((path) => [toForm(path), path]));
  const [named, addressed] = [new Set<string>(), new Set<string>()];
  const gaps: string[] = [];
  const routes = gatherChoices([...routesOf(model, version), ...model.endpoints.plainRoutes]).flatMap(
    (found): PlannedRoute[] => {
      const entries = entriesOf(found).filter((entry) => !isSignedOnly(model.auth, entry));
      const route = entries.find((entry) => entry.operation !== undefined) ?? entries[0];
      if (route === undefined) {
        gaps.push(`There is no call for ${found.method} ${found.path}: it takes only signed requests.`);
        return [];
      }
      const { method } = route;
      // Where the request chooses, the call is no one operation's.
      const operation = "entries" in found ? undefined : route.operation;
      const documented = spellings.get(toForm(route.path)) ?? "";
      const [address, item] = [`${method} ${documented}`, getOwn(paths, documented)];
      if (!isObject(item) || item[method.toLowerCase()] === undefined || addressed.has(address)) {
        gaps.push(`There is no call for ${method} ${route.path}: OpenAPI cannot describe it.`);
        return [];
      }
      addressed.add(address);
      const names = [...documented.matchAll(PATH_PARAMETER)].map(([, name]) => name);
      const streams = operation?.output === "stream";
      const paging =
        route.operation !== undefined && operation?.output === "page"
          ? planPaging(model, version, route)
          : undefined;
      if (typeof paging === "string") gaps.push(`There are no iterators for ${address}: ${paging}.`);
      const transfer = transferOf(model, route, version);
      const called = operation && nameCall(model, operation, transfer);
      const first = called !== undefined && !named.has(called.join("."));
      if (first) named.add(called.join("."));
      const formats = route.operation === undefined ? [] : route.request.formats;
      const writes = entries.filter((entry) => entry.operation?.writes === true);
      const keys = writes.map((entry) => planKey(model, entry));
      const settings: RouteSettings = {
        address,
        name: first ? called : undefined,
        method,
        path: route.path.replace(PATH_PARAMETER, (_, __, rest: string) => `{${names.shift()}${rest}}`),
        format: formats.includes("json") ? "json" : (formats[0] ?? "json"),
        statuses: distinct(entries.flatMap(listStatuses)),
        safe: writes.length === 0,
        tenant: entries.map((entry) => tenantHeaderOf(model.auth, entry)).find(Boolean),
        key: keys.every((key) => isSame(key, keys[0])) ? keys[0] : undefined,
        expand: route.operation && route.expand,
        paging: typeof paging === "string" ? undefined : paging,
        streams: streams || undefined,
        held: Math.max(...entries.map(longestWaitOf)) || undefined,
        exports: route.operation && route.list.export,
        batches:
          (route.operation !== undefined && operation?.id === BATCH && isPlainBatch(route)) || undefined,
        file: transfer?.way,
      };
      const description = route.description ?? operation?.description;
      const parts = entries.some(
        (entry) => entry.operation !== undefined && takesParts(model, entry, version),
      );
      return [{ settings, documented, description, takesParts: parts }];
    },
  );
  const errors = planErrors(model, version);
  if (errors.codeAt.length === 0) gaps.push("Errors have no `code`: the spec's error body does not show it.");
  const { versions, auth, limits } = model;
  const schemes = schemesOf(auth, {});
  const settings: Settings = {
    version: versions.declared ? { name: version.name, header: versions.header } : undefined,
    schemes:
      schemes.length === 0
        ? [{ name: "sandbox", header: "Authorization", word: "Bearer" }]
        : schemes.map((one) => ({
            name: one.name,
            header: one.header,
            word: one.scheme[0],
            query: one.query,
            basic: one.basic?.user,
            prefix: isAccountScheme(one) ? SESSION_PREFIX : undefined,
          })),
    exact: model.exact || undefined,
    keyLength: limits.idempotency.maxLength,
    timeout: limits.timeout + GRACE,
    errors,
    routes: routes.map((route) => route.settings),
  };
  return { settings, routes, gaps };
}
