import { Refusal, Unavailable } from "../../core/model/errors.js";
import { readBacklog, readBacklogAge, type Backlog, type Queue } from "../../store/backlog.js";
import type { Sql } from "../../store/database.js";
import { readMeta } from "../../store/format.js";

const PATIENCE_MS = 900;

/** A probe must answer although the database hangs, and many probes at once must cost it only one. */
function asProbe<T>(read: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () =>
    (running ??= new Promise<T>((resolve, reject) => {
      const timer = setTimeout(() => reject(new Unavailable("The database does not answer.")), PATIENCE_MS);
      read()
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    }).finally(() => (running = undefined)));
}

async function ofEachQueue<T>(read: (queue: Queue, now: number) => Promise<T>): Promise<Record<Queue, T>> {
  const now = Date.now();
  return { deliveries: await read("deliveries", now), timers: await read("timers", now) };
}

/** Whether this node should get requests, and how far behind the stored work is. */
export class Health {
  /** Milliseconds since the oldest waiting work fell due. */
  readonly readAges: () => Promise<Record<Queue, number>>;
  readonly readBacklogs: () => Promise<Record<Queue, Backlog>>;
  readonly #checkDatabase: () => Promise<unknown>;
  #stopping = false;

  /** `checkFit` throws `Unavailable` while the database takes no writes, or has moved on to a spec that this node cannot serve. */
  constructor(sql: Sql, checkFit?: () => Promise<unknown>) {
    this.readAges = asProbe(() => ofEachQueue((queue, now) => readBacklogAge(sql, queue, now)));
    this.readBacklogs = asProbe(() => ofEachQueue((queue, now) => readBacklog(sql, queue, now)));
    this.#checkDatabase = asProbe(() => readMeta(sql, "format").then(checkFit));
  }

  /** From now on the node is not ready, although it goes on answering. */
  announceStop(): void {
    this.#stopping = true;
  }

  async checkReady(): Promise<void> {
    if (this.#stopping) throw new Refusal("unavailable", "This node is stopping.", { retryAfter: 1 });
    await this.#checkDatabase();
  }
}
