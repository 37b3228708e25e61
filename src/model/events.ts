import type { Expression, Template, Templates } from "./value.js";

export interface Events {
  /** From event type to the ids of the operations that emit it. */
  readonly types: ReadonlyMap<string, readonly string[]>;
  /** The same, from operation id to event types. */
  readonly emittedBy: ReadonlyMap<string, readonly string[]>;
  /** An event as lists and webhooks show it. */
  readonly body: Template;
  readonly webhooks: Webhooks;
}

export interface Webhooks {
  /** The gaps between attempts, in milliseconds. */
  readonly retries: readonly number[];
  readonly timeout: number;
  readonly headers: Templates;
  readonly signature: Signature;
  readonly subscriptions: Subscriptions;
}

export interface Signature {
  /** The text that is signed. */
  readonly text: Expression;
  readonly hash: "sha1" | "sha256" | "sha512";
  /** How the secret becomes the key's bytes. */
  readonly key: { readonly strip: string; readonly decode: "utf8" | "base64" | "hex" };
  readonly encoding: "base64" | "base64url" | "hex";
}

/** The resource whose records say where events go, and the fields that hold each fact. */
export interface Subscriptions {
  readonly resource: string;
  readonly url: string;
  readonly types: string;
  readonly secret: string;
  readonly version?: string;
}
