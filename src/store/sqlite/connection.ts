import Sqlite from "better-sqlite3";
import { LRUCache } from "lru-cache";
import { SetupError, Unavailable } from "../../core/model/errors.js";
import type { Channel } from "../batch.js";
import type { Cell, Dialect, Row } from "../database.js";
import type { Vault } from "../vault.js";

const dialect: Dialect = {
  name: "sqlite",
  severalNodes: false,
  snapshotsKeepColumns: true,
  types: { text: "TEXT", integer: "INTEGER", real: "REAL" },
  sequence: (neverReused: boolean): string => `INTEGER PRIMARY KEY${neverReused ? " AUTOINCREMENT" : ""}`,
  tableOptions: " STRICT",
  // Every SQLite index ends in the row's key anyway.
  tieBreaker: [],
  // TRUE would stand for a column of that name.
  truth: (value: boolean): string => (value ? "1" : "0"),
  contains: (column: string): string => `instr(${column}, ?) > 0`,
  has: (column: string): string =>
    `EXISTS (SELECT 1 FROM json_each(${column}) WHERE value = json_extract(?, '$'))`,
  unindexed: (column: string): string => `+${column}`,
  watch: (): string => "",
};

const MOST_STATEMENTS = 2000;
const PASSING = /^SQLITE_(BUSY|LOCKED|FULL|IOERR|NOMEM|CANTOPEN|READONLY)/;

export class Connection implements Channel {
  readonly dialect = dialect;
  readonly vault: Vault;
  readonly handle: Sqlite.Database;
  /** Clients choose the mix of filters, so the number of texts has no bound of its own. */
  readonly #statements = new LRUCache<string, Sqlite.Statement<Cell[]>>({ max: MOST_STATEMENTS });
  #lastError: unknown;

  constructor(handle: Sqlite.Database, vault: Vault) {
    this.vault = vault;
    this.handle = handle;
  }

  async rows(text: string, parameters?: readonly Cell[]): Promise<Row[]> {
    return this.rowsNow(text, parameters);
  }

  async returning(text: string, parameters?: readonly Cell[]): Promise<Row[]> {
    return this.rowsNow(text, parameters, true);
  }

  async run(text: string, parameters?: readonly Cell[]): Promise<number> {
    return this.runNow(text, parameters);
  }

  async send(text: string, parameters?: readonly Cell[]): Promise<void> {
    this.runNow(text, parameters);
  }

  defer(text: string, parameters?: readonly Cell[]): void {
    // After some errors SQLite rolls back by itself, and would then commit each statement alone.
    if (!this.handle.inTransaction) throw this.#lastError;
    this.runNow(text, parameters);
  }

  rowsNow(text: string, parameters: readonly Cell[] = [], writes = false): Row[] {
    try {
      const statement = this.#prepare(text);
      // A batch could not undo it.
      if (!writes && !statement.readonly)
        throw new Error(`A statement that writes was run as a read: ${text}`);
      return statement.all(...parameters) as Row[];
    } catch (error) {
      throw this.#translate(error);
    }
  }

  runNow(text: string, parameters: readonly Cell[] = []): number {
    try {
      return this.#prepare(text).run(...parameters).changes;
    } catch (error) {
      throw this.#translate(error);
    }
  }

  /** Does nothing if the database has rolled back by itself. */
  rollback(): void {
    if (this.handle.open && this.handle.inTransaction) this.runNow("ROLLBACK");
  }

  #translate(error: unknown): unknown {
    if (error instanceof Sqlite.SqliteError && error.message.startsWith("too many columns"))
      return (this.#lastError = new SetupError(`SQLite: ${error.message}. Nothing was changed.`));
    const passing = error instanceof Sqlite.SqliteError && PASSING.test(error.code);
    return (this.#lastError = passing
      ? new Unavailable(`SQLite: ${error.message}`, { cause: error })
      : error);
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
