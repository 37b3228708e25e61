import { z } from "zod";
import type { Reply } from "../model/endpoints.js";
import type { Path } from "../model/json.js";
import { mustGet } from "../model/model.js";
import { isBuiltIn, refTo, type Operation } from "../model/resource.js";
import { ANY_JSON, arrayOf, BOOLEAN, INTEGER, objectOf, STRING, type Scope } from "../model/value.js";
import type { Context } from "./context.js";
import { callerScope } from "./scopes.js";
import { compileHeaders, compileTemplate } from "./templates.js";
import { given, headers, keys, mediaType, template } from "./words.js";

export const replyKeys = {
  status: z.int().min(200).max(399).optional().describe("The HTTP status."),
  mediaType: mediaType.optional().describe("The Content-Type of the body."),
  headers: headers.optional().describe("Header templates."),
  body: template.optional().describe("A template for the body; null for none."),
};

const replySchema = keys(replyKeys).optional();

export const repliesSchema = keys({
  record: replySchema.describe("The reply to get, update and a transition."),
  created: replySchema.describe("The reply to create, where it differs from `record`."),
  list: replySchema.describe("The reply to list."),
  deleted: replySchema.describe("The reply to delete."),
});

export type ReplySpec = z.output<z.ZodObject<typeof replyKeys>>;
type RepliesSpec = z.output<typeof repliesSchema>;

/** What every template of a reply sees, errors included. */
export const REQUEST_SCOPE: Scope = {
  request: objectOf({ id: STRING, method: STRING, path: STRING, origin: STRING }),
};

const PAGE = objectOf({ has_more: BOOLEAN, "next_cursor?": STRING, limit: INTEGER });

function replyScope(context: Context, operation: Operation): Scope {
  const common = { ...callerScope(context), ...REQUEST_SCOPE, resource: STRING };
  if (operation.kind === "list") return { ...common, items: arrayOf(ANY_JSON), page: PAGE };
  return { ...common, self: refTo(mustGet(context.resources, operation.resource)), record: ANY_JSON };
}

const KINDS = {
  create: ["created", "record"],
  get: ["record"],
  update: ["record"],
  transition: ["record"],
  list: ["list"],
  delete: ["deleted"],
} as const;

/** Each key of a reply comes from the route if it has it, and else from the service's replies. */
export function compileReply(
  context: Context,
  operation: Operation,
  replies: RepliesSpec,
  route: ReplySpec,
  at: Path,
): Reply {
  const layers: [ReplySpec | undefined, Path][] = [
    [route, at],
    ...KINDS[operation.kind].map((kind): [ReplySpec | undefined, Path] => [
      replies[kind],
      ["endpoints", "replies", kind],
    ]),
  ];
  const pick = <Key extends keyof ReplySpec>(key: Key): [ReplySpec[Key] | undefined, Path] => {
    const [spec, where = at] = layers.find(([layer]) => layer?.[key] !== undefined) ?? [];
    return [spec?.[key], [...where, key]];
  };
  const scope = replyScope(context, operation);
  const [status, statusAt] = pick("status");
  const [body = null, bodyAt] = pick("body");
  const bodiless = status === 204 || status === 205 || status === 304;
  if (
    bodiless &&
    body !== null &&
    bodyAt.slice(0, -1).join() === statusAt.slice(0, -1).join() &&
    !isBuiltIn(operation.resource)
  ) {
    context.reporter.report(bodyAt, `A reply with status ${status} cannot have a body.`, { onKey: true });
  }
  const headerScope = operation.kind === "list" ? scope : { ...scope, etag: STRING, location: STRING };
  return {
    status: given(status),
    mediaType: given(pick("mediaType")[0]),
    headers: compileHeaders(context, ...pick("headers"), { scope: headerScope }),
    body:
      body === null || bodiless ? undefined : compileTemplate(context, body, bodyAt, { scope, public: true }),
  };
}
