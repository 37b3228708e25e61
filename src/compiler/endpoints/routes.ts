import { METHODS } from "node:http";
import { z } from "zod";
import { membersRead, readsMember } from "../../core/expression/reads.js";
import {
  hasBody,
  hasWatchLinks,
  WATCH_PATH,
  type Nouns,
  type PlainRoute,
  type Route,
  type RouteAddress,
  type Selector,
} from "../../core/model/endpoints.js";
import { FILE_INDEX, keepsFiles, LINK_PATH } from "../../core/model/files.js";
import type { Path } from "../../core/model/json.js";
import { creationOf } from "../../core/model/operations.js";
import { resourceOf, wordOf, type Operation } from "../../core/model/resource.js";
import { suggest } from "../../core/model/suggest.js";
import {
  ANY_JSON,
  expressionsOf,
  expressionsOfMessage,
  objectOf,
  TIMESTAMP,
  type Expression,
  type Scope,
  type Template,
  type TimeFormat,
} from "../../core/model/value.js";
import { findOperation, type Context } from "../language/context.js";
import { pluralise } from "./conventional.js";
import { checkDownloadHeaders, findFile, fitFormats } from "./files.js";
import { casesSchema, compileCases, findError } from "../errors/errors.js";
import { settingOf, unlessOff, within, type Layer, type Layers } from "./layers.js";
import { checkListNames, compileList, fitList, listSchema } from "./lists.js";
import { compileParameters, findInput, parametersSchema } from "./parameters.js";
import {
  compileOperationReply,
  compileReply,
  repliesSchema,
  replyKeys,
  ROUTE_SCOPE,
  ROUTED_REQUEST,
} from "./replies.js";
import { compileRequest, requestSchema } from "./requests.js";
import { callerScope } from "../language/scopes.js";
import { compileSelector } from "./selectors.js";
import { compileWait, waitSchema } from "./waits.js";
import { compileCondition, compileTemplate, type Site } from "../language/templates.js";
import { description, expression, keys, listOf, named, oneOrMore, template } from "../language/words.js";

/** What the service, a resource and a route can each say. */
export const layeredKeys = {
  params: parametersSchema.optional().describe("What each parameter is for, by name."),
  request: requestSchema.optional().describe("How requests are written."),
  expand: z
    .union([z.string().min(1), z.literal(false)])
    .optional()
    .describe("The parameter that expands refs, or false for none."),
  list: listSchema.optional().describe("The parameters of lists."),
};

export const resourceSettingsSchema = keys({
  singular: z.string().min(1).optional().describe("What `resource` is in templates. Default: its name."),
  plural: z
    .string()
    .regex(/^[\w.~-]+$/, "must be letters, digits and the signs _ . ~ -")
    .optional()
    .describe("What `plural` is in templates, and its name in conventional routes."),
  ...layeredKeys,
  replies: repliesSchema.optional().describe("Statuses and templates for successful replies."),
  errors: casesSchema.optional().describe("Error cases for its routes, before those of the service."),
});

const entrySchema = keys({
  when: expression.optional().describe("It takes only the requests that this is true of."),
  operation: z.string().optional().describe("The operation to run. Without one, the reply is all there is."),
  description,
  base: z.literal(false).optional().describe("Puts the route outside the base."),
  where: z
    .union([named(template), expression])
    .optional()
    .describe("Values that its records have, by field, or a condition on `self`."),
  first: z.boolean().optional().describe("Work on the oldest record that matches, where several may."),
  input: named(template).optional().describe("Input that the route supplies and requests cannot."),
  file: z
    .string()
    .optional()
    .describe("The file whose bytes are the body: of the reply to get, or of a request that writes."),
  replace: z.boolean().optional().describe("Whether an update's body is the whole record."),
  wait: waitSchema.optional().describe("Holds the reply until its record is in some state."),
  ...layeredKeys,
  ...replyKeys,
  errors: casesSchema.optional().describe("Error cases for this route, before those of its resource."),
  error: z.string().optional().describe("Without an operation: the error to answer with."),
  allow: z.union([z.boolean(), expression]).optional().describe("Without an operation: who may call it."),
  public: z.boolean().optional().describe("Whether it needs no credentials."),
  schemes: oneOrMore(z.string()).optional().describe("The only schemes whose credentials count here."),
});

export const routeSchema = z.union([
  z.string(),
  entrySchema,
  z
    .array(z.union([z.string(), entrySchema]))
    .min(1)
    .describe("A request gets the first entry whose `when` holds."),
]);

export type RouteSpec = z.output<typeof entrySchema>;
type Settings = z.output<typeof resourceSettingsSchema>;

/** What the routes of a service share. */
export interface RouteSetting extends Omit<Settings, "singular" | "plural" | "errors"> {
  readonly base: string;
  readonly resources?: Readonly<Record<string, Settings>>;
  readonly inputTime: TimeFormat;
}

const SERVED_METHODS = METHODS.filter((method) => method !== "CONNECT");
const OWN_PATHS = /^\/_(health|ready|metrics|openapi\.json|sandbox|console)(\/|$)/;
const ROUTE = /^(\w[\w-]*(?:, *[\w-]+)*) +(\/(?:[^\s?#{}]|\{[^\s{}/+]+\}(?!\{)|(?<=\/)\{[^\s{}/+]+\+\}$)*)$/;
const FOR_OPERATIONS = [
  "where",
  "first",
  "input",
  "file",
  "replace",
  "wait",
  "request",
  "expand",
  "list",
  "errors",
] as const;
const FOR_PLAIN_ROUTES = ["error", "allow"] as const;

const FILE_REPLIES: Layer<Settings["replies"] & object> = [
  { record: { status: 200, mediaType: "application/octet-stream" } },
  ["endpoints", "replies"],
];

const BODY_SCOPE: Scope = { request: objectOf({ ...ROUTED_REQUEST, body: ANY_JSON }) };

export function nounsOf({ resources }: Pick<RouteSetting, "resources">, name: string): Nouns {
  const own = resources !== undefined && Object.hasOwn(resources, name) ? resources[name] : undefined;
  const resource = own?.singular ?? wordOf(name);
  return { resource, plural: own?.plural ?? pluralise(resource) };
}

function refuseKeys(
  context: Context,
  spec: RouteSpec,
  names: readonly (keyof RouteSpec)[],
  at: Path,
  why: string,
): void {
  for (const name of names.filter((key) => spec[key] !== undefined))
    context.reporter.report([...at, name], "misplaced_key", `"${name}" ${why}.`, { onKey: true });
}

function compileInput(
  context: Context,
  operation: Operation,
  spec: RouteSpec,
  at: Path,
  site: Site,
): Route["input"] {
  const input = new Map<string, Template>();
  for (const [name, value] of Object.entries(spec.input ?? {})) {
    const field = findInput(context, operation, name, [...at, "input", name], true);
    if (field !== undefined)
      input.set(name, compileTemplate(context, value, [...at, "input", name], site, field.type));
  }
  return input;
}

type Address = Omit<RouteAddress, "parameters">;

function listValues({ matches }: Selector): Template[] {
  return [...matches.values()].flatMap((match) =>
    match.kind === "parent" ? listValues(match.parent) : match.kind === "value" ? [match.value] : [],
  );
}

function compileWhen(context: Context, { when }: RouteSpec, at: Path, scope: Scope): Expression | undefined {
  if (when === undefined) return undefined;
  return compileCondition(context, when, [...at, "when"], { scope: { ...scope, ...BODY_SCOPE } }).expression;
}

function compileOperationRoute(
  context: Context,
  address: Address,
  operation: Operation,
  spec: RouteSpec,
  service: RouteSetting,
  at: Path,
): Route | undefined {
  const { reporter } = context;
  const resource = resourceOf(context.resources, operation);
  const nouns = nounsOf(service, resource.name);
  const wider: Layers<Settings> = [
    [service.resources?.[resource.name], ["endpoints", "resources", resource.name]],
    [service, ["endpoints"]],
  ];
  const layers: Layers<Pick<Settings, keyof typeof layeredKeys>> = [[spec, at], ...wider];
  const site = { scope: { ...callerScope(context), ...ROUTE_SCOPE } };
  refuseKeys(context, spec, FOR_PLAIN_ROUTES, at, "is for a route without an operation");
  if (operation.takes !== "filters") refuseKeys(context, spec, ["list"], at, "is for a list");
  if (operation.takes !== "patch") refuseKeys(context, spec, ["replace"], at, "is for an update");
  const showsRecords =
    operation.output !== "value" && operation.output !== "report" && operation.kind !== "watch";
  if (!showsRecords) refuseKeys(context, spec, ["expand"], at, "is for a reply with records");
  // Some flows are made for a browser's GET.
  const isInert =
    operation.flow === true
      ? operation.usual?.at?.startsWith(`${address.method} `) === true
      : operation.does === "nothing" && operation.effects.length === 0 && !operation.code;
  if (operation.writes && !isInert && !hasBody(address.method)) {
    const hint = "Crawlers, caches and link previews repeat such requests freely.";
    reporter.report(at, "insecure", `${address.method} changes data here.`, {
      hint,
      onKey: true,
      warning: true,
    });
  }
  const file =
    spec.file === undefined
      ? undefined
      : findFile(context, [resource, operation], address.path, spec.file, [...at, "file"]);
  if (spec.file !== undefined && file === undefined) return undefined;
  const downloads = file !== undefined && !operation.writes;
  if (downloads) {
    refuseKeys(context, spec, ["status", "mediaType", "body", "expand"], at, "does not apply to a file");
    checkDownloadHeaders(context, Object.keys(spec.headers ?? {}), [...at, "headers"]);
  } else if (file !== undefined) refuseKeys(context, spec, ["replace"], at, "does not apply to a file");
  const index = downloads && file.type.kind === "array" && { [FILE_INDEX]: { any: true as const } };
  const params = within<Pick<Settings, "params">, "params">(
    [[{ params: { ...spec.params, ...index } }, at], ...wider],
    "params",
  );
  const parameters = compileParameters(context, operation, address.path, params, at, site);
  if (parameters === undefined) return undefined;
  const request = compileRequest(context, resource, operation, within(layers, "request"), nouns);
  const withBody = { scope: { ...site.scope, ...BODY_SCOPE } };
  const input = compileInput(context, operation, spec, at, withBody);
  const selector = compileSelector(context, operation, parameters, spec, at, withBody);
  const values = [...listValues(selector), ...input.values()].flatMap(expressionsOf);
  if (selector.condition !== undefined) values.push(selector.condition);
  // A route that is about a few fields must not wipe the others.
  const partial =
    input.size > 0 ||
    (file ?? request.only) !== undefined ||
    parameters.some((one) => one.input !== undefined);
  if (spec.replace === true && request.only !== undefined)
    reporter.report(
      [...at, "replace"],
      "conflict",
      'A replacement would unset the fields that "only" leaves out.',
    );
  const puts = address.method === "PUT" && settingOf(within(layers, "request"), "put") === "replace";
  const replace = operation.takes === "patch" && (spec.replace ?? (puts && !partial));
  const replies = downloads ? [FILE_REPLIES] : within(wider, "replies");
  const reply = compileOperationReply(context, [resource, nouns], operation, [spec, at], replies);
  const listLayers = within(layers, "list");
  const route: Route = {
    ...address,
    parameters,
    operation,
    selector,
    input,
    replace,
    request,
    expand: showsRecords && !downloads ? unlessOff(settingOf(layers, "expand")) : undefined,
    list: fitList(operation, compileList(context, resource, listLayers, reply, service.inputTime)),
    reply,
    created: replace
      ? compileOperationReply(context, [resource, nouns], creationOf(resource), [spec, at], replies)
      : undefined,
    errors: within<Pick<Settings, "errors">, "errors">([[spec, at], ...wider], "errors").flatMap(
      ([cases, where]) => compileCases(context, cases, where),
    ),
    nouns,
    when: compileWhen(context, spec, at, site.scope),
    public: spec.public,
    // By its name only: `=request` as a whole has never held the body.
    readsBody: membersRead(values, "request").has("body") || undefined,
    file,
    wait: spec.wait && compileWait(context, { operation, file }, spec.wait, [...at, "wait"], site.scope),
  };
  if (operation.takes === "filters") checkListNames(context, route, at);
  const formatted = fitFormats(context, resource, route, spec.request?.formats !== undefined, at);
  return reporter.notePath({ ...route, request: formatted }, at);
}

function compilePlainRoute(
  context: Context,
  address: Address,
  spec: RouteSpec,
  service: RouteSetting,
  at: Path,
): PlainRoute | undefined {
  if ([spec.error, spec.status, spec.body].every((key) => key === undefined))
    return context.reporter.report(
      at,
      "missing_key",
      'A route needs an "operation", a "body", a "status" or an "error".',
      {
        onKey: true,
      },
    );
  const isPublic = spec.public ?? false;
  refuseKeys(context, spec, FOR_OPERATIONS, at, "needs an operation");
  if (isPublic) refuseKeys(context, spec, ["allow", "schemes"], at, "does not apply to a public route");
  if (spec.error !== undefined)
    refuseKeys(context, spec, ["status", "mediaType", "headers", "body"], at, 'comes from the "error"');
  const caller = isPublic ? { now: TIMESTAMP } : callerScope(context);
  const site = { scope: { ...caller, ...ROUTE_SCOPE } };
  const inherited = isPublic ? undefined : service.params;
  const params: Layers<NonNullable<Settings["params"]>> = [
    [spec.params, [...at, "params"]],
    [inherited, ["endpoints", "params"]],
  ];
  const usual = { status: 200, mediaType: service.replies?.record?.mediaType };
  const reply = compileReply(
    context,
    [
      [spec, at],
      [usual, at],
    ],
    { ...caller, ...BODY_SCOPE },
  );
  const { allow = true } = spec;
  const route = {
    ...address,
    when: compileWhen(context, spec, at, caller),
    parameters: compileParameters(context, undefined, address.path, params, at, site) ?? [],
    public: isPublic,
    allow:
      typeof allow === "boolean"
        ? allow
        : (compileCondition(context, allow, [...at, "allow"], site).expression ?? false),
    error: spec.error === undefined ? undefined : findError(context, spec.error, [...at, "error"]),
    reply,
    readsBody: readsMember(expressionsOfMessage(reply), "request", ["body"]),
  };
  return context.reporter.notePath(route, at);
}

interface Entry {
  readonly spec: RouteSpec;
  readonly operation: Operation | undefined;
  readonly at: Path;
}

/** A header that the spec adds must not take the `Location` from a redirect. */
function withUsual(spec: RouteSpec, usual: RouteSpec = {}): RouteSpec {
  return {
    ...usual,
    ...spec,
    ...(usual.headers && { headers: { ...usual.headers, ...spec.headers } }),
    ...(usual.request && { request: { ...usual.request, ...spec.request } }),
  };
}

function readEntry(context: Context, written: string | RouteSpec, at: Path): Entry {
  const spec = typeof written === "string" ? { operation: written } : written;
  const operationAt = typeof written === "string" ? at : [...at, "operation"];
  const operation =
    spec.operation === undefined ? undefined : findOperation(context, spec.operation, operationAt);
  return { spec: withUsual(spec, operation?.usual?.route), operation, at };
}

function checkList({ reporter }: Context, entries: readonly Entry[]): void {
  // A `when` that was cut out as a mistake would make the entries after it look unreachable.
  const last = reporter.failed ? -1 : entries.findIndex(({ spec }) => spec.when === undefined);
  const unreached = last < 0 ? undefined : entries[last + 1];
  if (unreached !== undefined)
    reporter.report(
      unreached.at,
      "unreachable",
      'No request comes this far: the entry before has no "when".',
    );
  const apart = entries.find(({ spec }) => spec.base !== entries[0]?.spec.base);
  if (apart !== undefined)
    reporter.report(apart.at, "conflict", 'These entries share a path, so all or none have "base: false".');
}

/** The routes for `key: written`, which stands at `at`: for each of its methods, one for each of its entries. */
export function compileRoutes(
  context: Context,
  key: string,
  written: z.output<typeof routeSchema>,
  service: RouteSetting,
  at: Path,
): (Route | PlainRoute)[] {
  const refuse = (message: string, hint?: string): [] =>
    context.reporter.report(at, "invalid_route", message, { hint, onKey: true }) ?? [];
  const entries = listOf<string | RouteSpec>(written, at).map(([one, where]) =>
    readEntry(context, one, where),
  );
  checkList(context, entries);
  const chooses = entries.length > 1 || entries[0]?.spec.when !== undefined;
  const [, methods = "", tail] = ROUTE.exec(key) ?? [];
  if (tail === undefined) return refuse("A route is a method and a path, such as GET /things/{id}.");
  const path = ((entries[0]?.spec.base === false ? "" : service.base) + tail).replace(/(?<=.)\/$/, "");
  if (
    OWN_PATHS.test(path) ||
    (path === LINK_PATH && keepsFiles(context)) ||
    (path === WATCH_PATH && hasWatchLinks(context))
  )
    return refuse(`${path} is kept for the runtime.`);
  return methods.split(/, */).flatMap((method) => {
    if (!SERVED_METHODS.includes(method))
      return refuse(`"${method}" is not an HTTP method.`, suggest(method, SERVED_METHODS));
    return entries.flatMap(({ spec, operation, at: where }, index) => {
      const address = {
        method,
        path,
        description: spec.description,
        place: context.reporter.placeOf(where),
        schemes: spec.schemes === undefined ? undefined : [spec.schemes].flat(),
        entry: chooses ? { list: `${method} ${path}`, index } : undefined,
      };
      if (spec.operation === undefined)
        return compilePlainRoute(context, address, spec, service, where) ?? [];
      return (operation && compileOperationRoute(context, address, operation, spec, service, where)) ?? [];
    });
  });
}
