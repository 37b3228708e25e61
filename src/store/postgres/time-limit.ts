import type { Statement } from "./burst.js";
import { isCancelled } from "./failure.js";
import { LONGEST_STATEMENT_MS } from "./settings.js";

/** Each statement gets this long, however late it is: to cancel one costs its transaction and its connection. */
const LEAST_MS = 25;
/** How much too long a limit may be before it is set anew. A new one starts half way. */
const SLACK_MS = 50;

/** As a deadline, it gives each statement the least time. */
export const AT_ONCE = 0;

function limitTo(milliseconds: number): Statement {
  return { text: "SELECT set_config('statement_timeout', ?, true)", parameters: [milliseconds] };
}

/**
 * Has the server cancel one connection's statements at their deadline. Unlike a request to cancel, that needs no
 * second connection, cannot hit a later statement, and passes through a pooler.
 */
export class TimeLimit {
  /** What the present transaction has. */
  #milliseconds = LONGEST_STATEMENT_MS;
  #sentAt = 0;

  /** Adds what a round trip needs, from the place `start` on. `fresh` says that it begins a transaction. */
  impose(statements: Statement[], start: number, fresh: boolean, deadline: number): void {
    if (fresh) this.#milliseconds = LONGEST_STATEMENT_MS;
    this.#sentAt = performance.now();
    const wanted = Math.min(Math.max(Math.ceil(deadline - this.#sentAt), LEAST_MS), LONGEST_STATEMENT_MS);
    if (this.#milliseconds < wanted || this.#milliseconds > wanted + SLACK_MS) {
      this.#milliseconds = Math.min(wanted + SLACK_MS / 2, LONGEST_STATEMENT_MS);
      statements.splice(start, 0, limitTo(this.#milliseconds));
    }
    // Going back to a savepoint also brings back the limit of that time.
    const undone = statements.findIndex(({ text }) => text.startsWith("ROLLBACK TO"));
    if (undone >= 0) statements.splice(undone + 1, 0, limitTo(this.#milliseconds));
    // A commit that is cancelled would be in doubt.
    if (this.#milliseconds < LONGEST_STATEMENT_MS && statements.at(-1)?.text === "COMMIT")
      statements.splice(-1, 0, limitTo(LONGEST_STATEMENT_MS));
  }

  /** Whether it is why the last round trip failed, and not an operator or the connection's own limit. */
  explains(error: unknown): boolean {
    const passed = performance.now() - this.#sentAt >= this.#milliseconds - SLACK_MS / 2;
    return passed && this.#milliseconds < LONGEST_STATEMENT_MS && isCancelled(error);
  }
}
