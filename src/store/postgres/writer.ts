import { setImmediate as nextTurn } from "node:timers/promises";
import { Expired } from "../../core/model/errors.js";
import { Batch } from "../batch.js";
import type { Foresight, Task } from "../database.js";
import { recover, WriteQueue, type Failure, type Group, type Write } from "../write-queue.js";
import type { Pool } from "./pool.js";
import type { Session } from "./session.js";
import { AT_ONCE } from "./time-limit.js";
import { begin } from "./transaction.js";

// Past 64 savepoints that wrote, a transaction slows down every other session's snapshots.
const LARGEST_BATCH = 60;
// Other nodes wait for the locks meanwhile.
const LONGEST_BATCH_MS = 50;
/** While so many transactions have only just begun, further writes gather for a larger one. */
const MOST_YOUNG = 2;
const YOUNG_MS = 10;
// It needs all that a write needs, but changes a row only if its parameter is 1.
const TRIAL = "UPDATE nf_meta SET value = value WHERE key = 'service' AND 1 = ?";

function deadlineOf(writes: readonly Write[], patient: boolean): number {
  return patient ? Math.min(...writes.map(({ deadline }) => deadline)) : AT_ONCE;
}

/**
 * Makes writes serializable by running those of a scope in turn, under a lock that all nodes share. Waiting writes
 * share one transaction, and so its round trips and one sync of the disk. A scope that is locked or slow gets its own.
 */
export class Writer {
  fence: Task<void> | undefined;
  readonly #pool: Pool;
  readonly #queue = new WriteQueue();
  readonly #running = new Map<Group, Promise<void>>();
  #soon: Promise<void> | undefined;
  #later: NodeJS.Timeout | undefined;
  /** Why the server failed the last transaction, if it did so after granting its locks. */
  #trouble: Failure | undefined;
  #checking: Promise<void> | undefined;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  write<T>(
    work: Task<T>,
    scope?: string,
    foresee?: Foresight,
    deadline?: number,
    joins?: boolean,
  ): Promise<T> {
    const written = this.#queue.add(work, scope, foresee, deadline, joins);
    this.#dispatchSoon();
    return written;
  }

  /** Settles once no write is waiting. */
  async idle(): Promise<void> {
    while (this.#running.size > 0 || this.#soon !== undefined)
      await Promise.all([this.#soon, ...this.#running.values()]);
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
    const trouble = this.#trouble;
    await session.run(TRIAL, [trouble === undefined ? 0 : 1]).catch(() => undefined);
    const { failure } = session;
    this.#pool.release(session);
    if (failure?.kind === "passing" && attempt === 1) return this.#tryOut(2);
    if (failure !== undefined) throw failure.error;
    if (this.#trouble === trouble) this.#trouble = undefined;
  }

  /** The other writes of this turn of the event loop get to join. */
  #dispatchSoon(): void {
    if (this.#queue.waiting === 0) return;
    this.#soon ??= nextTurn().then(() => {
      this.#soon = undefined;
      clearTimeout(this.#later);
      while (this.#queue.waiting > 0 && this.#running.size < this.#pool.size && this.#dispatch());
      if (this.#queue.waiting > 0) this.#later = setTimeout(() => this.#review(), YOUNG_MS);
    });
  }

  /** No transaction has ended for a while. */
  #review(): void {
    const now = performance.now();
    this.#queue.fail(({ deadline }) => (deadline < now ? new Expired() : undefined));
    this.#dispatchSoon();
  }

  /** Tells whether it began a transaction. */
  #dispatch(): boolean {
    const [running, now] = [[...this.#running.keys()], performance.now()];
    const young = running.filter(({ takenAt }) => now - takenAt < YOUNG_MS).length;
    if (young >= MOST_YOUNG && this.#queue.waiting < LARGEST_BATCH) return false;
    // One connection is kept from those that may take long.
    const patient = running.filter((group) => group.patient).length;
    const group = this.#queue.take(LARGEST_BATCH, patient < Math.max(1, this.#pool.size - 1));
    if (group === undefined) return false;
    const finish = (): void => {
      this.#running.delete(group);
      this.#queue.finish(group);
      this.#dispatchSoon();
    };
    this.#running.set(group, this.#run(group).then(finish));
    return true;
  }

  async #run(group: Group): Promise<void> {
    if (group.writes.length === 0) return;
    try {
      await this.#runBatch(await this.#pool.acquire(), group);
    } catch (error) {
      // Without a connection, everyone who waits would only wait as long again.
      recover(group, { error, kind: "outage" });
      this.#queue.fail(() => error);
    }
  }

  async #runBatch(session: Session, group: Group): Promise<void> {
    const batch = new Batch(session);
    const { patient } = group;
    let [begun, keep] = [false, false];
    try {
      session.deadline = deadlineOf(group.writes, patient);
      // All in one round trip. The server takes them in order.
      const [locking, fencing] = [begin(session, group), this.fence?.(session)];
      session.optional = true;
      const reading = batch.readAhead(group.writes);
      session.optional = false;
      const [refused] = await Promise.all([locking, fencing, reading]);
      begun = true;
      for (const write of group.writes) write.slow ||= refused.includes(write.scope);
      const writes = group.writes.filter(({ scope }) => !refused.includes(scope));
      await batch.attempt(writes, patient, LONGEST_BATCH_MS);
      session.deadline = deadlineOf(writes, patient);
      await session.run("COMMIT");
      keep = true;
      this.#trouble = undefined;
    } catch (error) {
      const { failure } = session;
      if (begun && (failure?.kind === "outage" || failure?.kind === "doubt")) this.#trouble = failure;
      recover(group, failure ?? { error, kind: "doubt" });
    } finally {
      this.#pool.release(session, keep);
    }
  }
}
