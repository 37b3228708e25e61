import { existsSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { messageOf, SetupError } from "../../core/model/errors.js";
import type { Database, DriverOptions, Task } from "../database.js";
import type { Vault } from "../vault.js";
import { Connection } from "./connection.js";
import { createReader } from "./reader.js";
import { Writer } from "./writer.js";

const BUSY_MS = 5000;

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
    const commits = new Writer(writer);
    // A connection of its own, so that reads never see an open batch.
    const reader = createReader(connect(true));
    return {
      name: file,
      file,
      reader,
      readerFor: () => reader,
      write: <T>(work: Task<T>): Promise<T> => commits.write(work),
      snapshot: <T>(work: Task<T>): Promise<T> => readSnapshot(file, options.vault, work),
      fence: (check: Task<void>): void => void (commits.fence = check),
      async close(): Promise<void> {
        await commits.idle();
        reader.drain();
        disconnect();
      },
    };
  } catch (error) {
    disconnect();
    if (error instanceof SetupError) throw error;
    throw new SetupError(`Cannot open the database ${file}: ${messageOf(error)}.`, { cause: error });
  }
}
