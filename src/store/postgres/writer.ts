import { Batch, settle, type Job } from "../batch.js";
import type { Foresight, Task } from "../database.js";
import type { Failure } from "./failure.js";
import type { Pool } from "./pool.js";
import type { Session } from "./session.js";
import { begin } from "./transaction.js";

interface Write extends Job {
  readonly foresee: Foresight | undefined;
  /** How often its transaction was lost for a reason that may pass. */
  setbacks: number;
  /** It shared a transaction with a faulty statement, which may have been its own. */
  suspect: boolean;
}

// Past 64 savepoints that wrote, a transaction slows down every other session's snapshots.
const LARGEST_BATCH = 60;
// Other nodes wait for the lock meanwhile.
const LONGEST_BATCH_MS = 50;
const MOST_SETBACKS = 4;
// It needs all that a write needs, but changes a row only if its parameter is 1.
const TRIAL = "UPDATE nf_meta SET value = value WHERE key = 'service' AND 1 = ?";

/**
 * Makes writes serializable by running those of a scope in turn, under a lock that all nodes share. A scope's
 * waiting writes share one transaction, and so one wait for the lock and one sync of the disk.
 */
export class Writer {
  fence: Task<void> | undefined;
  readonly #pool: Pool;
  readonly #queues = new Map<string | undefined, Write[]>();
  readonly #draining = new Set<Promise<void>>();
  /** Why the server failed the last transaction, if it did so after granting its locks. */
  #trouble: Failure | undefined;
  #checking: Promise<void> | undefined;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  write<T>(work: Task<T>, scope?: string, foresee?: Foresight): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const write = {
        work,
        resolve: resolve as (result: unknown) => void,
        reject,
        foresee,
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

  /** Throws unless the server takes writes. It waits for no write and no lock, and stores nothing while all is well. */
  check(): Promise<void> {
    return (this.#checking ??= this.#tryOut().finally(() => (this.#checking = undefined)));
  }

  async #tryOut(attempt = 1): Promise<void> {
    if (this.#pool.full) {
      if (this.#trouble !== undefined) throw this.#trouble.error;
      return;
    }
    const session = await this.#pool.acquire();
    session.patient = false;
    const trouble = this.#trouble;
    await session.run(TRIAL, [trouble === undefined ? 0 : 1]).catch(() => undefined);
    const { failure } = session;
    this.#pool.release(session);
    if (failure?.kind === "passing" && attempt === 1) return this.#tryOut(2);
    if (failure !== undefined) throw failure.error;
    if (this.#trouble === trouble) this.#trouble = undefined;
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
    const batch = new Batch(session);
    let taken: Write[] = [];
    let keep = false;
    try {
      await begin(session, scope, this.fence);
      taken = queue.splice(0, countSharing(queue, scope));
      await batch.readAhead(taken.flatMap(({ suspect, foresee }) => (suspect ? [] : (foresee ?? []))));
      if (session.failure !== undefined) throw session.failure.error;
      const deadline = performance.now() + LONGEST_BATCH_MS;
      for (const [index, write] of taken.entries()) {
        await batch.attempt(write);
        if (session.failure !== undefined || performance.now() > deadline)
          queue.unshift(...taken.splice(index + 1));
      }
      await batch.commit();
      keep = true;
      this.#trouble = undefined;
      taken.forEach(settle);
    } catch (error) {
      const { failure } = session;
      if (taken.length > 0 && (failure?.kind === "outage" || failure?.kind === "doubt"))
        this.#trouble = failure;
      if (taken.length > 0) queue.unshift(...recover(taken, failure ?? { error, kind: "doubt" }));
      else if (failure?.kind !== "passing" || ++(queue[0] as Write).setbacks > MOST_SETBACKS) throw error;
    } finally {
      this.#pool.release(session, keep);
    }
  }
}

/** How many of the waiting writes, from the first on, can share a transaction. */
function countSharing(queue: readonly Write[], scope: string | undefined): number {
  if (scope === undefined) return 1;
  const suspect = queue.findIndex((write, index) => write.suspect || index === LARGEST_BATCH);
  return suspect < 0 ? queue.length : Math.max(1, suspect);
}

/** Fails the writes of a lost transaction, except those that can safely run again, which it gives back. */
function recover(batch: readonly Write[], { kind, error }: Failure): Write[] {
  return batch.filter((write) => {
    const { outcome } = write;
    write.outcome = undefined;
    if (kind === "passing" && ++write.setbacks <= MOST_SETBACKS) return true;
    // Without an outcome, what failed was read ahead, and the write itself may never ask for that.
    if (kind === "statement" && (batch.length > 1 || (outcome === undefined && !write.suspect)))
      return (write.suspect = true);
    // A write may have put its statement's failure in better words.
    write.reject(kind === "statement" && outcome !== undefined && "error" in outcome ? outcome.error : error);
    return false;
  });
}
