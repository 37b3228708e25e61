import type { Enter, Exchange, WireReply } from "../http/message.js";
import { Refusal } from "../../core/model/errors.js";
import { addTo } from "../../core/model/shares.js";
import { traceRequest } from "./tracing.js";

function tooBusy(): Refusal {
  const message = "The service is too busy, and did nothing with this request. Try again shortly.";
  return new Refusal("unavailable", message, { retryAfter: 1 });
}

/**
 * Counts the requests in progress, and refuses those past a bound, so that no queue behind it grows without end.
 * A quarter more get in from tenants that have few, so that one tenant cannot shut the others out.
 */
export class Gate {
  readonly #most: number;
  readonly #byTenant = new Map<string, number>();
  #inProgress = 0;

  constructor(most = 4096) {
    this.#most = most;
  }

  /** A request that was answered with a time-out counts until its work has really ended. */
  get inProgress(): number {
    return this.#inProgress;
  }

  pass(exchange: Exchange, next: (enter: Enter) => Promise<WireReply>): Promise<WireReply> {
    return traceRequest(exchange, () => this.#admit(next));
  }

  #admit(next: (enter: Enter) => Promise<WireReply>): Promise<WireReply> {
    const most = this.#most;
    if (this.#inProgress >= most + (most >> 2)) return Promise.reject(tooBusy());
    const isExtra = this.#inProgress >= most;
    let entered: string | undefined;
    let left = false;
    // A signed request enters as a stranger's, and again once its tenant is known.
    const reply = next((tenant) => {
      if (left || tenant === entered) return;
      if (isExtra && (this.#byTenant.get(tenant) ?? 0) >= most / 16) throw tooBusy();
      if (entered !== undefined) addTo(this.#byTenant, entered, -1);
      addTo(this.#byTenant, (entered = tenant), 1);
    });
    const leave = (): void => {
      left = true;
      this.#inProgress--;
      if (entered !== undefined) addTo(this.#byTenant, entered, -1);
    };
    this.#inProgress++;
    reply.then(leave, leave);
    return reply;
  }
}
