// The routes, with their inputs under the names that clients use.
import { writeExact } from "../../core/model/exact-json.js";
import { refTo, resourceOf, SERVICE } from "../../core/model/resource.js";
import { sample } from "../../core/values/samples.js";
import { toPairs } from "../http/query.js";
import { toBrackets } from "../../core/wire/brackets.js";
import {
  isExampleFile,
  writeExampleFile,
  writeExampleParts,
  type ExampleBody,
} from "../../core/wire/example-bodies.js";
import { hasPlace } from "../../core/wire/files.js";
import { itemOf } from "../../core/model/walk.js";
import { isPublic, isSigning, schemesOf, type Rule } from "../../core/model/auth.js";
import { hasBody, type Parameter, type PlainRoute, type Route } from "../../core/model/endpoints.js";
import { facetsOf } from "../../core/model/facets.js";
import { getOwn, setOwn, type Json } from "../../core/model/json.js";
import { positionNames } from "../../core/model/lists.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { bodyPath, MEDIA_TYPES, queryName } from "../../core/model/requests.js";
import { INTEGER, STRING, type Field, type ValueType } from "../../core/model/value.js";
import { describeField, describeType, listInputs } from "./fields.js";
import type { RouteView } from "./types.js";

/** An example can be sent as it is, so it holds no placeholder for an address. */
const TEXTS = { email: "ada@example.com", "webhook-url": "https://example.com/hook" };

function place(root: Record<string, Json>, [name = "", ...rest]: readonly string[], value: Json): void {
  if (rest.length === 0) return setOwn(root, name, value);
  const within = (getOwn(root, name) ?? {}) as Record<string, Json>;
  setOwn(root, name, within);
  place(within, rest, value);
}

function writeExample(model: Model, { request, file }: Route, fields: readonly Field[]): ExampleBody {
  const root: Record<string, Json> = {};
  let whole: Json = root;
  const refer = (resource: string): Json =>
    refTo(mustGet(model.resources, resource)).id === "integer" ? 1 : `${resource.toUpperCase()}_ID`;
  const examples = { format: request, time: model.endpoints.time.input, refer, texts: TEXTS, step: 0 };
  if (file !== undefined) return writeExampleFile(sample(itemOf(file.type), file, examples) as string);
  for (const field of fields.filter((one) => describeField(one).required)) {
    const [path, value] = [bodyPath(request, field), sample(field.type, field, examples)];
    if (path.length === 0) whole = value;
    else place(root, path, value);
  }
  const pairs = toPairs(whole).map(([name, value]): [string, string] => [name, value]);
  if (pairs.some(([, text]) => isExampleFile(text))) return writeExampleParts(pairs);
  if (request.formats.includes("json")) return [MEDIA_TYPES.json, writeExact(whole, 2)];
  return [MEDIA_TYPES.form, new URLSearchParams(pairs).toString()];
}

function describeRule(rule: Rule | undefined): string {
  if (typeof rule === "object") return `=${rule.source}`;
  return rule === true ? "any caller" : "nobody";
}

/** What a route says of the requests that it takes. */
function describeEntry(
  { auth }: Model,
  route: Route | PlainRoute,
): Pick<RouteView, "entry" | "when" | "credentials"> {
  const names = schemesOf(auth, route).map(
    (scheme) => `${scheme.name}${isSigning(scheme) ? " (signed)" : ""}`,
  );
  const realm = route.operation?.realm;
  const credentials = [
    ...(realm === "session" ? ["It needs a person's session, not a key."] : []),
    ...(route.operation !== undefined && isPublic(auth, route) ? ["It needs no credentials."] : []),
    ...(route.schemes === undefined ? [] : [`Only these schemes count: ${names.join(", ")}.`]),
  ];
  return {
    entry: route.entry && route.entry.index + 1,
    when: route.when?.source,
    credentials: credentials.join(" ") || undefined,
  };
}

function describeParameter({ name, type, description, in: where }: Parameter): RouteView["inputs"][number] {
  return {
    name,
    description,
    in: where,
    type: describeType(type),
    role: "data",
    required: true,
    secret: false,
    tests: [],
  };
}

function describeListQuery(model: Model, { operation, list }: Route): RouteView["inputs"] {
  const fields = facetsOf(resourceOf(model.resources, operation));
  const within = list.fieldFilters?.within;
  const parameter = (
    name: string | undefined,
    type: ValueType,
    description: string,
    required = false,
  ): RouteView["inputs"] =>
    name === undefined ? [] : [{ ...describeParameter({ name, type, description, in: "query" }), required }];
  const sorts = [
    ...(list.sort.values?.keys() ?? [...fields.values()].filter(({ sort }) => sort).map(({ name }) => name)),
    ...(list.sort.relevance === undefined ? [] : [list.sort.relevance]),
  ];
  return [
    ...[...list.filters.values()].flatMap(({ name, description, fields: by, required }) =>
      parameter(name, STRING, description ?? `Filters by ${by.join(" or ")}.`, required),
    ),
    ...[...fields.values()]
      .filter(
        ({ name, filter }) => filter === true && list.fieldFilters !== undefined && !list.filters.has(name),
      )
      .flatMap(({ name, type }) =>
        type.kind === "map"
          ? parameter(`${within === undefined ? name : `${within}[${name}]`}[KEY]`, type.values, "A filter.")
          : parameter(within === undefined ? name : `${within}[${name}]`, type, "A filter."),
      ),
    ...parameter(list.search?.name, STRING, "Words to look for."),
    ...parameter(list.or && `${list.or.name}[N][FILTER]`, STRING, "A filter of one of several alternatives."),
    ...parameter(list.fields?.name, STRING, "What each record shows."),
    ...parameter(list.sort.name, { ...STRING, enum: sorts }, "The order."),
    ...parameter(
      list.limit.name,
      { ...INTEGER, maximum: list.limit.max },
      `The page's size, ${list.limit.default} by default.`,
    ),
    ...positionNames(list).flatMap((name) => parameter(name, STRING, "Where the page starts.")),
  ];
}

function describeRoute(model: Model, route: Route): RouteView {
  const { method, path, operation, request, parameters, selector } = route;
  const supplied = (name: string): boolean =>
    route.input.has(name) || selector.matches.has(name) || parameters.some(({ input }) => input === name);
  const upload = operation.writes ? route.file : undefined;
  const fields = listInputs(resourceOf(model.resources, operation), operation).filter(
    (field) => !supplied(field.name) && request.only?.has(field.name) !== false && hasPlace(route, field),
  );
  const inBody = hasBody(method) && upload === undefined;
  const inputs = fields.map((field): RouteView["inputs"][number] => ({
    ...describeField(field),
    name: inBody ? toBrackets(bodyPath(request, field)) : queryName(request, field),
    in: inBody ? "body" : "query",
  }));
  if (upload !== undefined)
    inputs.push(
      describeParameter({
        name: upload.name,
        type: itemOf(upload.type),
        in: "body",
        description: "The whole body.",
      }),
    );
  const hasExample =
    upload !== undefined || (inBody && (fields.length > 0 || (route.readsBody ?? route.when) !== undefined));
  const example = hasExample ? writeExample(model, route, fields) : undefined;
  const { auth } = model;
  return {
    method,
    path,
    group: operation.resource === SERVICE.name ? "actions" : operation.resource,
    operation: operation.id,
    description: route.description ?? operation.description,
    status: route.reply.status,
    ...describeEntry(model, route),
    allow: auth.mode === "schemes" ? describeRule(auth.allow.get(operation.id)) : "anyone",
    inputs: [
      ...parameters.map(describeParameter),
      ...inputs,
      ...(operation.takes === "filters" ? describeListQuery(model, route) : []),
    ],
    example: example && { mediaType: example[0], body: example[1] },
  };
}

function describePlainRoute(model: Model, route: PlainRoute): RouteView {
  const { method, path, description, reply, parameters } = route;
  return {
    method,
    path,
    description,
    group: "other",
    status: reply.status,
    ...describeEntry(model, route),
    allow: route.public ? "anyone" : describeRule(route.allow),
    inputs: parameters.map(describeParameter),
    example:
      route.readsBody || (route.when !== undefined && hasBody(method))
        ? { mediaType: MEDIA_TYPES.json, body: "{}" }
        : undefined,
  };
}

export function describeRoutes(model: Model): RouteView[] {
  const { routes, plainRoutes } = model.endpoints;
  return [
    ...routes.map((route) => describeRoute(model, route)),
    ...plainRoutes.map((route) => describePlainRoute(model, route)),
  ];
}
