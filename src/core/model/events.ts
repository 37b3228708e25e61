import { allOf, anyOf, type Condition } from "./query.js";
import type { Expression, Template, Templates, Value } from "./value.js";

export const DELIVERY_RESOURCE = "$delivery";

export interface Events {
  /** From event type to the ids of the operations that emit it. */
  readonly types: ReadonlyMap<string, readonly string[]>;
  /** From operation id to what it emits, in the order of the spec. */
  readonly emittedBy: ReadonlyMap<string, readonly Emitter[]>;
  /** For a stored event whose type or resource the spec has dropped. */
  readonly retired: EventShape;
  /** From `TYPE RESOURCE` to its templates. */
  readonly shapes: ReadonlyMap<string, EventShape>;
  readonly webhooks: Webhooks;
  readonly emails: ReadonlyMap<string, Retrying>;
  /** Milliseconds. */
  readonly stream: { readonly heartbeat: number; readonly stall: number };
  /** Milliseconds, or Infinity. */
  readonly keep: { readonly events: number; readonly deliveries: number };
}

/** The templates of one event type for one resource, since `self` has the resource's type. */
export interface EventShape {
  /** An event as lists, streams and webhooks show it. */
  readonly body: Template;
  /** What a webhook carries instead. It sees the bodies of its events. */
  readonly sent?: Template;
  readonly headers: Templates;
  /** The text that a webhook's signature covers. */
  readonly signed?: Expression;
  /** What these see as `records`: each gives a ref, or a list of refs, to show in wire form. */
  readonly records?: ReadonlyMap<string, Expression>;
  /** The variables that these read. The others are neither stored nor computed. */
  readonly reads: ReadonlySet<string>;
}

/** The ref fields that templates may follow from a record, and likewise from each record that they lead to. */
export type Related = ReadonlyMap<string, Related>;

/** What is decided in the commit when one operation emits one event type. */
export interface Emitter {
  readonly type: string;
  readonly when?: Expression;
  readonly vars: Templates;
  readonly shape: EventShape;
  readonly related: Related;
  /** The gaps between attempts at its webhooks, if it has its own. */
  readonly retries?: readonly number[];
  /** Must be true of a subscription, besides its list of types. */
  readonly matches?: Expression;
  readonly targets: readonly Target[];
}

/** Somewhere that the spec itself sends an event. */
export type Target = { readonly name: string; readonly when?: Expression } & (
  | {
      readonly kind: "webhook";
      readonly url?: Expression;
      readonly keyHolder?: Expression;
      readonly secret?: Expression;
    }
  | { readonly kind: "email"; readonly message: EmailTemplates }
);

export type DeliveryKind = "webhook" | "email" | "handler";

export interface Retrying {
  /** The gaps between attempts, in milliseconds. */
  readonly retries: readonly number[];
  readonly timeout: number;
}

export interface Webhooks extends Retrying {
  readonly format: "json" | "form";
  /** The most events in one. */
  readonly batch: number;
  readonly signature?: Signature;
  readonly subscriptions?: Subscriptions;
  readonly destinations: ReadonlyMap<string, Destination>;
}

export interface Signature {
  readonly hash: "sha1" | "sha256" | "sha512";
  /** How the secret becomes the key's bytes. */
  readonly key: { readonly strip: string; readonly decode: "utf8" | "base64" | "hex" };
  readonly encoding: "base64" | "base64url" | "hex";
}

/** A webhook that the spec names. */
export interface Destination {
  readonly name: string;
  readonly url:
    | { readonly from: "spec"; readonly text: string }
    | { readonly from: "env"; readonly name: string; readonly optional: boolean }
    | { readonly from: "record" };
  readonly secret?: { readonly from: "env"; readonly name: string } | { readonly from: "apiKey" | "record" };
  readonly retries?: readonly number[];
}

/** The resource whose records say where events go, and the fields that hold each fact. A dot leads into an object. */
export interface Subscriptions {
  readonly resource: string;
  readonly url: string;
  /** Absent where a subscription gets every type. */
  readonly types?: string;
  readonly secret?: string;
  readonly version?: string;
  /** A subscription gets nothing while its `field` is `off`. `reason` is the field that says why we turned it off. */
  readonly enabled?: { readonly field: string; readonly off: Value; readonly reason?: string };
  /** The id of the operation that draws a new secret. Its reply shows it. */
  readonly rotate?: string;
  /** How long a replaced secret still signs, in milliseconds. */
  readonly overlap: number;
  /** How long a receiver may fail without a success, in milliseconds, or Infinity. */
  readonly disableAfter: number;
}

/** The deliveries to a subscription. Only one to a destination of the spec has a payload. */
export function deliveriesTo(subscription: string): Condition {
  return allOf([
    { op: "eq", field: "destination", value: subscription },
    { op: "eq", field: "kind", value: "webhook" },
    { op: "unset", field: "payload" },
  ]);
}

/** Those of them that have failed, or wait for a retry. One that is due or on its way is neither. */
export function missedBy(subscription: string, now: number): Condition {
  return allOf([
    deliveriesTo(subscription),
    { op: "in", field: "status", values: ["failed", "pending"] },
    anyOf([
      { op: "eq", field: "status", value: "failed" },
      { op: "gt", field: "next_attempt_at", value: now },
    ]),
  ]);
}

export interface EmailTemplates extends Readonly<
  Record<"to" | "cc" | "bcc" | "replyTo", readonly Template[]>
> {
  readonly from: Template;
  readonly subject: readonly Template[];
  readonly text: readonly Template[];
  readonly html: readonly Template[];
}

/** An email, rendered. Each recipient is one bare address. */
export type EmailMessage = {
  readonly from: string;
  readonly to: readonly string[];
  readonly cc: readonly string[];
  readonly bcc: readonly string[];
  readonly replyTo: readonly string[];
  readonly subject: string;
  readonly text?: string;
  readonly html?: string;
};

export function shapeOf(events: Events, type: string, resource: string): EventShape {
  return events.shapes.get(`${type} ${resource}`) ?? events.retired;
}

/** One for each resource of the type. */
export function listEmitters({ types, emittedBy }: Events, type: string): Emitter[] {
  const all = (types.get(type) ?? []).flatMap((id) => emittedBy.get(id) ?? []);
  return [...new Set(all)].filter((emitter) => emitter.type === type);
}

/** A destination, as it is compiled for the events of one operation. */
export function findWebhookTarget(
  { emittedBy }: Events,
  operation: string,
  destination: string,
): Extract<Target, { kind: "webhook" }> | undefined {
  return emittedBy
    .get(operation)
    ?.flatMap(({ targets }) => targets.filter((target) => target.kind === "webhook"))
    .find(({ name }) => name === destination);
}
