import { z } from "zod";
import { idSchema } from "../resources/identity.js";
import { recipeSchema } from "../language/recipes.js";
import {
  description,
  duration,
  expression,
  headers,
  identifier,
  keys,
  named,
  oneOrMore,
  positiveDuration,
  template,
  timeout,
} from "../language/words.js";

const field = z.string().optional();
const variable = z.string().regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable");
const retries = z.array(duration).max(100).optional().describe("The gaps between attempts.");
const when = expression.optional().describe("It is sent only if this is true when the change commits.");
const on = oneOrMore(z.string()).describe('The event types to send: names, "prefix.*" or "*".');
const age = z.union([z.literal("forever"), positiveDuration]).optional();

const typeSchema = keys({
  description,
  on: oneOrMore(z.string()).describe("The operation, or operations, that emit it."),
  when: expression.optional().describe("It is emitted only if this is true."),
  vars: named(template, identifier)
    .optional()
    .describe(
      "Values that are computed in the commit and kept with the event. Templates read them as `vars`.",
    ),
  records: named(expression, identifier)
    .optional()
    .describe("Refs, such as =self.project, whose records templates read in wire form as `records`."),
  body: template.optional().describe("Replaces `events.body` for this type."),
  headers: headers.optional().describe("Added to `webhooks.headers` for this type."),
  retries: retries.describe("Replaces `webhooks.retries` for this type."),
});

const subscriptionsSchema = keys({
  resource: field.describe("The resource whose records are subscriptions."),
  url: field.describe("Its field with the address. A dot leads into an object."),
  types: field.describe("Its field with the event types. Without one, every type is sent."),
  secret: field.describe("Its field with the signing secret."),
  version: field.describe("Its field with the API version."),
  when: expression.optional().describe("An event goes only to a `subscription` that this is true of."),
  enabled: z
    .union([
      z.string(),
      keys({
        field: z.string().describe("The field."),
        off: z
          .union([z.string(), z.boolean()])
          .optional()
          .describe("Its value while the subscription is disabled. Default false."),
        reason: field.describe("A string field that is told why the runtime disabled it."),
      }),
    ])
    .optional()
    .describe("Its field that turns it on and off."),
  rotate: identifier
    .optional()
    .describe("Adds an operation of this name that draws a new secret and shows it."),
  recover: identifier
    .optional()
    .describe("Adds an operation of this name that enables a subscription and sends what it has missed."),
  overlap: duration.optional().describe("How long a replaced secret still signs."),
  disableAfter: z
    .union([z.literal("never"), positiveDuration])
    .optional()
    .describe("A subscription that fails for this long without a success is disabled."),
});

const destinationSchema = keys({
  description,
  on: on.optional().describe('The event types to send: names, "prefix.*" or "*". Default: all.'),
  when,
  retries: retries.describe("Replaces `webhooks.retries`, and those of the types, for this destination."),
  url: z
    .union([
      z.string(),
      keys({
        env: variable.describe("The environment variable with the URL."),
        optional: z.boolean().optional().describe("The service starts without it, and then sends nothing."),
      }),
    ])
    .describe(
      "A URL, a variable or setting that holds one, or a field of the record such as =self.callback.",
    ),
  secret: z
    .union([
      expression,
      keys({
        env: variable.optional().describe("The environment variable with the secret."),
        apiKey: z
          .union([z.literal(true), expression])
          .optional()
          .describe(
            "Signs with an API secret: the caller's, or that of the subject that an expression gives.",
          ),
      }),
    ])
    .optional()
    .describe(
      "Where the signing secret comes from: a variable, an API key, a setting such as =settings.key, or a field such as =self.shop.secret.",
    ),
});

const webhooksSchema = keys({
  format: z.enum(["json", "form"]).optional().describe("How the body is encoded."),
  body: template.optional().describe("What a webhook carries, if that is not the event's own body."),
  batch: z.int().min(1).max(64).optional().describe("The most events in one webhook. Default 1."),
  retries,
  timeout: timeout.optional().describe("How long a receiver may take to answer."),
  headers: headers.optional().describe("Header templates for each delivery."),
  signature: z
    .union([z.literal("none"), recipeSchema])
    .optional()
    .describe("The recipe for `signature` in the headers."),
  subscriptions: z
    .union([z.literal(false), subscriptionsSchema])
    .optional()
    .describe("Where clients register their webhooks; false for nowhere."),
  destinations: named(destinationSchema, identifier).optional().describe("Webhooks that the spec names."),
});

const addresses = oneOrMore(z.string());
const parts = oneOrMore(z.string());

const emailSchema = keys({
  description,
  on,
  when,
  from: z.string().describe('The sender, such as "Desk <desk@example.com>".'),
  to: addresses.describe("Addresses, or expressions that give one or a list."),
  cc: addresses.optional().describe("Like `to`."),
  bcc: addresses.optional().describe("Like `to`."),
  replyTo: addresses.optional().describe("Like `to`."),
  subject: parts.describe("Text, an expression, or a list of both that is joined."),
  text: parts.optional().describe("The plain body, written like `subject`."),
  html: parts.optional().describe("The HTML body, written like `subject`. What expressions give is escaped."),
  retries,
  timeout: timeout.optional().describe("How long the mail server may take. Default 30s."),
});

export const eventsSchema = keys({
  types: named(
    z.union([z.string(), z.array(z.string()).min(1), typeSchema]),
    z.string().regex(/^[\w.:/-]{1,100}$/, "must be letters, digits and the signs _ . : / -"),
  )
    .optional()
    .describe("From event type to the operation, or operations, that emit it."),
  id: keys({
    kind: z.enum(["random", "ordered", "uuid"]).optional().describe("Where ids come from. Default random."),
    prefix: idSchema.shape.prefix,
    alphabet: idSchema.shape.alphabet,
    length: idSchema.shape.length,
  })
    .optional()
    .describe("How event ids are made."),
  body: template.optional().describe("A template for an event, in lists, streams and webhooks."),
  webhooks: webhooksSchema.optional().describe("How events are delivered over HTTP."),
  emails: named(emailSchema, identifier).optional().describe("Emails that events send."),
  stream: keys({
    heartbeat: timeout.optional().describe("A stream that is idle for this long gets a comment line."),
    stall: timeout.optional().describe("A reader that takes nothing for this long is dropped."),
  })
    .optional()
    .describe("The server-sent event stream."),
  keep: keys({
    events: age.describe("How long an event stays in the log."),
    deliveries: age.describe("How long a finished delivery stays in the log."),
  })
    .optional()
    .describe("Retention. What is pending or has failed is always kept."),
});

export type EventsSpec = z.output<typeof eventsSchema>;
export type EventTypeSpec = z.output<typeof typeSchema>;
export type WebhooksSpec = z.output<typeof webhooksSchema>;
export type SubscriptionsSpec = z.output<typeof subscriptionsSchema>;
export type DestinationSpec = z.output<typeof destinationSchema>;
export type EmailSpec = z.output<typeof emailSchema>;
