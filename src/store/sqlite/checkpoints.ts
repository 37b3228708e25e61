import type { Connection } from "./connection.js";

/** A checkpoint copies each page once, however often it was written, so rarer ones do less in all. */
const PAGES = 4000;
/** A log is cut back to this when it starts over. Usually it is shorter, and is written over in place. */
const KEPT_BYTES = 24 * 2 ** 20;
/** Long enough for the event loop's reads to end. */
const WAIT_MS = 15;

/** Keeps the write-ahead log short. It runs between transactions, once their writes have been answered. */
export class Checkpoints {
  /** Whether the log is too long, since a reader still needed it or one transaction filled it. */
  behind = false;
  readonly #connection: Connection;
  #dueAt = PAGES;

  constructor(connection: Connection) {
    this.#connection = connection;
    connection.handle.pragma("wal_autocheckpoint = 0");
    connection.handle.pragma(`journal_size_limit = ${KEPT_BYTES}`);
  }

  afterCommit(): void {
    this.#try(() => {
      const pages = Number(this.#connection.rows("PRAGMA wal_checkpoint(NOOP)", [], true)[0]?.[1]);
      if (pages < PAGES) this.#dueAt = PAGES;
      if (pages < this.#dueAt) return;
      // While a long read is in the way, not every commit is to wait for it.
      this.#dueAt = pages + PAGES / 4;
      this.behind = !this.#run("RESTART") || pages > 1.5 * PAGES;
    });
  }

  /** Empties the log, unless a reader is in the way. */
  catchUp(): void {
    this.#try(() => (this.behind = !this.#run("TRUNCATE")));
  }

  #run(mode: "RESTART" | "TRUNCATE"): boolean {
    const { handle } = this.#connection;
    handle.pragma(`busy_timeout = ${WAIT_MS}`);
    try {
      return handle.pragma(`wal_checkpoint(${mode})`, { simple: true }) === 0;
    } finally {
      handle.pragma("busy_timeout = 0");
    }
  }

  /** One that fails, as on a full disk, loses nothing: the pages stay in the log. */
  #try(work: () => unknown): void {
    try {
      work();
    } catch {
      this.behind = true;
    }
  }
}
