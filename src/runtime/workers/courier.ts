// Makes one attempt at a delivery of any kind.
import { runHandler } from "../code/handlers.js";
import { maySeeEvent } from "../engine/access.js";
import type { NamedWebhook } from "../engine/deliver.js";
import type { Engine } from "../engine/engine.js";
import {
  actorFor,
  identifyCallback,
  identifySubscriber,
  seenBy,
  seenByAll,
  type Subscriber,
} from "../engine/recipients.js";
import { parseId } from "../engine/replay.js";
import { isEnabled, readFact } from "../engine/subscriptions.js";
import type { Work } from "../engine/work.js";
import { messageOf, SpecFault } from "../../core/model/errors.js";
import type { Destination } from "../../core/model/events.js";
import { getOwn } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Values } from "../../core/model/value.js";
import type { Answer, Outgoing } from "../net/client.js";
import { isRejection, type OutgoingEmail, type Receipt } from "../net/mailer.js";
import { findSigningSecrets } from "../../store/keys.js";
import { findPreviousSecret } from "../../store/receivers.js";
import { hasFormat } from "../../core/values/formats.js";
import { judgeReceipt, type StoredEmail } from "./recipients.js";
import { findSecretProblem } from "./signing.js";
import { buildWebhook, type Endpoint } from "./webhook.js";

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

interface Receiver extends Endpoint {
  /** Absent where it gets the whole tenant. */
  readonly subscriber?: Subscriber;
  /** Its URL came from a record. */
  readonly isCallback?: boolean;
}

const LONGEST_RETRY_AFTER = 86_400_000;

function skip(outcome: "failed" | "canceled", error: string): Result {
  return { outcome, error, skipped: true };
}

function readRetryAfter(text = ""): number | undefined {
  const gap = /^\s*\d+(\.\d+)?\s*$/.test(text)
    ? Math.ceil(Number(text) * 1000)
    : Date.parse(text) - Date.now();
  return gap > 0 ? Math.min(gap, LONGEST_RETRY_AFTER) : undefined;
}

export function isToSubscription(delivery: Values): boolean {
  return delivery.kind === "webhook" && delivery.payload === undefined;
}

/** A destination's URL, unless it comes from a record. */
export function ownUrlOf({ url }: Destination, env: Transports["env"]): string | undefined {
  return url.from === "env" ? getOwn(env, url.name) : url.from === "spec" ? url.text : undefined;
}

export function retriesOf({ events, code }: Model, { kind, destination }: Values): readonly number[] {
  const named = kind === "email" ? events.emails : kind === "handler" ? code?.handlers : undefined;
  return named?.get(destination as string)?.retries ?? events.webhooks.retries;
}

/** Sends deliveries of one lane. What they share is read once, so a courier serves one batch. */
export class Courier {
  readonly #engine: Engine;
  readonly #work: Work;
  readonly #transports: Transports;
  readonly #endpoints = new Map<string, Promise<Receiver | Result>>();

  constructor(engine: Engine, work: Work, transports: Transports) {
    this.#engine = engine;
    this.#work = work;
    this.#transports = transports;
  }

  /** Never rejects. */
  async send(delivery: Values, event: Values | undefined): Promise<Result> {
    try {
      if (delivery.kind === "email") return await this.#mail(delivery);
      if (event === undefined) return skip("canceled", "the event is no longer in the log");
      return await (delivery.kind === "handler"
        ? this.#handle(delivery, event)
        : this.#post(delivery, event));
    } catch (error) {
      if (!(error instanceof SpecFault)) {
        // Node reports a failure to reach any of several addresses without a message.
        const text = messageOf(error) || messageOf((error as AggregateError).errors?.[0] ?? "no connection");
        return { outcome: isRejection(error) ? "failed" : "retry", error: text };
      }
      // Tenants read the delivery log, so the spec's lines and the code's stack go only to the operator's.
      if (delivery.kind === "handler") return { outcome: "retry", error: "the handler failed" };
      this.#engine.observe({ kind: "fault", during: `delivery ${delivery.id as string}`, error });
      return { outcome: "retry", error: "a template failed", skipped: true };
    }
  }

  async #handle({ destination, attempts }: Values, event: Values): Promise<Result> {
    const name = destination as string;
    if (this.#work.model.code?.handlers.has(name) !== true)
      return skip("failed", "the spec has no such handler");
    await runHandler(this.#engine, name, this.#work.tenant, event, (attempts as Values[]).length + 1);
    return { outcome: "delivered" };
  }

  async #mail({ id, destination, payload }: Values): Promise<Result> {
    const { mail } = this.#transports;
    const { model, tenant } = this.#work;
    if (mail === undefined) return skip("failed", "the service has no mail server");
    const { progress: earlier, ...message } = JSON.parse(payload as string) as StoredEmail;
    const malformed: string[] = [];
    const sift = (addresses: readonly string[]): string[] =>
      addresses.filter((address) => hasFormat("email", address) || void malformed.push(address));
    const [to, cc, bcc] = [sift(message.to), sift(message.cc), sift(message.bcc)];
    if (to.length + cc.length + bcc.length === 0) return skip("failed", "no recipient is an email address");
    const email = { ...message, to, cc, bcc, replyTo: sift(message.replyTo), id: id as string, tenant };
    const { timeout } = model.events.emails.get(destination as string) ?? model.events.webhooks;
    const { progress, ...result } = judgeReceipt(
      await mail(email, timeout, earlier?.waiting),
      earlier,
      malformed,
    );
    return (progress ?? earlier) ? { ...result, payload: JSON.stringify({ ...message, progress }) } : result;
  }

  async #post(delivery: Values, event: Values): Promise<Result> {
    const work = this.#work;
    const [id, destination, payload] = [
      delivery.id as string,
      delivery.destination as string,
      delivery.payload as string,
    ];
    const key = `${destination} ${payload}`;
    let finding = this.#endpoints.get(key);
    if (finding === undefined) {
      finding = isToSubscription(delivery)
        ? this.#findSubscription(destination)
        : this.#findNamed(destination, JSON.parse(payload) as NamedWebhook);
      this.#endpoints.set(key, finding);
    }
    const endpoint = await finding;
    if ("outcome" in endpoint) return endpoint;
    const about = { id, destination, attempt: (delivery.attempts as Values[]).length + 1 };
    const request = await this.#render(event, endpoint, about);
    if ("outcome" in request) return request;
    const { status, retryAfter } = await this.#transports.post({
      ...request,
      tenant: work.tenant,
      delivery: id,
    });
    if (status >= 200 && status < 300) return { outcome: "delivered", status };
    const outcome = status === 410 ? "failed" : "retry";
    const [secret] = endpoint.secrets;
    // Only these statuses can mean that a signature was not believed.
    const doubted = secret !== undefined && [400, 401, 403].includes(status);
    const problem = doubted && findSecretProblem(work.model.events.webhooks.signature, secret);
    const error = `answered ${status}${problem ? ` (the secret ${problem})` : ""}`;
    return { outcome, status, error, retryAfter: readRetryAfter(retryAfter) };
  }

  /** In a read of its own: one `resolve` cannot run beside another on the same records. */
  #render(event: Values, receiver: Receiver, about: Values): Promise<Outgoing | Result> {
    const { subscriber, isCallback, version } = receiver;
    const recipients =
      isCallback === true
        ? identifyCallback(this.#work, event, about.destination as string)
        : (subscriber?.recipients ?? []);
    const [first] = recipients;
    const { actor } = this.#work;
    return this.#engine.read(first ? actorFor(actor, first, version.name) : actor, async (own) => {
      const views = recipients.map((recipient) => seenBy(own, recipient));
      const resource = own.model.resources.get(event.resource as string);
      for (const view of subscriber ? views : []) {
        if (resource && (await maySeeEvent(view, resource, event.data as Values))) continue;
        return subscriber?.doubt === undefined
          ? skip("canceled", "the subscriber may not see the record")
          : skip("failed", subscriber.doubt);
      }
      const work = seenByAll(own, views);
      return await work.records.resolve(() =>
        buildWebhook(work, event, { ...receiver, origin: this.#transports.origin }, about),
      );
    });
  }

  async #findSubscription(id: string): Promise<Receiver | Result> {
    const { model, records, sql, tenant, now } = this.#work;
    const { subscriptions } = model.events.webhooks;
    if (subscriptions === undefined) return skip("failed", "the spec has no subscriptions");
    const resource = mustGet(model.resources, subscriptions.resource);
    const stored = await records.get(resource, parseId(resource, id));
    if (stored === undefined) return skip("canceled", "the subscription was deleted");
    const { values } = stored;
    const url = readFact(values, subscriptions.url);
    if (!isEnabled(subscriptions, values) || typeof url !== "string")
      return skip("failed", "the subscription is disabled");
    const secret = readFact(values, subscriptions.secret) as string | undefined;
    const previous = secret ? await findPreviousSecret(sql, tenant, id, now) : undefined;
    const version = model.versions.all.get(readFact(values, subscriptions.version) as string);
    const secrets = [secret, previous].filter((text): text is string => Boolean(text));
    const subscriber = await identifySubscriber(this.#work, subscriptions, resource, stored);
    return { url, secrets, version: version ?? model.versions.default, subscriber };
  }

  async #findNamed(name: string, taken: NamedWebhook): Promise<Receiver | Result> {
    const { model, sql, tenant, now } = this.#work;
    const { env } = this.#transports;
    const destination = model.events.webhooks.destinations.get(name);
    if (destination === undefined) return skip("failed", "the spec has no such destination");
    const { url: source, secret } = destination;
    const url = source.from === "record" ? taken.url : ownUrlOf(destination, env);
    if (!url) return skip(source.from === "env" && source.optional ? "canceled" : "failed", "it has no URL");
    const secrets =
      secret?.from === "apiKey"
        ? await findSigningSecrets(sql, tenant, now, taken.subject)
        : [secret?.name, secret && `${secret.name}_PREVIOUS`].flatMap(
            (key) => (key && getOwn(env, key)) || [],
          );
    if (secret !== undefined && secrets.length === 0)
      return { outcome: "retry", error: "there is no secret to sign with", skipped: true };
    return { url, secrets, version: model.versions.default, isCallback: source.from === "record" };
  }
}
