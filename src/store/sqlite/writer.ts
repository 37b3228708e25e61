import { Unavailable } from "../../core/model/errors.js";
import { Batch, settle, type Job } from "../batch.js";
import type { Task } from "../database.js";
import type { Connection } from "./connection.js";

// A batch holds the event loop, so it is bounded in both size and time.
const LARGEST_BATCH = 500;
const LONGEST_BATCH_MS = 25;
const MOST_TURNS = 4;

/** Lets waiting writes share one transaction, and so one sync of the disk. */
export class Writer {
  fence: Task<void> | undefined;
  readonly #connection: Connection;
  #waiting: Job[] = [];
  #draining: Promise<void> | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  write<T>(work: Task<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#waiting.push({ work, resolve: resolve as (result: unknown) => void, reject, outcome: undefined });
      this.#draining ??= this.#drain();
    });
  }

  /** Settles once no write is waiting. */
  async idle(): Promise<void> {
    while (this.#draining !== undefined) await this.#draining;
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      // While each turn of the event loop brings more writes, they get to join the batch.
      for (let turn = 0, seen = 0; turn < MOST_TURNS && seen < this.#waiting.length; turn++) {
        seen = this.#waiting.length;
        await new Promise((resolve) => setImmediate(resolve));
      }
      await this.#runBatch();
    }
    this.#draining = undefined;
  }

  async #runBatch(): Promise<void> {
    const connection = this.#connection;
    const batch = new Batch(connection);
    const deadline = performance.now() + LONGEST_BATCH_MS;
    let taken = 0;
    try {
      connection.runNow("BEGIN IMMEDIATE");
      await this.fence?.(connection);
      for (const job of this.#waiting) {
        taken++;
        await batch.attempt(job);
        if (taken === LARGEST_BATCH || performance.now() > deadline) break;
      }
      await batch.commit();
    } catch (error) {
      connection.rollback();
      // A faulty statement fails only its own write, and the others run again.
      const culprit = error instanceof Unavailable ? undefined : batch.fault?.job;
      // If the transaction could not even begin, everyone who waits would only wait as long again.
      const failed =
        culprit === undefined
          ? this.#waiting.splice(0, taken || this.#waiting.length)
          : this.#waiting.splice(this.#waiting.indexOf(culprit), 1);
      for (const job of failed) job.reject(error);
      return;
    }
    this.#waiting.splice(0, taken).forEach(settle);
  }
}
