import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Expired } from "../../core/model/errors.js";
import { Batch } from "../batch.js";
import type { Task } from "../database.js";
import type { Vault } from "../vault.js";
import { recover, WriteQueue, type Group } from "../write-queue.js";
import { BUSY_MS } from "./connection.js";
import type { Glance } from "./glance.js";
import type { Opening } from "./orders.js";
import { Thread } from "./thread.js";
import { Transaction } from "./transaction.js";

const LARGEST_BATCH = 200;
const LONGEST_BATCH_MS = 20;
const LONGEST_PAUSE_MS = 20;

/**
 * Lets waiting writes share one transaction, and so one sync of the disk. They are worked out on the event loop, while
 * a thread runs their statements.
 */
export class Writer {
  fence: Task<void> | undefined;
  readonly #opening: Opening;
  readonly #glance: Glance;
  readonly #vault: Vault;
  readonly #queue = new WriteQueue();
  #thread: Thread | undefined;
  /** Whether the last transaction committed. Then the next counts on getting the lock, and starts without waiting. */
  #undisturbed = false;
  #draining: Promise<void> | undefined;
  #closed = false;

  constructor(opening: Opening, glance: Glance, vault: Vault) {
    this.#opening = opening;
    this.#glance = glance;
    this.#vault = vault;
  }

  write<T>(work: Task<T>, scope?: string, deadline?: number): Promise<T> {
    if (this.#closed) return Promise.reject(new Error("The database is closed."));
    const written = this.#queue.add(work, scope, undefined, deadline);
    this.#draining ??= this.#drain();
    return written;
  }

  /** Empties the log if it can, between two transactions. */
  async checkpoint(): Promise<void> {
    await this.#thread?.ask({ kind: "checkpoint" });
  }

  /** Lets waiting writes finish first. */
  async close(): Promise<void> {
    while (this.#draining !== undefined) await this.#draining;
    this.#closed = true;
    const thread = this.#thread;
    this.#thread = undefined;
    await thread?.close();
  }

  async #drain(): Promise<void> {
    do {
      // The other writes of this turn of the event loop get to join.
      await nextTurn();
      await this.#runNext();
    } while (this.#queue.waiting > 0);
    this.#draining = undefined;
  }

  async #runNext(): Promise<void> {
    let transaction: Transaction | undefined;
    if (!this.#undisturbed && (transaction = await this.#lock()) === undefined) return;
    const group = this.#queue.take(LARGEST_BATCH) as Group;
    // A migration or a load is not worth starting on a guess.
    if (transaction === undefined && group.scopes[0] === undefined) this.#undisturbed = false;
    else await this.#runBatch(transaction ?? this.#begin(), group);
    this.#queue.finish(group);
  }

  #begin(): Transaction {
    if (this.#thread === undefined || this.#thread.ended) this.#thread = Thread.open(this.#opening);
    return new Transaction(this.#thread, this.#glance, this.#vault, this.#undisturbed);
  }

  /** Waits for another process to let go of the write lock. Gives nothing once no write is left to wait for it. */
  async #lock(): Promise<Transaction | undefined> {
    const start = performance.now();
    for (let pause = 1; this.#queue.waiting > 0; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      let transaction: Transaction | undefined;
      try {
        await (transaction = this.#begin()).sync();
        return transaction;
      } catch (error) {
        await transaction?.rollback();
        const [locked, now] = [transaction?.failure?.kind === "passing", performance.now()];
        this.#queue.fail(({ deadline, queuedAt }) => {
          if (deadline < now) return new Expired();
          return locked && now - Math.max(start, queuedAt) < BUSY_MS ? undefined : error;
        });
        if (locked) await sleep(pause);
      }
    }
    return undefined;
  }

  async #runBatch(transaction: Transaction, group: Group): Promise<void> {
    const batch = new Batch(transaction);
    try {
      await this.fence?.(batch);
      await batch.attempt(group.writes, group.patient, LONGEST_BATCH_MS);
      await transaction.commit();
      this.#undisturbed = true;
    } catch (error) {
      this.#undisturbed = false;
      await transaction.rollback();
      recover(group, transaction.failure ?? { error, kind: "outage" });
    }
  }
}
