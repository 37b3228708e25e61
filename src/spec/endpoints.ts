import { METHODS } from "node:http";
import { z } from "zod";
import type { Endpoints, ListSettings, Route } from "../model/endpoints.js";
import type { Path } from "../model/json.js";
import { mustGet } from "../model/model.js";
import { hasTarget, isWrite, type Operation, type Resource } from "../model/resource.js";
import { suggest } from "../model/suggest.js";
import { findOperation, type Context } from "./context.js";
import { listConventionalRoutes } from "./conventional.js";
import { compileReply, repliesSchema, replyKeys, REQUEST_SCOPE } from "./replies.js";
import type { ResourcesSpec } from "./resources.js";
import { compileHeaders } from "./templates.js";
import { description, given, headers, keys, named } from "./words.js";

const timeFormat = z.enum(["rfc3339", "rfc3339-seconds", "rfc2822", "unix", "unix-ms"]).optional();
const parameter = z.string().min(1).optional().describe("The query parameter's name.");

const routeSchema = keys({
  operation: z.string().describe("The operation to run."),
  description,
  ...replyKeys,
});

export const endpointsSchema = keys({
  base: z
    .string()
    .regex(/^(\/[\w.~:@-]+)*\/?$/, "must be a path such as /v1")
    .optional()
    .describe("A path before every route."),
  routes: named(z.union([z.string(), routeSchema]))
    .optional()
    .describe("From `METHOD /path` to an operation. If given, these are all the routes."),
  time: keys({
    input: timeFormat.describe("The format of times in requests."),
    output: timeFormat.describe("The format of times in replies and events."),
  })
    .optional()
    .describe("How times are written."),
  unset: z
    .enum(["null", "omit"])
    .nullable()
    .optional()
    .describe("Whether an unset field is null or left out."),
  headers: headers.optional().describe("Header templates for every reply."),
  expand: z
    .union([z.string().min(1), z.literal(false)])
    .optional()
    .describe("The query parameter that expands refs."),
  list: keys({
    limit: keys({
      name: parameter,
      default: z.int().min(1).optional().describe("The size of a page when none is asked for."),
      max: z.int().min(1).max(10_000).optional().describe("The largest page."),
    })
      .optional()
      .describe("The size of a page."),
    cursor: keys({ name: parameter }).optional().describe("Where a page starts."),
    sort: keys({ name: parameter }).optional().describe("The order of a list."),
  })
    .optional()
    .describe("The query parameters of lists."),
  replies: repliesSchema.optional().describe("Statuses and templates for successful replies."),
});

type EndpointsSpec = z.output<typeof endpointsSchema>;
type RouteSpec = z.output<typeof routeSchema>;

const SERVED_METHODS = METHODS.filter((method) => method !== "CONNECT");
const OWN_PATHS = /^\/_(health|ready|openapi\.json|sandbox|console)(\/|$)/;

function compileKey(
  context: Context,
  resource: Resource,
  operation: Operation,
  path: string,
  at: Path,
): Route["key"] {
  const parameters = [...path.matchAll(/\{([^}]*)\}/g)].map(([, name = ""]) => name);
  const wanted = hasTarget(operation) ? [resource.id.field] : [];
  if (parameters.join() !== wanted.join()) {
    const needs =
      wanted.length === 0 ? "takes no path parameter" : `needs one path parameter, {${wanted.join()}}`;
    context.reporter.report(at, `${operation.id} ${needs}.`, { onKey: true });
  }
  return new Map(wanted.map((name) => [name, name]));
}

function compileList(context: Context, resource: Resource, spec: EndpointsSpec): ListSettings {
  const { name, default: size, max } = given(spec.list?.limit);
  if (given(size) > given(max))
    context.reporter.report(["endpoints", "list", "limit"], '"default" is above "max".');
  return {
    limit: { name: given(name), default: given(size), max: given(max) },
    cursor: { name: given(spec.list?.cursor?.name) },
    sort: { name: given(spec.list?.sort?.name), default: `-${resource.createdField}` },
  };
}

function checkFilterNames(context: Context, resource: Resource, route: Route): void {
  const { list, expand } = route;
  for (const name of [list.limit.name, list.cursor.name, list.sort.name, expand]) {
    if (name === undefined || resource.fields.get(name)?.filter !== true) continue;
    const hint = `Filter it as ${name}[in]=…, or rename the parameter under endpoints.list.`;
    const at = ["resources", resource.name, "fields", name, "filter"];
    context.reporter.report(at, `On lists, "${name}" is a parameter already.`, {
      hint,
      warning: true,
      onKey: true,
    });
  }
}

function compileRoute(
  context: Context,
  key: string,
  route: RouteSpec,
  spec: EndpointsSpec,
  base: string,
): Route | undefined {
  const { reporter } = context;
  const at = ["endpoints", "routes", key];
  const [, method = "", written] = /^(\S+) +(\/(?:[^\s?#{}]|\{[^\s{}/]+\})*)$/.exec(key) ?? [];
  const operation = findOperation(
    context,
    route.operation,
    typeof spec.routes?.[key] === "object" ? [...at, "operation"] : at,
  );
  if (written === undefined)
    return reporter.report(at, "A route is a method and a path, such as GET /things/{id}.", { onKey: true });
  if (!SERVED_METHODS.includes(method)) {
    return reporter.report(at, `"${method}" is not an HTTP method.`, {
      hint: suggest(method, SERVED_METHODS),
      onKey: true,
    });
  }
  const path = (base + written).replace(/(?<=.)\/$/, "");
  if (OWN_PATHS.test(path)) return reporter.report(at, `${path} is kept for the runtime.`, { onKey: true });
  if (operation === undefined) return undefined;
  if (isWrite(operation) && (method === "GET" || method === "HEAD")) {
    const hint = "Crawlers, caches and link previews repeat such requests freely.";
    reporter.report(at, `${method} changes data here.`, { hint, onKey: true, warning: true });
  }
  const resource = mustGet(context.resources, operation.resource);
  const compiled: Route = {
    method,
    path,
    operation,
    description: route.description,
    key: compileKey(context, resource, operation, path, at),
    expand: spec.expand === false ? undefined : spec.expand,
    list: compileList(context, resource, spec),
    reply: compileReply(context, operation, given(spec.replies), route, at),
    place: reporter.placeOf(at),
  };
  if (operation.kind === "list") checkFilterNames(context, resource, compiled);
  return compiled;
}

export function compileEndpoints(context: Context, spec: EndpointsSpec, resources: ResourcesSpec): Endpoints {
  const base = given(spec.base).replace(/\/$/, "");
  const entries = spec.routes
    ? Object.entries(spec.routes)
    : listConventionalRoutes(context.resources.values(), resources);
  const routes = new Map<string, Route>();
  for (const [key, entry] of entries) {
    const route = compileRoute(
      context,
      key,
      typeof entry === "string" ? { operation: entry } : entry,
      spec,
      base,
    );
    if (route === undefined) continue;
    const shape = `${route.method} ${route.path.replace(/\{[^}]*\}/g, "{}")}`;
    const twin = routes.get(shape);
    if (twin !== undefined) {
      const at = spec.routes ? ["endpoints", "routes", key] : ["resources", route.operation.resource];
      context.reporter.report(at, `${route.method} ${route.path} leads to ${twin.operation.id} already.`, {
        onKey: true,
      });
    }
    routes.set(shape, route);
  }
  return {
    base,
    conventional: spec.routes === undefined,
    routes: [...routes.values()],
    time: { input: given(spec.time?.input), output: given(spec.time?.output) },
    unset: spec.unset ?? "null",
    headers: compileHeaders(context, spec.headers, ["endpoints", "headers"], { scope: REQUEST_SCOPE }),
  };
}
