import { existsSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { messageOf, SetupError, Unavailable } from "../model/errors.js";
import type { Cell, Database, Dialect, DriverOptions, Row, Sql, Task } from "./database.js";
import { GroupCommit, type Transactions } from "./group-commit.js";
import type { Vault } from "./vault.js";

const dialect: Dialect = {
  name: "sqlite",
  types: { text: "TEXT", integer: "INTEGER", real: "REAL" },
  sequence: (neverReused: boolean): string => `INTEGER PRIMARY KEY${neverReused ? " AUTOINCREMENT" : ""}`,
  tableOptions: " STRICT",
  // Every SQLite index ends in the row's key anyway.
  tieBreaker: [],
  contains: (column: string): string => `instr(${column}, ?) > 0`,
  has: (column: string): string =>
    `EXISTS (SELECT 1 FROM json_each(${column}) WHERE value = json_extract(?, '$'))`,
};

const MOST_STATEMENTS = 2000;
const BUSY_MS = 5000;
const PASSING = /^SQLITE_(BUSY|LOCKED|FULL|IOERR|NOMEM|CANTOPEN|READONLY)/;

function translate(error: unknown): unknown {
  const passing = error instanceof Sqlite.SqliteError && PASSING.test(error.code);
  return passing ? new Unavailable(`SQLite: ${error.message}`, { cause: error }) : error;
}

class Connection implements Sql {
  readonly dialect = dialect;
  readonly vault: Vault;
  readonly handle: Sqlite.Database;
  readonly #statements = new Map<string, Sqlite.Statement<[readonly Cell[]]>>();

  constructor(handle: Sqlite.Database, vault: Vault) {
    this.vault = vault;
    this.handle = handle;
  }

  async rows(text: string, parameters: readonly Cell[] = []): Promise<Row[]> {
    try {
      return this.#prepare(text).all(parameters) as Row[];
    } catch (error) {
      throw translate(error);
    }
  }

  async run(text: string, parameters: readonly Cell[] = []): Promise<number> {
    return this.runNow(text, parameters);
  }

  async send(text: string, parameters: readonly Cell[] = []): Promise<void> {
    this.runNow(text, parameters);
  }

  runNow(text: string, parameters: readonly Cell[] = []): number {
    try {
      return this.#prepare(text).run(parameters).changes;
    } catch (error) {
      throw translate(error);
    }
  }

  #prepare(text: string): Sqlite.Statement<[readonly Cell[]]> {
    let statement = this.#statements.get(text);
    if (statement === undefined) {
      statement = this.handle.prepare<[readonly Cell[]]>(text);
      if (statement.reader) statement.raw();
      // Clients choose the mix of filters, so the number of texts has no bound of its own.
      if (this.#statements.size >= MOST_STATEMENTS) this.#statements.clear();
      this.#statements.set(text, statement);
    }
    return statement;
  }
}

function transactionsOf(writer: Connection): Transactions {
  return {
    begin: (): void => void writer.runNow("BEGIN IMMEDIATE"),
    commit: (): void => void writer.runNow("COMMIT"),
    rollback: (): void => {
      if (writer.handle.open && writer.handle.inTransaction) writer.runNow("ROLLBACK");
    },
    savepoint: (): void => void writer.runNow("SAVEPOINT job"),
    release: (): void => void writer.runNow("RELEASE job"),
    undo: (cause: unknown): void => {
      if (!writer.handle.inTransaction) throw cause;
      writer.runNow("ROLLBACK TO job");
    },
  };
}

function configure(handle: Sqlite.Database, durable: boolean): void {
  // Older versions can corrupt a WAL that several connections write.
  const version = String(handle.prepare("SELECT sqlite_version()").pluck().get());
  if (version.localeCompare("3.51.3", "en", { numeric: true }) < 0)
    throw new Error(`SQLite ${version} is too old`);
  if (handle.pragma("journal_mode = WAL", { simple: true }) !== "wal")
    throw new Error("WAL mode is not available there");
  handle.pragma(`synchronous = ${durable ? "FULL" : "OFF"}`);
  handle.pragma(`fullfsync = ${durable ? "ON" : "OFF"}`);
  handle.pragma("temp_store = MEMORY");
  // A checkpoint copies each page once, however often it was written, so rarer ones do less in all.
  handle.pragma("wal_autocheckpoint = 4000");
  if (durable && handle.pragma("synchronous", { simple: true }) !== 2)
    throw new Error("synchronous = FULL did not take");
}

async function readSnapshot<T>(file: string, vault: Vault, work: Task<T>): Promise<T> {
  const connection = new Connection(new Sqlite(file, { readonly: true, timeout: BUSY_MS }), vault);
  try {
    connection.runNow("BEGIN");
    return await work(connection);
  } finally {
    connection.handle.close();
  }
}

export async function openSqlite(file: string, options: DriverOptions): Promise<Database> {
  if (file === ":memory:" || file === "")
    throw new SetupError("The database must be a file. For throwaway data, use dev.");
  if (!options.create && !existsSync(file)) throw new SetupError(`There is no database at ${file}.`);
  const opened: Sqlite.Database[] = [];
  const connect = (readonly: boolean): Connection => {
    opened.push(new Sqlite(file, { readonly, timeout: BUSY_MS }));
    return new Connection(opened.at(-1) as Sqlite.Database, options.vault);
  };
  const disconnect = (): void => opened.toReversed().forEach((handle) => handle.close());
  try {
    const writer = connect(false);
    const tables = await writer.rows("SELECT name FROM sqlite_schema WHERE type = 'table'");
    await options.inspect(
      writer,
      tables.map(([name]) => String(name)),
      file,
    );
    configure(writer.handle, options.durable);
    const commits = new GroupCommit(writer, transactionsOf(writer));
    return {
      name: file,
      // A connection of its own, so that reads never see an open batch.
      reader: connect(true),
      write: <T>(work: Task<T>): Promise<T> => commits.write(work),
      snapshot: <T>(work: Task<T>): Promise<T> => readSnapshot(file, options.vault, work),
      fence: (check: Task<void>): void => void (commits.fence = check),
      close: (): Promise<void> => commits.idle().then(disconnect),
    };
  } catch (error) {
    disconnect();
    if (error instanceof SetupError) throw error;
    throw new SetupError(`Cannot open the database ${file}: ${messageOf(error)}.`, { cause: error });
  }
}
