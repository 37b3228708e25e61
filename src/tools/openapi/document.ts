// The OpenAPI 3.1 document of one API version.
import {
  entriesOf,
  gatherChoices,
  PATH_PARAMETER,
  type Choice,
  type PlainRoute,
  type Route,
} from "../../core/model/endpoints.js";
import { toLine } from "../../core/expression/syntax.js";
import { SetupError } from "../../core/model/errors.js";
import type { JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { changeCase, MEDIA_TYPES } from "../../core/model/requests.js";
import { SERVICE, statesOf, wordOf, type State } from "../../core/model/resource.js";
import { prose } from "../../core/model/schema.js";
import type { Version } from "../../core/model/versions.js";
import { lensOf } from "../../core/versions/lens.js";
import { eventTypesOf, routesOf } from "../../core/versions/view.js";
import { transferOf } from "../../core/wire/files.js";
import { tellWaiting } from "../../core/wire/waits.js";
import { Components, toName, toUnique } from "./components.js";
import { wordFor, type Context } from "./context.js";
import { webhookSchema, listShapes, recordSchema } from "./records.js";
import { describeRequest } from "./requests.js";
import { describeResponses } from "./responses.js";
import { described, distinct, TEXT } from "./schema.js";
import { checkedType } from "./types.js";
import { describeRouteSecurity, describeSchemes, describeSecurity } from "./security.js";

const METHODS = new Set(["get", "put", "post", "delete", "options", "head", "patch", "trace"]);

function findVersion({ versions }: Model, name: string | undefined): Version {
  const version = name === undefined ? versions.current : versions.all.get(name);
  if (version !== undefined) return version;
  const choices = versions.declared
    ? `It can be: ${[...versions.all.keys()].join(", ")}.`
    : "The spec declares none.";
  throw new SetupError(`There is no API version ${JSON.stringify(name)}. ${choices}`);
}

function summarise(context: Context, route: Route | PlainRoute | Choice): string {
  if ("entries" in route || route.operation === undefined) return `${route.method} ${route.path}`;
  const { operation, nouns } = route;
  const { resource, target, flow, does } = operation;
  const noun = wordFor(context, resource, target === "many" ? nouns.plural : resource);
  // The name of a flow is a whole phrase, to which the noun is no object.
  const transfer = transferOf(context.model, route, context.version);
  const [verb, ...rest] = transfer === undefined ? [operation.name] : [...transfer.verbs, transfer.name];
  const phrase = (flow === true && does === "nothing") || operation.report ? [noun, verb] : [verb, noun];
  const name = noun === SERVICE.name ? toName(verb, ...rest) : toName(...phrase, ...rest);
  const words = changeCase(name, "snake").replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** The first route to an operation is named after it. The others add their address. */
function nameRoute(context: Context, route: Route | PlainRoute | Choice, taken: Set<string>): string {
  const { base } = context.model.endpoints;
  const path = route.path.startsWith(base) ? route.path.slice(base.length) : route.path;
  const address = toName(route.method.toLowerCase(), path.replaceAll("{", "by_"));
  const own =
    "entries" in route || route.operation === undefined ? address : toName(summarise(context, route));
  const toId = (name: string): string => name.charAt(0).toLowerCase() + name.slice(1);
  const id = toUnique(taken.has(toId(own)) ? `${toId(own)}Via${address}` : toId(own), (one) =>
    taken.has(one),
  );
  taken.add(id);
  return id;
}

function explain(route: Route | PlainRoute, { model, version }: Context): string | undefined {
  if (route.operation === undefined) return route.description;
  const { operation, description = operation.description } = route;
  const { transition } = operation;
  const waiting = tellWaiting(route, (text) => `\`${text}\``);
  if (transition === undefined) return waiting === undefined ? description : prose(description, waiting);
  const lens = lensOf(model, version, operation.resource);
  const name = lens.nameOf(transition.field);
  const tell = (states: readonly State[]): string =>
    distinct(states.map((state) => `\`${lens.shownValue(transition.field, state) as string}\``)).join(" or ");
  return prose(
    description,
    name && `Moves \`${name}\` from ${tell(transition.from)} to ${tell(statesOf(transition.to))}.`,
    waiting,
  );
}

function explainChoice({ entries }: Choice, context: Context): string {
  const lines = entries.map((entry, index) => {
    const { when, operation, reply } = entry;
    const condition = when === undefined ? "Otherwise" : `If \`${toLine(when)}\``;
    const answer = (operation === undefined && entry.error) || reply.status;
    const does = operation === undefined ? `answers ${answer}` : `runs \`${operation.id}\``;
    return `${index + 1}. ${prose(`${condition}, it ${does}.`, explain(entry, context))}`;
  });
  return ["The first of these that applies takes the request.", "", ...lines].join("\n");
}

function describePaths(
  context: Context,
  routes: readonly (Route | PlainRoute)[],
  ids: Set<string>,
): JsonObject {
  const { model, version } = context;
  const paths: Record<string, Record<string, JsonObject>> = {};
  // OpenAPI takes paths that differ only in the names of their parameters for one.
  const spellings = new Map<string, string>();
  const listNames = (path: string): string[] =>
    [...path.matchAll(PATH_PARAMETER)].map(([, name = ""]) => name);
  for (const route of gatherChoices(routes)) {
    const entries = entriesOf(route);
    const operations = entries.flatMap((entry) => entry.operation ?? []);
    const form = route.path.replace(PATH_PARAMETER, "{}");
    const path = spellings.get(form) ?? route.path.replace(PATH_PARAMETER, "{$1}");
    spellings.set(form, path);
    const names = new Map(listNames(route.path).map((name, at) => [name, listNames(path)[at] ?? name]));
    const id = nameRoute(context, route, ids);
    const operation = {
      operationId: id,
      summary: summarise(context, route),
      description: "entries" in route ? explainChoice(route, context) : explain(route, context),
      tags:
        operations.length === 0
          ? undefined
          : distinct(operations.map(({ resource }) => wordFor(context, resource))),
      deprecated: version.deprecated === undefined ? undefined : true,
      security: describeRouteSecurity(model.auth, entries),
      ...describeRequest(context, entries, id, names),
      responses: describeResponses(context, entries, id),
      "x-ninefold-operation": "entries" in route ? undefined : route.operation?.id,
    };
    const method = route.method.toLowerCase();
    (paths[path] ??= {})[METHODS.has(method) ? method : `x-ninefold-${method}`] ??= operation;
  }
  return paths;
}

function describeWebhooks(context: Context, ids: Set<string>): JsonObject | undefined {
  const { model, version } = context;
  const webhooks = [...eventTypesOf(model, version)].map(([shown, type]) => {
    const headers = distinct(
      [...listShapes(context, type).values()].flatMap((shape) => [...shape.headers.keys()]),
    );
    const operationId = toUnique(`on${toName(shown)}`, (taken) => ids.has(taken));
    ids.add(operationId);
    const post = {
      operationId,
      summary: shown,
      description: `Sent after ${mustGet(model.events.types, type)
        .map((id) => `\`${id}\``)
        .join(" or ")}.`,
      security: [],
      parameters: headers
        .filter((name) => name !== "content-type")
        .map((name) =>
          context.components.share("parameters", toName(name), { name, in: "header", schema: TEXT }),
        ),
      requestBody: {
        required: true,
        content: {
          [MEDIA_TYPES[model.events.webhooks.format]]: { schema: webhookSchema(context, shown, type) },
        },
      },
      responses: {
        "2XX": { description: "The event is delivered." },
        "4XX": { description: "The attempt has failed." },
        "5XX": { description: "The attempt has failed." },
      },
    };
    return [shown, { post }] as const;
  });
  return webhooks.length === 0 ? undefined : Object.fromEntries(webhooks);
}

/**
 * Describes a service as one of its API versions has it: the current one, unless `versionName` says otherwise.
 *
 * @example
 * const text = JSON.stringify(createOpenApi(loadSpec("service.yaml")), null, 2);
 */
export function createOpenApi(model: Model, versionName?: string): JsonObject {
  const version = findVersion(model, versionName);
  const context = { model, version, components: new Components() };
  for (const { name, description, define } of model.types.values())
    context.components.define("schemas", `type ${name}`, name, () =>
      described(checkedType(define()), description),
    );
  // Records have the next pick of names, and the spec's own before the built-in ones.
  const resources = [...model.resources.values()].toSorted(
    (a, b) => Number(a.builtIn ?? false) - Number(b.builtIn ?? false),
  );
  for (const { name } of resources) recordSchema(context, name);

  const routes = routesOf(model, version);
  const ids = new Set<string>();
  const paths = describePaths(context, [...routes, ...model.endpoints.plainRoutes], ids);
  const webhooks = describeWebhooks(context, ids);
  const schemes = describeSchemes(model.auth);
  const tags = [...resources, { ...SERVICE, description: "Actions that belong to no record." }]
    .filter(({ name }) => routes.some(({ operation }) => operation.resource === name))
    .map(({ name, description }) => ({
      name: wordFor(context, name),
      description: description ?? `Records of ${wordOf(name)}.`,
    }));
  const { name: title, summary, description } = model.service;
  const document = {
    openapi: "3.1.0",
    info: { title, summary, description, version: version.name || "1" },
    servers: [{ url: "/" }],
    security: describeSecurity(model.auth),
    tags: tags.filter(({ name }, at) => at === tags.findIndex((tag) => tag.name === name)),
    paths,
    webhooks,
    components: {
      ...context.components.collect({ paths, webhooks }),
      securitySchemes: schemes.size === 0 ? undefined : Object.fromEntries(schemes),
    },
  };
  // As plain JSON: no undefined members, and no object in two places.
  return JSON.parse(JSON.stringify(document)) as JsonObject;
}
