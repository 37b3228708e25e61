import type { Task } from "../database.js";
import type { Job } from "../group-commit.js";
import type { Failure } from "./failure.js";
import type { Pool } from "./pool.js";
import type { Session } from "./session.js";
import { Transaction, type Outcome } from "./transaction.js";

interface Write extends Job {
  /** How often its transaction was lost for a reason that may pass. */
  setbacks: number;
  /** It shared a transaction with a faulty statement, which may have been its own. */
  suspect: boolean;
  outcome?: Outcome;
}

// Past 64 savepoints that wrote, a transaction slows down every other session's snapshots.
const LARGEST_BATCH = 60;
// Other nodes wait for the lock meanwhile.
const LONGEST_BATCH_MS = 50;
const MOST_SETBACKS = 4;

/**
 * Makes writes serializable by running those of a scope in turn, under a lock that all nodes share. A scope's
 * waiting writes share one transaction, and so one wait for the lock and one sync of the disk.
 */
export class Writer {
  fence: Task<void> | undefined;
  readonly #pool: Pool;
  readonly #queues = new Map<string | undefined, Write[]>();
  readonly #draining = new Set<Promise<void>>();

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  write<T>(work: Task<T>, scope: string | undefined): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const write = {
        work,
        resolve: resolve as (result: unknown) => void,
        reject,
        setbacks: 0,
        suspect: false,
      };
      const queue = this.#queues.get(scope);
      if (queue !== undefined) return void queue.push(write);
      const draining: Promise<void> = this.#drain(scope, [write]).then(
        () => void this.#draining.delete(draining),
      );
      this.#draining.add(draining);
    });
  }

  /** Settles once no write is waiting. */
  async idle(): Promise<void> {
    while (this.#draining.size > 0) await Promise.all(this.#draining);
  }

  async #drain(scope: string | undefined, queue: Write[]): Promise<void> {
    this.#queues.set(scope, queue);
    while (queue.length > 0) {
      try {
        await this.#runBatch(await this.#pool.acquire(), scope, queue);
      } catch (error) {
        // If a transaction could not even begin, everyone who waits would only wait as long again.
        for (const write of queue.splice(0)) write.reject(error);
      }
    }
    this.#queues.delete(scope);
  }

  async #runBatch(session: Session, scope: string | undefined, queue: Write[]): Promise<void> {
    const transaction = new Transaction(session, scope);
    const batch: Write[] = [];
    let keep = false;
    try {
      await transaction.begin(this.fence);
      const deadline = performance.now() + LONGEST_BATCH_MS;
      do {
        const write = queue.shift() as Write;
        batch.push(write);
        write.outcome = await transaction.attempt(write.work);
        if (write.suspect || scope === undefined || session.failure !== undefined) break;
      } while (queue[0]?.suspect === false && batch.length < LARGEST_BATCH && performance.now() < deadline);
      await transaction.commit();
      keep = !transaction.altered;
      // A refusal waits for the commit too: it may rest on an earlier write of the batch.
      batch.forEach(settle);
    } catch (error) {
      const { failure } = session;
      if (batch.length > 0) queue.unshift(...recover(batch, failure ?? { error, kind: "doubt" }));
      else if (failure?.kind !== "passing" || ++(queue[0] as Write).setbacks > MOST_SETBACKS) throw error;
    } finally {
      this.#pool.release(session, keep);
    }
  }
}

function settle({ outcome, resolve, reject }: Write): void {
  if (outcome !== undefined && "result" in outcome) resolve(outcome.result);
  else reject(outcome?.error);
}

/** Fails the writes of a lost transaction, except those that can safely run again, which it gives back. */
function recover(batch: readonly Write[], { kind, error }: Failure): Write[] {
  return batch.filter((write) => {
    if (kind === "passing" && ++write.setbacks <= MOST_SETBACKS) return true;
    if (kind === "statement" && batch.length > 1) return (write.suspect = true);
    // A write may have put its statement's failure in better words.
    const { outcome } = write;
    write.reject(kind === "statement" && outcome !== undefined && "error" in outcome ? outcome.error : error);
    return false;
  });
}
