// What the kinds of delivery share.
import type { Engine } from "../engine/engine.js";
import type { Subscriber } from "../engine/recipients.js";
import type { Work } from "../engine/work.js";
import type { Destination } from "../../core/model/events.js";
import { getOwn } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Values } from "../../core/model/value.js";
import type { Queued } from "../../store/outbox.js";
import type { Answer, Outgoing } from "../net/client.js";
import type { OutgoingEmail, Receipt } from "../net/mailer.js";
import type { Endpoint } from "./signed-request.js";

export type OutgoingWebhook = Outgoing & { readonly tenant: string; readonly delivery: string };

/** The ways out of the service. */
export interface Transports {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly origin?: string;
  readonly post: (webhook: OutgoingWebhook) => Promise<Answer>;
  /** `only` narrows who gets it. Absent in a sandbox without a mail server. */
  readonly mail?: (email: OutgoingEmail, timeout: number, only?: readonly string[]) => Promise<Receipt>;
}

export interface Result {
  /** Only `retry` is tried again. */
  readonly outcome: "delivered" | "retry" | "failed" | "canceled";
  /** Set where nothing was sent. */
  readonly skipped?: boolean;
  readonly status?: number;
  readonly error?: string;
  /** The least gap that the receiver asks for, in milliseconds. */
  readonly retryAfter?: number;
  /** Takes the place of the delivery's own. */
  readonly payload?: string;
}

export interface Attempt extends Result {
  readonly queued: Queued;
  /** On the tenant's clock. */
  readonly at: number;
  readonly milliseconds: number;
}

export interface Receiver extends Endpoint {
  /** Absent where it gets the whole tenant. */
  readonly subscriber?: Subscriber;
  /** Its URL came from a record. */
  readonly isCallback?: boolean;
}

/** Deliveries that go out as one webhook. */
export interface Parcel {
  readonly members: Required<Known>[];
  /** One for each member. */
  readonly results: Promise<Promise<Result>[]>;
}

export interface Known {
  readonly delivery?: Values;
  readonly event?: Values;
}

/** Serves one batch of a lane, so that what its deliveries share is read once. */
export interface Courier {
  readonly engine: Engine;
  readonly work: Work;
  readonly transports: Transports;
  readonly receivers: Map<string, Promise<Receiver | Result>>;
  /** By receiver, the webhook that further events can still join. */
  readonly parcels: Map<Receiver, Parcel>;
}

/** One kind of delivery. */
export interface Channel {
  /** The gaps between attempts, if the destination has its own. */
  retries?(model: Model, destination: string, type: string): readonly number[] | undefined;
  /** Makes one attempt. `event` is absent once it has left the log. */
  send(courier: Courier, delivery: Values, event: Values | undefined): Promise<Result>;
  /** Runs in the commit that stores a destination's attempts. If it disables the destination, it says why. */
  review?(work: Work, destination: string, attempts: readonly Attempt[]): Promise<string | undefined>;
}

export function skip(outcome: "failed" | "canceled", error: string): Result {
  return { outcome, error, skipped: true };
}

export const NO_EVENT = skip("canceled", "the event is no longer in the log");

/** A destination's URL, unless it comes from a record. */
export function ownUrlOf({ url }: Destination, env: Transports["env"]): string | undefined {
  return url.from === "env" ? getOwn(env, url.name) : url.from === "spec" ? url.text : undefined;
}
