import { z } from "zod";
import type { Events, Signature, Subscriptions, Webhooks } from "../model/events.js";
import { isBuiltIn, isWrite } from "../model/resource.js";
import { ANY_JSON, objectOf, STRING, TIMESTAMP, type Scope } from "../model/value.js";
import { WEBHOOK_URL } from "../values/formats.js";
import { findField, findOperations, findResource, type Context } from "./context.js";
import { compileExpression, compileHeaders, compileTemplate } from "./templates.js";
import {
  duration,
  expression,
  given,
  headers,
  keys,
  listOf,
  named,
  oneOrMore,
  template,
  timeout,
  toMilliseconds,
} from "./words.js";

const field = z.string().optional();

const webhooksSchema = keys({
  retries: z.array(duration).max(100).optional().describe("The gaps between attempts."),
  timeout: timeout.optional().describe("How long a receiver may take to answer."),
  headers: headers.optional().describe("Header templates for each delivery."),
  signature: keys({
    text: expression.optional().describe("The text that is signed."),
    hash: z.enum(["sha1", "sha256", "sha512"]).optional().describe("The hash of the HMAC."),
    key: keys({
      strip: z.string().optional().describe("A prefix to take off the secret."),
      decode: z.enum(["utf8", "base64", "hex"]).optional().describe("How the rest becomes bytes."),
    })
      .optional()
      .describe("How the secret becomes the key."),
    encoding: z.enum(["base64", "base64url", "hex"]).optional().describe("How the signature is written."),
  })
    .optional()
    .describe("The recipe for `signature` in the headers."),
  subscriptions: keys({
    resource: field.describe("The resource whose records are subscriptions."),
    url: field.describe("Its field with the address."),
    types: field.describe("Its field with the event types."),
    secret: field.describe("Its field with the signing secret."),
    version: field.describe("Its field with the API version."),
  })
    .optional()
    .describe("Where the destinations are kept."),
});

export const eventsSchema = keys({
  types: named(
    oneOrMore(z.string()),
    z.string().regex(/^[\w.:/-]{1,100}$/, "must be letters, digits and the signs _ . : / -"),
  )
    .optional()
    .describe("From event type to the operation, or operations, that emit it."),
  body: template.optional().describe("A template for an event, in lists and webhooks."),
  webhooks: webhooksSchema.optional().describe("How events are delivered."),
});

export type EventsSpec = z.output<typeof eventsSchema>;
type WebhooksSpec = z.output<typeof webhooksSchema>;

const EVENT_SCOPE: Scope = {
  event: objectOf({
    id: STRING,
    type: STRING,
    timestamp: TIMESTAMP,
    resource: STRING,
    operation: STRING,
    actor: STRING,
    "request_id?": STRING,
  }),
  record: ANY_JSON,
  version: STRING,
};

const DELIVERY_SCOPE: Scope = { ...EVENT_SCOPE, body: STRING, url: STRING, sent_at: TIMESTAMP };

function compileSubscriptions(
  context: Context,
  spec: WebhooksSpec["subscriptions"],
  used: boolean,
): Subscriptions {
  const at = ["events", "webhooks", "subscriptions"];
  const subscriptions = given(spec) as Subscriptions;
  const resource = used ? findResource(context, subscriptions.resource, [...at, "resource"]) : undefined;
  if (resource === undefined) return subscriptions;
  const [url, types, secret] = (["url", "types", "secret"] as const).map(
    (key) => findField(context, resource, subscriptions[key], [...at, key])?.type,
  );
  const refuse = (key: string, wanted: string): void =>
    context.reporter.report([...at, key], `This field must be ${wanted}.`);
  if (url && (url.kind !== "string" || url.format !== WEBHOOK_URL))
    refuse("url", `a string with format: ${WEBHOOK_URL}`);
  if (types && (types.kind !== "array" || types.items.kind !== "string"))
    refuse("types", "an array of strings");
  if (secret && secret.kind !== "string") refuse("secret", "a string");
  return subscriptions;
}

function compileWebhooks(context: Context, spec: WebhooksSpec, used: boolean): Webhooks {
  const at = ["events", "webhooks"];
  const recipe = given(spec.signature);
  const text = compileExpression(
    context,
    given(recipe.text),
    [...at, "signature", "text"],
    { scope: DELIVERY_SCOPE },
    STRING,
  );
  return {
    retries: given(spec.retries).map(toMilliseconds),
    timeout: toMilliseconds(given(spec.timeout)),
    headers: compileHeaders(context, spec.headers, [...at, "headers"], {
      scope: { ...DELIVERY_SCOPE, signature: STRING },
    }),
    signature: { ...recipe, text } as Signature,
    subscriptions: compileSubscriptions(context, spec.subscriptions, used),
  };
}

export function compileEvents(context: Context, spec: EventsSpec): Events {
  const types = new Map<string, string[]>();
  const emittedBy = new Map<string, string[]>();
  for (const [type, sources] of Object.entries(spec.types ?? {})) {
    const ids = listOf(sources, ["events", "types", type]).flatMap(([pattern, at]) => {
      const operations = findOperations(context, pattern, at);
      const emitting = operations.filter((operation) => isWrite(operation) && !isBuiltIn(operation.resource));
      if (operations.length > 0 && emitting.length === 0) {
        context.reporter.report(
          at,
          "Only a writing operation of the spec's own resources can emit an event.",
        );
      }
      return emitting.map(({ id }) => id);
    });
    types.set(type, [...new Set(ids)]);
    for (const id of new Set(ids)) emittedBy.set(id, [...(emittedBy.get(id) ?? []), type]);
  }
  return {
    types,
    emittedBy,
    body: compileTemplate(context, given(spec.body), ["events", "body"], { scope: EVENT_SCOPE }),
    webhooks: compileWebhooks(context, given(spec.webhooks), types.size > 0),
  };
}
