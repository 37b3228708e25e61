import type { Connection } from "./connection.js";

/** A checkpoint copies each page once, however often it was written, so rarer ones do less in all. */
const PAGES = 4000;
/** A log is cut back to this when it starts over. Usually it is shorter, and is written over in place. */
const KEPT_BYTES = 24 * 2 ** 20;
/** Long enough for the event loop's reads to end. */
const WAIT_MS = 15;
/** How soon a log that is too long is tried again. */
export const CATCH_UP_MS = 1000;

/** Keeps the write-ahead log short. It runs between transactions, once their writes have been answered. */
export class Checkpoints {
  /** Whether the log is too long, since a reader still needed it or one transaction filled it. */
  behind = false;
  readonly #connection: Connection;
  #dueAt = PAGES;
  #triedAt = 0;

  constructor(connection: Connection) {
    this.#connection = connection;
    connection.handle.pragma("wal_autocheckpoint = 0");
    connection.handle.pragma(`journal_size_limit = ${KEPT_BYTES}`);
  }

  isLong(): boolean {
    return this.#countPages() >= PAGES;
  }

  afterCommit(): void {
    const pages = this.#countPages();
    if (this.behind && performance.now() - this.#triedAt > CATCH_UP_MS) return this.catchUp();
    if (pages < this.#dueAt) return;
    const done = this.#run("RESTART");
    // While a long read is in the way, not every commit is to wait for it.
    if (!done) this.#dueAt = pages + PAGES / 4;
    this.behind = !done || pages > 1.5 * PAGES;
  }

  /** Does most of a checkpoint's work, beside other connections' writes. */
  copy(): void {
    this.#countPages("PASSIVE");
  }

  /** Empties the log, unless a reader is in the way. */
  catchUp(): void {
    this.behind = !this.#run("TRUNCATE");
  }

  #countPages(mode: "NOOP" | "PASSIVE" = "NOOP"): number {
    try {
      return Number(this.#connection.rows(`PRAGMA wal_checkpoint(${mode})`, [], true)[0]?.[1]);
    } catch {
      return 0;
    }
  }

  /** One that fails, as on a full disk, loses nothing: the pages stay in the log. */
  #run(mode: "RESTART" | "TRUNCATE"): boolean {
    const { handle } = this.#connection;
    this.copy();
    this.#triedAt = performance.now();
    handle.pragma(`busy_timeout = ${WAIT_MS}`);
    try {
      if (handle.pragma(`wal_checkpoint(${mode})`, { simple: true }) !== 0) return false;
      this.#dueAt = PAGES;
      return true;
    } catch {
      return false;
    } finally {
      handle.pragma("busy_timeout = 0");
    }
  }
}
