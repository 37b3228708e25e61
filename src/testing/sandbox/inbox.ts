// What the service sends out: each attempt at a webhook, and each email.
import type { Clock } from "../../core/model/clock.js";
import { messageOf } from "../../core/model/errors.js";
import type { EmailMessage } from "../../core/model/events.js";
import { conceal, type Deployment } from "../../core/model/settings.js";
import type { Answer } from "../../runtime/net/client.js";
import type { OutgoingEmail } from "../../runtime/net/mailer.js";
import type { OutgoingWebhook } from "../../runtime/workers/courier.js";
import { Journal, type Entry } from "./journal.js";

/** A name under `.localhost` needs no lookup, and holds on any port, so a stored subscription outlives a restart. */
const INBOX_HOST = "inbox.localhost";

interface Webhook {
  readonly kind: "webhook";
  /** On the tenant's clock. */
  readonly at: string;
  readonly delivery: string;
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Exactly the text that was signed. */
  readonly body: string;
  /** False if it went on to a real receiver. */
  readonly caught: boolean;
  /** Null if the receiver gave no answer, and `error` says why. */
  readonly status: number | null;
  readonly error?: string;
}

type Email = EmailMessage & { readonly kind: "email"; readonly at: string; readonly id: string };

export type CaughtWebhook = Entry & Webhook;
export type CaughtEmail = Entry & Email;
export type Message = CaughtWebhook | CaughtEmail;

export function inboxUrlOf(tenant: string): string {
  return `https://${INBOX_HOST}/${encodeURIComponent(tenant)}`;
}

/** `address` is in lower case. A recipient may be written `Name <address>`. */
export function isMailTo(message: Message, address: string): boolean {
  if (message.kind !== "email") return false;
  const { to, cc, bcc } = message;
  return [...to, ...cc, ...bcc].some((one) => (/<(.*)>$/.exec(one)?.[1] ?? one).toLowerCase() === address);
}

/** The inbox's answer, if the URL is its own. */
export function answerFor(text: string): Answer | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname !== INBOX_HOST) return undefined;
  const asked = url.searchParams.get("status") ?? "";
  return { status: /^[2-5]\d\d$/.test(asked) ? Number(asked) : 200 };
}

export class Inbox extends Journal<Webhook | Email> {
  readonly #clock: Clock;

  constructor(clock: Clock) {
    super({ perTenant: 1000, characters: 32 * 1024 * 1024 });
    this.#clock = clock;
  }

  async takeWebhook(
    webhook: OutgoingWebhook,
    send: () => Promise<Answer>,
    deployment?: Deployment,
  ): Promise<Answer> {
    const { tenant, delivery, headers, body } = webhook;
    const [own, url] = [answerFor(webhook.url), conceal(deployment, webhook.url)];
    const at = this.#timeOf(tenant);
    const facts = { kind: "webhook", at, delivery, url, headers, body, caught: own !== undefined } as const;
    try {
      const answer = own ?? (await send());
      this.add(tenant, { ...facts, status: answer.status });
      return answer;
    } catch (error) {
      this.add(tenant, { ...facts, status: null, error: messageOf(error) || "no connection" });
      throw error;
    }
  }

  urlOf(tenant: string): string {
    return inboxUrlOf(tenant);
  }

  takeEmail({ tenant, ...email }: OutgoingEmail): void {
    this.add(tenant, { kind: "email", at: this.#timeOf(tenant), ...email });
  }

  #timeOf(tenant: string): string {
    return new Date(this.#clock.now(tenant)).toISOString();
  }
}
