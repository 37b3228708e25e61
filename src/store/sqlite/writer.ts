import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Expired } from "../../core/model/errors.js";
import { Batch } from "../batch.js";
import type { Task } from "../database.js";
import type { Vault } from "../vault.js";
import { recover, WriteQueue, type Group, type Write } from "../write-queue.js";
import { BUSY_MS } from "./connection.js";
import type { Glance } from "./glance.js";
import { OnLoop } from "./on-loop.js";
import type { Link, Opening } from "./orders.js";
import { Thread } from "./thread.js";
import { Transaction, type Terms } from "./transaction.js";

const LARGEST_BATCH = 200;
const LONGEST_BATCH_MS = 12;
const LONGEST_PAUSE_MS = 20;
/** A write that changes more than this would hold the event loop with its commit. */
const MOST_BYTES_ON_LOOP = 4 * 2 ** 20;
/** A batch that has asked the thread this often starts again on the event loop. */
const MOST_QUESTIONS = LARGEST_BATCH;
const OPEN_TERMS: Terms = { unchanged: false, mostBytes: Infinity, mostQuestions: Infinity };

function isLong({ scope, slow }: Write): boolean {
  return slow || scope === undefined;
}

/**
 * Lets waiting writes share one transaction, and so one sync of the disk. They are worked out on the event loop, while
 * a thread runs their statements. While batches keep reading what they have changed, short ones run on the loop too.
 */
export class Writer {
  fence: Task<void> | undefined;
  readonly #opening: Opening;
  readonly #glance: Glance;
  readonly #vault: Vault;
  readonly #queue = new WriteQueue();
  #thread: Thread | undefined;
  readonly #onLoop: OnLoop;
  /** Where the last transaction ran, if it committed. The thread's next one then counts on getting the lock. */
  #undisturbed: Link | undefined;
  #lockedSince: number | undefined;
  /** How many statements a batch has had to wait for of late, and whether that is many. */
  #questions = 0;
  #talkative = false;
  #draining: Promise<void> | undefined;
  #closed = false;

  constructor(opening: Opening, glance: Glance, vault: Vault) {
    this.#opening = opening;
    this.#onLoop = new OnLoop(opening);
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
    this.#onLoop.ask({ kind: "close" });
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
    const group = this.#queue.take(LARGEST_BATCH) as Group;
    let transaction: Transaction | undefined;
    try {
      const [link, terms] = this.#place(group);
      this.#undisturbed = undefined;
      transaction = new Transaction(link, this.#glance, this.#vault, terms);
      if (!terms.unchanged) await transaction.sync();
      this.#lockedSince = undefined;
      if (await this.#runBatch(transaction, group)) this.#undisturbed = link;
    } catch (error) {
      await transaction?.rollback();
      this.#queue.finish(group);
      return this.#awaitLock(error, transaction?.failure?.kind === "passing");
    }
    this.#queue.finish(group);
    if (group.writes[0] !== undefined && !isLong(group.writes[0])) this.#learn(transaction.questions);
    if (this.#undisturbed === this.#onLoop && this.#onLoop.needsCheckpoint)
      await this.#thread?.ask({ kind: "tidy" });
  }

  #place({ writes }: Group): [Link, Terms] {
    if (this.#thread === undefined || this.#thread.ended) this.#thread = Thread.open(this.#opening);
    // Nor is a long write worth starting on a guess.
    if (writes.some(isLong)) return [this.#thread, OPEN_TERMS];
    if (this.#talkative) return [this.#onLoop, { ...OPEN_TERMS, mostBytes: MOST_BYTES_ON_LOOP }];
    const unchanged = this.#undisturbed === this.#thread && writes.every(({ setbacks }) => setbacks === 0);
    return [this.#thread, { unchanged, mostBytes: Infinity, mostQuestions: MOST_QUESTIONS }];
  }

  /** With a gap between the two marks, since each move costs a connection its cache. */
  #learn(questions: number): void {
    this.#questions += (Math.min(questions, 16) - this.#questions) / 4;
    this.#talkative = this.#questions > (this.#talkative ? 0.25 : 1.5);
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

  /** Tells whether it committed. */
  async #runBatch(transaction: Transaction, group: Group): Promise<boolean> {
    const batch = new Batch(transaction);
    try {
      await this.fence?.(batch);
      await batch.attempt(group.writes, group.patient, LONGEST_BATCH_MS);
      await transaction.commit();
      return true;
    } catch (error) {
      await transaction.rollback();
      recover(group, transaction.failure ?? { error, kind: "outage" });
      return false;
    }
  }
}
