import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Expired } from "../../core/model/errors.js";
import { Batch } from "../batch.js";
import type { Foresight, Task } from "../database.js";
import type { Vault } from "../vault.js";
import { recover, WriteQueue, type Group, type Write } from "../write-queue.js";
import { BUSY_MS } from "./connection.js";
import { OnLoop } from "./on-loop.js";
import type { Opening } from "./orders.js";
import { Thread } from "./thread.js";
import { Transaction } from "./transaction.js";

const LARGEST_BATCH = 200;
const LONGEST_BATCH_MS = 12;
const LONGEST_PAUSE_MS = 20;
/** A write that changes more than this would hold the event loop with its commit. */
const MOST_BYTES_ON_LOOP = 4 * 2 ** 20;
const MOST_TURNS = 4;

function isLong({ scope, slow }: Write): boolean {
  return slow || scope === undefined;
}

/**
 * Lets waiting writes share one transaction, and so one sync of the disk. Short ones run on the event loop, where they
 * are quickest. One that turns out long starts again, with its statements in a thread.
 */
export class Writer {
  fence: Task<void> | undefined;
  readonly #opening: Opening;
  readonly #vault: Vault;
  readonly #queue = new WriteQueue();
  #thread: Thread | undefined;
  readonly #onLoop: OnLoop;
  #lockedSince: number | undefined;
  #draining: Promise<void> | undefined;
  #log: "growing" | "copying" | "copied" = "growing";
  #added = 0;
  #closed = false;

  constructor(opening: Opening, vault: Vault) {
    this.#opening = opening;
    this.#onLoop = new OnLoop(opening);
    this.#vault = vault;
  }

  write<T>(work: Task<T>, scope?: string, foresee?: Foresight, deadline?: number): Promise<T> {
    if (this.#closed) return Promise.reject(new Error("The database is closed."));
    const written = this.#queue.add(work, scope, foresee, deadline);
    this.#added++;
    this.#draining ??= this.#drain();
    return written;
  }

  /** Empties the log if it can, between two transactions. */
  async checkpoint(): Promise<void> {
    if (!this.#closed) await this.#openThread().ask({ kind: "checkpoint" });
  }

  /** Lets waiting writes finish first. */
  async close(): Promise<void> {
    while (this.#draining !== undefined) await this.#draining;
    this.#closed = true;
    const thread = this.#thread;
    this.#thread = undefined;
    await thread?.close();
    this.#onLoop.ask({ kind: "close" });
  }

  async #drain(): Promise<void> {
    do {
      // While each turn of the event loop brings more writes, they get to join the batch.
      for (
        let turn = 0, seen = -1;
        turn < MOST_TURNS && seen < this.#added && this.#queue.waiting < 2;
        turn++
      ) {
        seen = this.#added;
        await nextTurn();
      }
      if (this.#queue.waiting >= 2) await nextTurn();
      await this.#runNext();
    } while (this.#queue.waiting > 0);
    this.#draining = undefined;
  }

  async #runNext(): Promise<void> {
    const group = this.#queue.take(LARGEST_BATCH) as Group;
    const long = group.writes.some(isLong);
    let transaction: Transaction | undefined;
    try {
      transaction = long
        ? new Transaction(this.#openThread(), this.#vault, Infinity)
        : new Transaction(this.#onLoop, this.#vault, MOST_BYTES_ON_LOOP);
      await transaction.sync();
      this.#lockedSince = undefined;
      await this.#runBatch(transaction, group);
    } catch (error) {
      await transaction?.rollback();
      this.#queue.finish(group);
      return this.#awaitLock(error, transaction?.failure?.kind === "passing");
    }
    this.#queue.finish(group);
    if (!long) await this.#tidy();
  }

  /** Writes go on while a long log is copied, and wait only for what they have added to it meanwhile. */
  async #tidy(): Promise<void> {
    if (this.#log === "copied") {
      this.#log = "growing";
      await this.#openThread().ask({ kind: "tidy" });
    } else if (this.#log === "growing" && this.#onLoop.needsCheckpoint) {
      this.#log = "copying";
      void Promise.resolve(this.#openThread().ask({ kind: "copy" })).then(() => (this.#log = "copied"));
    }
  }

  #openThread(): Thread {
    if (this.#thread === undefined || this.#thread.ended) this.#thread = Thread.open(this.#opening);
    return this.#thread;
  }

  /** Fails the writes that can wait no longer for another process to let go of the lock, and pauses. */
  async #awaitLock(error: unknown, locked: boolean): Promise<void> {
    const now = performance.now();
    const since = (this.#lockedSince ??= now);
    this.#queue.fail(({ deadline, queuedAt }) => {
      if (deadline < now) return new Expired();
      return locked && now - Math.max(since, queuedAt) < BUSY_MS ? undefined : error;
    });
    if (this.#queue.waiting > 0) await sleep(Math.min(1 + now - since, LONGEST_PAUSE_MS));
  }

  async #runBatch(transaction: Transaction, group: Group): Promise<void> {
    const batch = new Batch(transaction);
    try {
      await this.fence?.(batch);
      // Statements of one kind are quicker in a row, while their code is in the processor's cache.
      await batch.readAhead(group.writes, LONGEST_BATCH_MS / 4);
      await batch.attempt(group.writes, group.patient, LONGEST_BATCH_MS);
      await transaction.commit();
    } catch (error) {
      await transaction.rollback();
      recover(group, transaction.failure ?? { error, kind: "outage" });
    }
  }
}
