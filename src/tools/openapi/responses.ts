// All that a route may answer, by status.
import { accountsOf } from "../../core/model/accounts.js";
import { isSignedOnly, isSigning, schemesOf } from "../../core/model/auth.js";
import { acknowledgementOf, type PlainRoute, type Reply, type Route } from "../../core/model/endpoints.js";
import type { JsonObject } from "../../core/model/json.js";
import { BATCH, FAILED_REQUEST } from "../../core/model/operations.js";
import type { Schema } from "../../core/model/schema.js";
import { resultOf } from "../../core/versions/view.js";
import { transferOf } from "../../core/wire/files.js";
import { toName } from "./components.js";
import { wordFor, type Context } from "./context.js";
import { listBodies, listErrorAnswers, nameStatus, type Answer } from "./errors.js";
import { listDownloads } from "./downloads.js";
import { recordSchema, resultSchema, rowSchema } from "./records.js";
import { listRates } from "./refusals.js";
import { ANY, constant, distinct, TEXT, union } from "./schema.js";
import { describeTemplate, type Known } from "./templates.js";
import { resourceOf } from "../../core/model/resource.js";

const STREAM: Answer = {
  status: 200,
  mediaType: "text/event-stream",
  schema: { type: "string", description: "Server-sent events. The data of each is one event, as JSON." },
  headers: [],
};

const TABLE: Answer = {
  status: 200,
  mediaType: "text/csv",
  schema: {
    type: "string",
    description: "Every match, for a request that accepts this type. Paging is ignored.",
  },
  headers: ["content-disposition"],
};

/** `name` is that of its schema, unless the body is a bare record or no object. */
function describeReply(context: Context, reply: Reply, known: Known, name: string): Answer[] {
  const { status, mediaType, body } = reply;
  const answer = { status, mediaType, headers: [...reply.headers.keys()] };
  if (body === undefined) return [answer];
  const { schema } = describeTemplate(context, body, known);
  return listBodies(context, answer, schema, () =>
    schema.properties === undefined ? schema : context.components.share("schemas", name, schema),
  );
}

/** Besides a session's, there is one that lasts while a browser is away at a provider. */
function maySetCookie({ model }: Context, { operation, reply }: Route): boolean {
  const { flow, realm, writes, does } = operation;
  const isSet = accountsOf(model.auth)?.cookie !== undefined || reply.headers.has("location");
  return flow === true && (realm === "open" || realm === "session") && writes && does === "nothing" && isSet;
}

function listSuccesses(context: Context, route: Route): Answer[] {
  const { operation, nouns, reply, created } = route;
  if (operation.output === "stream")
    return operation.target === "one"
      ? [STREAM, { status: 204, mediaType: STREAM.mediaType, headers: [] }]
      : [STREAM];
  const transfer = transferOf(context.model, route, context.version);
  if (transfer?.way === "download") return listDownloads(transfer, [...reply.headers.keys()]);
  const returns = resultOf(context.version, operation);
  const isValue = operation.output === "value";
  const isReport = operation.output === "report";
  const record = isValue
    ? ANY
    : isReport
      ? rowSchema(context, operation)
      : recordSchema(context, operation.resource);
  const result = returns === undefined ? ANY : resultSchema(context, returns);
  const items: Schema = { type: "array", items: record };
  const known = { record, result, items, resource: constant(nouns.resource), plural: constant(nouns.plural) };
  const kind = operation.output === "page" ? "page" : operation.does === "removes" ? "deleted" : "reply";
  const name =
    isValue || isReport ? toName(operation.id, "result") : toName(wordFor(context, operation.resource), kind);
  const cookies = maySetCookie(context, route) ? ["set-cookie"] : [];
  const answers = [reply, ...(created === undefined ? [] : [created])]
    .flatMap((one) => describeReply(context, one, known, name))
    .map((answer): Answer => ({ ...answer, headers: [...answer.headers, ...cookies] }));
  if (resourceOf(context.model.resources, operation).holds === "events" && operation.output === "page")
    answers.push(STREAM);
  if (route.list.export === true) answers.push(TABLE);
  if (!operation.writes && operation.output === "record" && reply.headers.has("etag"))
    answers.push({ status: 304, mediaType: reply.mediaType, headers: [...reply.headers.keys()] });
  const { operations, status, headers } = context.model.limits.idempotency;
  const { auth } = context.model;
  const acknowledged = operation.writes && schemesOf(auth, route).some(isSigning);
  const repeats = (acknowledged ? describeReply(context, acknowledgementOf(route), known, name) : []).map(
    (answer) => ({ ...answer, headers: [...headers.keys()] }),
  );
  if (!operation.writes || !operations.has(operation.id) || isSignedOnly(auth, route))
    return [...answers, ...repeats];
  const replays = answers.map((answer) => ({
    ...answer,
    status: status ?? answer.status,
    headers: [...answer.headers, ...headers.keys()],
  }));
  return [...answers, ...replays, ...repeats];
}

/** The headers that any of a route's replies may have. */
function listCommonHeaders({ model, version }: Context, route: Route | PlainRoute): string[] {
  const { endpoints, limits, versions } = model;
  const versioned = versions.declared && (route.operation !== undefined || !route.public);
  return [
    ...endpoints.headers.keys(),
    ...(route.operation?.id === BATCH ? [FAILED_REQUEST] : []),
    ...listRates(model, route).flatMap(({ headers = limits.rateHeaders }) => [...headers.keys()]),
    ...(versioned && versions.header !== undefined ? [versions.header.toLowerCase()] : []),
    ...(versioned && version.deprecated !== undefined ? ["deprecation"] : []),
    ...(versioned && version.sunset !== undefined ? ["sunset"] : []),
  ];
}

function describeResponse({ components }: Context, answers: readonly Answer[], common: string[]): JsonObject {
  const names = distinct([...answers.flatMap(({ headers }) => headers), ...common]);
  const headers = names
    .filter((name) => name !== "content-type")
    .map((name) => [name, components.share("headers", toName(name), { schema: TEXT })] as const);
  const bodies = answers.filter(({ schema }) => schema !== undefined);
  const content = distinct(bodies.map(({ mediaType }) => mediaType)).map((type) => {
    const schemas = bodies.flatMap(({ mediaType, schema = {} }) => (mediaType === type ? [schema] : []));
    return [type, { schema: union(...schemas) }] as const;
  });
  const errors = distinct(answers.flatMap(({ error }) => error ?? []));
  const failed = answers.every(({ error }) => error !== undefined);
  const listed = errors.map((error) => `\`${error}\``).join(", ");
  const title = nameStatus(answers[0]?.status ?? 200);
  const response = {
    description: errors.length === 0 ? title : `${title}${failed ? ":" : ", or an error:"} ${listed}`,
    headers: headers.length === 0 ? undefined : Object.fromEntries(headers),
    content: content.length === 0 ? undefined : Object.fromEntries(content),
    // OpenAPI cannot say that a body is sometimes absent.
    "x-ninefold-may-be-empty": content.length > 0 && bodies.length < answers.length ? true : undefined,
  };
  return failed
    ? components.share("responses", errors.map((error) => toName(error)).join("Or"), response)
    : response;
}

function listAnswers(context: Context, route: Route | PlainRoute, id: string): Answer[] {
  const successes =
    route.operation !== undefined
      ? listSuccesses(context, route)
      : route.error === undefined
        ? describeReply(context, route.reply, {}, toName(id, "reply"))
        : [];
  return [...successes, ...listErrorAnswers(context, route)];
}

/** A request may be refused while its signature is checked or its entry chosen, as by a route that only reads its body. */
function listEarlyAnswers(context: Context, route: Route | PlainRoute, isLast: boolean): Answer[] {
  const { method, path, place, reply, when } = route;
  if (when === undefined && !schemesOf(context.model.auth, route).some(isSigning)) return [];
  const error = isLast && when !== undefined ? "not_found" : undefined;
  const reading = { parameters: [], public: false, allow: true, readsBody: true };
  return listErrorAnswers(context, { method, path, place, reply, error, ...reading });
}

export function describeResponses(
  context: Context,
  entries: readonly (Route | PlainRoute)[],
  id: string,
): JsonObject {
  const answers = entries.flatMap((route) => [
    ...listAnswers(context, route, id),
    ...listEarlyAnswers(context, route, route === entries.at(-1)),
  ]);
  const common = entries.flatMap((route) => listCommonHeaders(context, route));
  const respond = (status: number): JsonObject =>
    describeResponse(
      context,
      answers.filter((answer) => answer.status === status),
      common,
    );
  return Object.fromEntries(
    distinct(answers.map(({ status }) => status)).map((status) => [status, respond(status)]),
  );
}
