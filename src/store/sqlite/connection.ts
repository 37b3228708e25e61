import Sqlite from "better-sqlite3";
import { LRUCache } from "lru-cache";
import type { Cell, Row } from "../database.js";
import { LONG_SUM, OFF_LOOP, TICK } from "./dialect.js";
import { STOPPED } from "./failure.js";

export const BUSY_MS = 5000;
const MOST_STATEMENTS = 2000;

/** A connection in this thread. Its errors are the driver's own. */
export class Connection {
  readonly handle: Sqlite.Database;
  /** Asked now and then by a statement that walks many rows, which is stopped if it says so. */
  isLate: (() => boolean) | undefined;
  /** Whether a statement that is stopped here runs again in a thread. */
  handsOver = false;
  /** Clients choose the mix of filters, so the number of texts has no bound of its own. */
  readonly #statements = new LRUCache<string, Sqlite.Statement<Cell[]>>({ max: MOST_STATEMENTS });

  constructor(file: string, options: Sqlite.Options = {}) {
    this.handle = new Sqlite(file, { timeout: BUSY_MS, ...options });
    this.handle.function(TICK, { varargs: true }, (): number => {
      if (this.isLate?.() === true) throw new Sqlite.SqliteError("interrupted", STOPPED);
      return 1;
    });
    this.handle.aggregate<bigint>(LONG_SUM, {
      start: 0n,
      step: (sum, term): bigint => sum + BigInt(String(term).replace(".", "")),
      result: String,
    });
    // Only what is deterministic can be the operand of an index.
    this.handle.function(OFF_LOOP, { deterministic: true }, (value: Cell): Cell => {
      if (this.handsOver) throw new Sqlite.SqliteError("interrupted", STOPPED);
      return value;
    });
  }

  /** Settings that each connection which may write or checkpoint needs. */
  configure(durable: boolean): void {
    const { handle } = this;
    handle.pragma(`synchronous = ${durable ? "FULL" : "OFF"}`);
    handle.pragma(`fullfsync = ${durable ? "ON" : "OFF"}`);
    if (durable && handle.pragma("synchronous", { simple: true }) !== 2)
      throw new Error("synchronous = FULL did not take");
  }

  rows(text: string, parameters: readonly Cell[] = [], writes = false): Row[] {
    const statement = this.#prepare(text);
    // A batch could not undo it.
    if (!writes && !statement.readonly) throw new Error(`A statement that writes was run as a read: ${text}`);
    return statement.all(...parameters) as Row[];
  }

  run(text: string, parameters: readonly Cell[] = []): number {
    return this.#prepare(text).run(...parameters).changes;
  }

  /** Does nothing outside a transaction, as when the database has rolled back by itself. */
  rollback(): void {
    if (this.handle.open && this.handle.inTransaction) this.run("ROLLBACK");
  }

  #prepare(text: string): Sqlite.Statement<Cell[]> {
    let statement = this.#statements.get(text);
    if (statement === undefined) {
      statement = this.handle.prepare<Cell[]>(text);
      if (statement.reader) statement.raw();
      this.#statements.set(text, statement);
    }
    return statement;
  }
}
