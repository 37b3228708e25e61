import { existsSync, realpathSync } from "node:fs";
import { messageOf, SetupError } from "../../core/model/errors.js";
import type { Database, DriverOptions, Errand, Row, Sql, Task } from "../database.js";
import { readOnly } from "../read-only.js";
import type { Vault } from "../vault.js";
import { Connection } from "./connection.js";
import { dialect } from "./dialect.js";
import { toError, toFault } from "./failure.js";
import { Glance } from "./glance.js";
import { LongReads } from "./long-reads.js";
import { Reader } from "./reader.js";
import { Thread } from "./thread.js";
import { Writer } from "./writer.js";

function useLog({ handle }: Connection): void {
  // Older versions can corrupt a WAL that several connections write.
  const version = String(handle.prepare("SELECT sqlite_version()").pluck().get());
  if (version.localeCompare("3.51.3", "en", { numeric: true }) < 0)
    throw new Error(`SQLite ${version} is too old`);
  if (handle.pragma("journal_mode = WAL", { simple: true }) !== "wal")
    throw new Error("WAL mode is not available there");
}

/** Its statements hold the event loop for as long as they take. */
function readDirectly(connection: Connection, vault: Vault): Sql {
  return readOnly(dialect, vault, async (text, parameters) => {
    try {
      return connection.rows(text, parameters);
    } catch (error) {
      throw toError(toFault(error));
    }
  });
}

async function readSnapshot<T>(file: string, vault: Vault, work: Task<T>, milliseconds: number): Promise<T> {
  const thread = Thread.open({ file, writes: false, durable: false });
  try {
    thread.tell(["BEGIN", []]);
    return await work(
      readOnly(dialect, vault, async (text, parameters = []) => {
        const answer = await thread.ask({ kind: "rows", text, parameters, milliseconds });
        if ("fault" in answer) throw toError(answer.fault);
        return answer.result as Row[];
      }),
    );
  } finally {
    await thread.close();
  }
}

function assemble(name: string, connection: Connection, { vault, durable }: DriverOptions): Database {
  // Threads open it later, when the working directory may be another.
  const file = realpathSync(name);
  const glance = new Glance(connection);
  const writer = new Writer({ file, writes: true, durable }, vault);
  const reader = new Reader(
    glance,
    new LongReads({ file, writes: false, durable }, () => writer.checkpoint()),
  );
  const readerFor = (errand?: Errand): Sql =>
    readOnly(dialect, vault, (text, parameters = []) => reader.rows(text, parameters, errand));
  return {
    name,
    file: name,
    reader: readerFor(),
    readerFor,
    write: writer.write.bind(writer),
    snapshot: <T>(work: Task<T>, patience = Infinity): Promise<T> =>
      readSnapshot(file, vault, work, patience),
    fence: (check: Task<void>): void => void (writer.fence = check),
    async close(): Promise<void> {
      await writer.close();
      await reader.close();
      // As the last, it moves the log into the file and removes it.
      connection.handle.close();
    },
  };
}

export async function openSqlite(file: string, options: DriverOptions): Promise<Database> {
  if (file === ":memory:" || file === "")
    throw new SetupError("The database must be a file. For throwaway data, use dev.");
  if (!options.create && !existsSync(file)) throw new SetupError(`There is no database at ${file}.`);
  let connection: Connection | undefined;
  try {
    connection = new Connection(file);
    const sql = readDirectly(connection, options.vault);
    const tables = await sql.rows("SELECT name FROM sqlite_schema WHERE type = 'table'");
    await options.inspect(
      sql,
      tables.map(([name]) => String(name)),
      file,
    );
    useLog(connection);
    connection.configure(options.durable);
    connection.handle.pragma("query_only = ON");
    // Only a connection that has read through the log counts as using it.
    await sql.rows("SELECT 1 FROM sqlite_schema LIMIT 1");
    return assemble(file, connection, options);
  } catch (error) {
    connection?.handle.close();
    if (error instanceof SetupError) throw error;
    throw new SetupError(`Cannot open the database ${file}: ${messageOf(error)}.`, { cause: error });
  }
}
