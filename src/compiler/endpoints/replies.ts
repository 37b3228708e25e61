import { z } from "zod";
import type { Nouns, Reply } from "../../core/model/endpoints.js";
import type { Path } from "../../core/model/json.js";
import { kindOf } from "../../core/model/operation-kinds.js";
import { refTo, type Operation, type Resource } from "../../core/model/resource.js";
import {
  ANY_JSON,
  arrayOf,
  BOOLEAN,
  COPY,
  expressionsOfMessage,
  foldTemplate,
  INTEGER,
  objectOf,
  STRING,
  type Scope,
  type Template,
  type ValueType,
} from "../../core/model/value.js";
import type { Context } from "../language/context.js";
import { pick, settingOf, within, type Layer, type Layers } from "./layers.js";
import { callerScope } from "../language/scopes.js";
import { compileHeaders, compileTemplate } from "../language/templates.js";
import { given, headers, keys, mediaType, template } from "../language/words.js";

export const replyKeys = {
  status: z.int().min(200).max(599).optional().describe("The HTTP status."),
  mediaType: mediaType.optional().describe("The Content-Type of the body."),
  headers: headers.optional().describe("Header templates."),
  body: template.optional().describe("A template for the body; null for none."),
};

const replySchema = keys(replyKeys).optional();

export const repliesSchema = keys({
  record: replySchema.describe("The reply to get, and what `created` and `updated` leave out."),
  created: replySchema.describe("The reply to create."),
  updated: replySchema.describe("The reply to update, a transition and an action on a record."),
  list: replySchema.describe("The reply to list."),
  report: replySchema.describe("The reply to a report."),
  deleted: replySchema.describe("The reply to delete."),
  result: replySchema.describe("The reply to an action with `returns`."),
});

export type ReplySpec = z.output<z.ZodObject<typeof replyKeys>>;
export type RepliesSpec = z.output<typeof repliesSchema>;

const TEXTS: ValueType = { kind: "map", values: STRING };
const REQUEST = { id: STRING, method: STRING, path: STRING, origin: STRING };
export const ROUTED_REQUEST: Scope = { ...REQUEST, url: STRING, params: TEXTS, query: TEXTS, headers: TEXTS };

/** What is known of a request before its route is. */
export const REQUEST_SCOPE: Scope = { request: objectOf(REQUEST) };

/** What the headers of every reply see. */
export const COMMON_HEADER_SCOPE: Scope = { request: objectOf({ ...REQUEST, headers: TEXTS }) };

/** What the templates of a route, and of errors, see of the request. */
export const ROUTE_SCOPE: Scope = { request: objectOf(ROUTED_REQUEST) };

/** The `page` variable of a list's templates. */
function pageOf(resource: Resource): ValueType {
  const id = refTo(resource).id === "integer" ? INTEGER : STRING;
  return objectOf({
    has_more: BOOLEAN,
    has_next: BOOLEAN,
    has_previous: BOOLEAN,
    limit: INTEGER,
    count: INTEGER,
    total: INTEGER,
    pages: INTEGER,
    offset: INTEGER,
    number: INTEGER,
    "next_offset?": INTEGER,
    "previous_offset?": INTEGER,
    "next_number?": INTEGER,
    "previous_number?": INTEGER,
    "next_cursor?": STRING,
    "previous_cursor?": STRING,
    "first_id?": id,
    "last_id?": id,
    self: STRING,
    first: STRING,
    "next?": STRING,
    "previous?": STRING,
    "last?": STRING,
    "link?": STRING,
  });
}

/** Puts the resource's names in place of the keys `=resource` and `=plural`. */
function nameKeys(context: Context, tree: Template, nouns: Nouns, at: Path): Template {
  const object = (written: [string, Template][], path: Path): Template => {
    const entries = new Map<string, Template>();
    for (const [key, item] of written) {
      const name = key === "=resource" ? nouns.resource : key === "=plural" ? nouns.plural : key;
      if (name !== key) context.reporter.markEvaluated([...path, key], true);
      if (entries.has(name))
        context.reporter.report(
          [...path, key],
          "duplicate",
          `Two keys here are "${name}", so only this one is sent.`,
          {
            onKey: true,
            warning: true,
          },
        );
      entries.set(name, item);
    }
    return { kind: "object", entries };
  };
  return foldTemplate(tree, { ...COPY, object }, at);
}

/** Each key of a reply comes from the first of `layers` that has it. `extra` is what only its headers see. */
export function compileReply(
  context: Context,
  layers: Layers<ReplySpec>,
  scope: Scope,
  extra: Scope = {},
): Reply {
  const [status, , statusLevel] = pick(layers, "status");
  const [written = null, bodyAt, bodyLevel] = pick(layers, "body");
  const [templates, headersAt] = pick(layers, "headers");
  const type = given(settingOf(layers, "mediaType"));
  const bodiless = status === 204 || status === 205 || status === 304;
  if (bodiless && written !== null && bodyLevel <= statusLevel) {
    context.reporter.report(bodyAt, "conflict", `A reply with status ${status} cannot have a body.`, {
      hint: 'Give it "status: 200".',
      onKey: true,
    });
  }
  const body =
    written === null || bodiless
      ? undefined
      : compileTemplate(context, written, bodyAt, { scope, public: true });
  if (/html|xml|script/i.test(type) && body !== undefined && body.kind !== "literal")
    context.reporter.report(
      bodyAt,
      "invalid_value",
      `A body of type ${type} must be constant, as nothing would escape its values.`,
    );
  const reply = {
    status: given(status),
    mediaType: type,
    headers: compileHeaders(context, templates, headersAt, { scope: { ...scope, ...extra } }),
    body,
  };
  return context.reporter.notePath(reply, pick(layers, "mediaType")[1]);
}

const NO_CONTENT: ReplySpec = { status: 204, mediaType: "application/json" };

/** The reply to an operation: what the route says, over `replies` of its resource and service. */
export function compileOperationReply(
  context: Context,
  [resource, nouns]: readonly [Resource, Nouns],
  operation: Operation,
  route: Layer<ReplySpec>,
  replies: Layers<RepliesSpec>,
): Reply {
  const { returns, target, output } = operation;
  const names = returns === undefined ? kindOf(operation).replies : (["result"] as const);
  const layers = [route, ...names.flatMap((name) => within(replies, name))];
  if (names.length === 0) layers.push([NO_CONTENT, route[1]]);
  const common = { ...callerScope(context), ...ROUTE_SCOPE, resource: STRING, plural: STRING };
  const ofValue = {
    ...(target === "one" && { self: refTo(resource) }),
    ...(returns && { result: ANY_JSON }),
  };
  const reply =
    output === "value"
      ? compileReply(context, layers, { ...common, ...ofValue })
      : target === "many"
        ? compileReply(context, layers, {
            ...common,
            items: arrayOf(ANY_JSON),
            ...(output !== "report" && { page: pageOf(resource) }),
          })
        : compileReply(
            context,
            layers,
            { ...common, self: refTo(resource), record: ANY_JSON, location: STRING },
            { etag: STRING },
          );
  const readsLocation = expressionsOfMessage(reply).some(({ variables }) => "location" in variables);
  const body = reply.body && nameKeys(context, reply.body, nouns, pick(layers, "body")[1]);
  return context.reporter.notePath({ ...reply, body, readsLocation }, pick(layers, "mediaType")[1]);
}
