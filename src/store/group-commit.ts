import type { Sql, Task } from "./database.js";

/** The statements that frame a batch. They are synchronous, so nothing can come between them and the work. */
export interface Transactions {
  begin(): void;
  commit(): void;
  /** Does nothing if the database has rolled back by itself. */
  rollback(): void;
  savepoint(): void;
  release(): void;
  /** Throws if the whole transaction is gone. */
  undo(cause: unknown): void;
}

export interface Job {
  readonly work: Task<unknown>;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
}

// A batch holds the event loop, so it is bounded in both size and time.
const LARGEST_BATCH = 500;
const LONGEST_BATCH_MS = 25;

/** Lets waiting writes share one transaction, and so one sync of the disk. They run strictly one after another. */
export class GroupCommit {
  fence: Task<void> | undefined;
  readonly #sql: Sql;
  readonly #transactions: Transactions;
  #waiting: Job[] = [];
  #draining: Promise<void> | undefined;

  constructor(sql: Sql, transactions: Transactions) {
    this.#sql = sql;
    this.#transactions = transactions;
  }

  write<T>(work: Task<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#waiting.push({ work, resolve: resolve as (result: unknown) => void, reject });
      this.#draining ??= this.#drain();
    });
  }

  /** Settles once no write is waiting. */
  async idle(): Promise<void> {
    while (this.#draining !== undefined) await this.#draining;
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      // Requests that have arrived by now get to join the batch.
      await new Promise((resolve) => setImmediate(resolve));
      await this.#runBatch();
    }
    this.#draining = undefined;
  }

  async #runBatch(): Promise<void> {
    const transactions = this.#transactions;
    const deadline = performance.now() + LONGEST_BATCH_MS;
    const outcomes: (() => void)[] = [];
    let taken = 0;
    try {
      transactions.begin();
      await this.fence?.(this.#sql);
      for (const job of this.#waiting) {
        taken++;
        transactions.savepoint();
        try {
          const result = await job.work(this.#sql);
          outcomes.push(() => job.resolve(result));
        } catch (error) {
          transactions.undo(error);
          // A refusal waits for the commit too: it may rest on an earlier write of the batch.
          outcomes.push(() => job.reject(error));
        }
        transactions.release();
        if (taken === LARGEST_BATCH || performance.now() > deadline) break;
      }
      transactions.commit();
    } catch (error) {
      transactions.rollback();
      // If the transaction could not even begin, everyone who waits would only wait as long again.
      for (const job of this.#waiting.splice(0, taken || this.#waiting.length)) job.reject(error);
      return;
    }
    this.#waiting = this.#waiting.slice(taken);
    for (const settle of outcomes) settle();
  }
}
