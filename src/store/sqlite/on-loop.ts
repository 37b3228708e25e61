import { Follower } from "./follower.js";
import type { Answer, Deferred, Link, Opening, Request } from "./orders.js";

/** How long one of its statements may hold the event loop. */
const LONGEST_MS = 5;

/**
 * A writing connection on the event loop, for short writes. To ask a thread would cost them more than their statements
 * do. It waits for no lock and makes no checkpoint.
 */
export class OnLoop implements Link {
  readonly #follower: Follower;

  constructor(opening: Opening) {
    this.#follower = new Follower(opening);
  }

  get needsCheckpoint(): boolean {
    return this.#follower.checkpoints?.isLong() === true;
  }

  tell(statements: Deferred): void {
    this.#follower.run(statements);
  }

  ask(request: Request, before: Deferred = []): Answer {
    this.#follower.run(before);
    const brief = "text" in request && request.milliseconds > LONGEST_MS;
    return this.#follower.answer(brief ? { ...request, milliseconds: LONGEST_MS } : request);
  }
}
