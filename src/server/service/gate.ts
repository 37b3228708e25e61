import type { Exchange, WireReply } from "../http/message.js";
import { Refusal } from "../../core/model/errors.js";
import { traceRequest } from "./tracing.js";

/** Counts the requests in progress, and refuses those past a bound, so that no queue behind it grows without end. */
export class Gate {
  readonly #most: number;
  #inProgress = 0;
  readonly #leave = (): void => {
    this.#inProgress--;
  };

  constructor(most = 4096) {
    this.#most = most;
  }

  /** A request that was answered with a time-out counts until its work has really ended. */
  get inProgress(): number {
    return this.#inProgress;
  }

  pass(exchange: Exchange, next: () => Promise<WireReply>): Promise<WireReply> {
    return traceRequest(exchange, () => this.#admit(next));
  }

  #admit(next: () => Promise<WireReply>): Promise<WireReply> {
    if (this.#inProgress >= this.#most) {
      const message = "The service is too busy, and did nothing with this request. Try again shortly.";
      return Promise.reject(new Refusal("unavailable", message, { retryAfter: 1 }));
    }
    const reply = next();
    this.#inProgress++;
    reply.then(this.#leave, this.#leave);
    return reply;
  }
}
