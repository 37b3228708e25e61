// What a scenario's service has done since the last step: its changes, what it sent out, and its faults.
import { messageOf, SpecFault } from "../../core/model/errors.js";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import { writeExact } from "../../core/model/exact-json.js";
import { mustGet } from "../../core/model/model.js";
import type { Observation } from "../../core/model/observation.js";
import { MEDIA_TYPES } from "../../core/model/requests.js";
import { conceal } from "../../core/model/settings.js";
import { expressionsOf } from "../../core/model/value.js";
import type { Commit, Engine } from "../../runtime/engine/engine.js";
import type { Answer } from "../../runtime/net/client.js";
import type { OutgoingEmail } from "../../runtime/net/mailer.js";
import type { OutgoingWebhook } from "../../runtime/workers/courier.js";
import { listEvents } from "../sandbox/events.js";
import { answerFor } from "../sandbox/inbox.js";
import type { Got } from "./format.js";
import { parseBody } from "./match.js";
import type { Fault } from "./stage.js";

export const ORIGIN = "http://localhost";

/** An event, a webhook or a mail. */
export interface Happening {
  readonly kind: "event" | "webhook" | "mail";
  /** What a step may call it by: its type, or each of its recipients. */
  readonly names: readonly string[];
  readonly got: Got;
  /** Of a webhook that the spec would sign if it had a secret. */
  readonly unsigned?: boolean;
}

export interface Activity {
  readonly commits: readonly Commit[];
  readonly happenings: readonly Happening[];
  /** The operations that fell due, and whose own `require` turned them down. */
  readonly declined: readonly string[];
  readonly faults: readonly Fault[];
}

const FAILED_TIMERS = new Set(["retrying", "parked", "abandoned", "stuck"]);

/** The message of a `SpecFault` starts with its place. */
export function toFault(kind: Fault["kind"], subject: string, what: string, reason: string): Fault {
  const [, place, rest = reason] = /^(.+?:\d+:\d+): (.*)$/s.exec(reason) ?? [];
  return { kind, subject, message: `${what}: ${rest}`, place };
}

function judge(observation: Observation): Fault[] {
  if (observation.kind === "timer" && FAILED_TIMERS.has(observation.outcome)) {
    const { operation, reason = "" } = observation;
    return [toFault("timer", operation, `${operation} fell due and failed`, reason)];
  }
  if (observation.kind === "delivery" && observation.outcome !== "delivered") {
    const { destination, attempt, reason = "" } = observation;
    // What a receiver answers is the scenario's choice. A template or a handler that fails is told as a fault too.
    if (attempt === 0 || /^answered|^(a template|the handler) failed$/.test(reason)) return [];
    return [toFault("delivery", destination, `A delivery to ${destination} failed`, reason)];
  }
  if (observation.kind !== "fault") return [];
  const [during = ""] = observation.during.split(" ");
  const kind =
    during === "event" ? "event" : during === "delivery" || during === "handler" ? "delivery" : "error";
  const what = {
    event: "An event cannot be shown",
    delivery: "A delivery failed",
    error: "The service failed",
  };
  return [toFault(kind, during, what[kind], messageOf(observation.error))];
}

export class Watch {
  /** A delivery has failed, so a retry may be waiting. */
  hasRetries = false;
  /** Why the last request failed, if the service was at fault. */
  cause: string | undefined;
  readonly #commits: Commit[] = [];
  readonly #faults: Fault[] = [];
  readonly #declined: string[] = [];
  readonly #mails: OutgoingEmail[] = [];
  readonly #webhooks: [OutgoingWebhook, Answer][] = [];
  readonly #lastEvents = new Map<string, string>();

  get isQuiet(): boolean {
    return this.#commits.length === 0;
  }

  get hasFaults(): boolean {
    return this.#faults.length > 0;
  }

  readonly observe = (observation: Observation): void => {
    const { kind } = observation;
    if (kind === "fault" && observation.during === "request") this.cause = messageOf(observation.error);
    else this.#faults.push(...judge(observation));
    if (kind === "delivery" && observation.outcome === "retrying") this.hasRetries = true;
    if (kind === "timer" && (observation.outcome === "dropped" || observation.outcome === "skipped"))
      this.#declined.push(observation.operation);
  };

  readonly takeCommit = (commit: Commit): void => void this.#commits.push(commit);

  readonly takeEmail = (email: OutgoingEmail): void => void this.#mails.push(email);

  /** No webhook leaves, whatever its URL. */
  readonly takeWebhook = (webhook: OutgoingWebhook): Promise<Answer> => {
    const answer = answerFor(webhook.url) ?? { status: 200 };
    this.#webhooks.push([webhook, answer]);
    return Promise.resolve(answer);
  };

  async collect(engine: Engine): Promise<Activity> {
    const [commits, faults, declined] = [
      this.#commits.splice(0),
      this.#faults.splice(0),
      this.#declined.splice(0),
    ];
    const [mails, webhooks] = [this.#mails.splice(0), this.#webhooks.splice(0)];
    this.cause = undefined;
    const happenings = mails.map((mail): Happening => {
      const token = /[?&]token=(\w+)/.exec(`${mail.text} ${mail.html}`)?.[1];
      return { kind: "mail", names: [...mail.to, ...mail.cc, ...mail.bcc], got: { ...mail, token } };
    });
    for (const [webhook, answer] of webhooks)
      happenings.push(await this.#describeWebhook(engine, webhook, answer));
    const { emittedBy } = engine.model.events;
    const emitting = commits.filter(({ changes }) =>
      changes.some(({ operation }) => emittedBy.has(operation.id)),
    );
    for (const tenant of new Set(emitting.map((one) => one.tenant))) {
      try {
        for await (const event of this.#readEvents(engine, tenant)) happenings.push(event);
      } catch (error) {
        if (!(error instanceof SpecFault)) throw error;
        faults.push(toFault("event", "event", "An event cannot be shown", error.message));
      }
    }
    return { commits, happenings, declined, faults };
  }

  async #describeWebhook(engine: Engine, webhook: OutgoingWebhook, { status }: Answer): Promise<Happening> {
    const { tenant, delivery, url, headers, body } = webhook;
    const { resources, events } = engine.model;
    const log = mustGet(resources, DELIVERY_RESOURCE);
    const stored = await engine.read(engine.system(tenant), ({ records }) => records.get(log, delivery));
    const signing = [...events.shapes.values()].flatMap((shape) =>
      [...shape.headers].filter(([, header]) =>
        expressionsOf(header).some(({ variables }) => "signature" in variables || "signatures" in variables),
      ),
    );
    return {
      kind: "webhook",
      names: [stored?.values.type as string],
      got: {
        url: conceal(engine.model.settings?.deployment, url),
        headers,
        body: parseBody(body, headers["content-type"]),
        status,
      },
      unsigned: signing.length > 0 && !signing.some(([name]) => name in headers),
    };
  }

  async *#readEvents(engine: Engine, tenant: string): AsyncGenerator<Happening> {
    for (let more = true; more;) {
      const page = await listEvents(engine, tenant, { after: this.#lastEvents.get(tenant), origin: ORIGIN });
      for (const { id, type, operation, data, payload } of page.data) {
        this.#lastEvents.set(tenant, id);
        const { record, body } = parseBody(
          writeExact({ record: data, body: payload }),
          MEDIA_TYPES.json,
        ) as Got;
        yield { kind: "event", names: [type], got: { operation, record, body } };
      }
      more = page.has_more;
    }
  }
}
