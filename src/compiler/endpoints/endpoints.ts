import { z } from "zod";
import { PATH_PARAMETER, type Endpoints, type PlainRoute, type Route } from "../../core/model/endpoints.js";
import type { Path } from "../../core/model/json.js";
import { suggest } from "../../core/model/suggest.js";
import { findOperations, findResource, type Context } from "../language/context.js";
import { listConventionalRoutes } from "./conventional.js";
import { checkHeaderNames } from "./header-names.js";
import { COMMON_HEADER_SCOPE, repliesSchema } from "./replies.js";
import type { ResourcesSpec } from "../resources/resources.js";
import {
  compileRoutes,
  layeredKeys,
  nounsOf,
  resourceSettingsSchema,
  routeSchema,
  type RouteSetting,
} from "./routes.js";
import { compileHeaders } from "../language/templates.js";
import { given, headers, keys, named } from "../language/words.js";
import { SERVICE } from "../../core/model/resource.js";

const timeFormat = z.enum(["rfc3339", "rfc3339-seconds", "rfc2822", "unix", "unix-ms"]).optional();

export const endpointsSchema = keys({
  base: z
    .string()
    .regex(/^(\/([\w.~:@-]|\{[\w.-]+\}(?!\{))+)*\/?$/, "must be a path such as /v1")
    .optional()
    .describe("A path before every route. It may hold parameters."),
  routes: named(routeSchema)
    .optional()
    .describe("From `METHOD /path` to an operation. Without `conventional`, these are all the routes."),
  conventional: z
    .union([
      z.boolean(),
      keys({ except: z.array(z.string()).describe("Operations that get none, such as order.pay.") }),
    ])
    .optional()
    .describe(
      "Whether operations that `routes` leaves out get conventional ones. Default: only without `routes`.",
    ),
  batch: z
    .boolean()
    .optional()
    .describe("Offers $batch.run. Naming it in `allow` or in a route does so too."),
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
  ...layeredKeys,
  replies: repliesSchema.optional().describe("Statuses and templates for successful replies."),
  resources: named(resourceSettingsSchema).optional().describe("Settings for the routes of one resource."),
});

export type EndpointsSpec = z.output<typeof endpointsSchema>;

export function settingOfRoutes(spec: EndpointsSpec): RouteSetting {
  return { ...spec, base: given(spec.base).replace(/\/$/, ""), inputTime: given(spec.time?.input) };
}

/** What two routes have in common if no request could tell them apart. */
export function shapeOf({ method, path }: Route | PlainRoute): string {
  return `${method} ${path.replace(PATH_PARAMETER, "{$2}")}`;
}

/** Warns of a shared entry of `params` that no path has. */
function checkParametersUsed(
  context: Context,
  params: object | undefined,
  paths: readonly string[],
  at: Path,
): void {
  const used = paths.flatMap((path) => [...path.matchAll(PATH_PARAMETER)].map(([, name = ""]) => name));
  for (const name of Object.keys(params ?? {}).filter((key) => !used.includes(key))) {
    const advice = { hint: suggest(name, new Set(used)), onKey: true, warning: true };
    context.reporter.report([...at, "params", name], "unknown_name", `No path has {${name}}.`, advice);
  }
}

/** An operation with a declared route has no other, which would go round that one's `where` and `schemes`. */
function listUndeclared(
  context: Context,
  spec: EndpointsSpec,
  resources: ResourcesSpec,
  hasEvents: boolean,
): ReturnType<typeof listConventionalRoutes> {
  const routed = new Set(
    Object.values(spec.routes ?? {})
      .flat()
      .map(operationOf),
  );
  const except = typeof spec.conventional === "object" ? spec.conventional.except : [];
  for (const [at, pattern] of except.entries())
    for (const { id } of findOperations(context, pattern, ["endpoints", "conventional", "except", at]))
      routed.add(id);
  return listConventionalRoutes(
    [...context.resources.values()].filter(({ showsTenant }) => hasEvents || showsTenant === undefined),
    resources,
    (name) => nounsOf(spec, name)[context.resources.get(name)?.id.kind === "single" ? "resource" : "plural"],
    [...context.operations.values()].filter(({ resource }) => resource === SERVICE.name),
  ).filter(([, entry]) => !routed.has(operationOf(entry)));
}

function operationOf(entry: string | { readonly operation?: string }): string | undefined {
  return typeof entry === "string" ? entry : entry.operation;
}

export function compileEndpoints(
  context: Context,
  spec: EndpointsSpec,
  resources: ResourcesSpec,
  hasEvents: boolean,
): Endpoints {
  const service = settingOfRoutes(spec);
  const declared = Object.entries(spec.routes ?? {});
  const conventional = Boolean(spec.conventional ?? spec.routes === undefined);
  const usual = conventional ? listUndeclared(context, spec, resources, hasEvents) : [];
  const entries = [...declared, ...usual];
  const paths = entries.map(([key]) => service.base + key);
  checkParametersUsed(context, spec.params, paths, ["endpoints"]);
  for (const [name, { params }] of Object.entries(spec.resources ?? {})) {
    findResource(context, name, ["endpoints", "resources", name], true);
    checkParametersUsed(context, params, paths, ["endpoints", "resources", name]);
  }
  const byShape = new Map<string, Route | PlainRoute>();
  const declaredShapes = new Set<string>();
  for (const [position, [key, entry]] of entries.entries()) {
    const isDeclared = position < declared.length;
    for (const route of compileRoutes(context, key, entry, service, ["endpoints", "routes", key])) {
      if (isDeclared) declaredShapes.add(shapeOf(route));
      else if (declaredShapes.has(shapeOf(route))) continue;
      if (route.when !== undefined) checkHeaderNames(context, route.when);
      const shape = `${shapeOf(route)} ${route.entry?.index ?? 0}`;
      const twin = byShape.get(shape);
      byShape.set(shape, route);
      if (twin === undefined || (route.entry?.index ?? 0) > 0) continue;
      const { resource = "", declaredAt = [] } = route.operation ?? {};
      const owner = resource === SERVICE.name ? declaredAt : ["resources", resource];
      const at = isDeclared ? ["endpoints", "routes", key] : owner;
      const taken = twin.operation === undefined ? "has a reply" : `leads to ${twin.operation.id}`;
      context.reporter.report(at, "duplicate", `${route.method} ${route.path} ${taken} already.`, {
        onKey: true,
      });
    }
  }
  const routes = [...byShape.values()];
  return {
    base: service.base,
    conventional: conventional && declared.length === 0,
    routes: routes.filter((route) => route.operation !== undefined),
    plainRoutes: routes.filter((route) => route.operation === undefined),
    time: { input: given(spec.time?.input), output: given(spec.time?.output) },
    unset: spec.unset ?? "null",
    headers: compileHeaders(context, spec.headers, ["endpoints", "headers"], { scope: COMMON_HEADER_SCOPE }),
  };
}
