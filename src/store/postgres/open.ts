import { SetupError } from "../../model/errors.js";
import type { Database, DriverOptions, Foresight, Sql, Task } from "../database.js";
import { reasonOf } from "./failure.js";
import { Pool } from "./pool.js";
import { createReader } from "./reader.js";
import { Writer } from "./writer.js";

const DEFAULT_CONNECTIONS = 16;
const OLDEST_VERSION = 13;

interface Location {
  /** Without the password and the query, which can hold one too. */
  readonly name: string;
  readonly connections: number;
}

function parseLocation(location: string): Location {
  // URL cannot read a user without a host, which is how a Unix socket is named.
  const url = URL.parse(location) ?? URL.parse(location.replace("@/", "@localhost/"));
  // An "@" anywhere else is the end of a password that was cut at a "/", "?" or "#".
  if (url === null || url.hash !== "" || /@/.test(url.pathname) || /^\?[^=]*@/.test(url.search)) {
    throw new SetupError(
      "The database URL is not valid. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any of / ? # @ % in the password.",
    );
  }
  const connections = Number(url.searchParams.get("connections") ?? DEFAULT_CONNECTIONS);
  if (!Number.isInteger(connections) || connections < 2)
    throw new SetupError('"connections" in the database URL must be a whole number, 2 or more.');
  const user = url.username === "" ? "" : `${url.username}@`;
  return { name: `postgres://${user}${url.host}${url.pathname}`, connections };
}

async function readSnapshot<T>(pool: Pool, work: Task<T>): Promise<T> {
  const session = await pool.acquire();
  try {
    session.patient = true;
    session.defer("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    // Whoever takes what is read, such as a pipe, may be slow.
    session.defer("SET LOCAL idle_in_transaction_session_timeout = 0");
    session.defer("SET LOCAL statement_timeout = 0");
    return await work(session);
  } finally {
    pool.release(session, false);
  }
}

async function checkServer(sql: Sql): Promise<void> {
  const [[version, encoding, schema] = []] = await sql.rows(
    "SELECT CAST(current_setting('server_version_num') AS integer) / 10000, current_setting('server_encoding'), current_schema()",
  );
  if (Number(version) < OLDEST_VERSION)
    throw new Error(`it runs PostgreSQL ${version}, and ${OLDEST_VERSION} is the oldest that works`);
  if (encoding !== "UTF8") throw new Error(`its encoding is ${encoding}, and must be UTF8`);
  if (schema === null) throw new Error("no schema on its search_path exists");
}

export async function openPostgres(location: string, options: DriverOptions): Promise<Database> {
  const { name, connections } = parseLocation(location);
  // Apart, so that reads go on while writes wait for a lock.
  const reads = new Pool(location, Math.floor(connections / 2), options);
  const writes = new Pool(location, Math.ceil(connections / 2), options);
  const [reader, writer] = [createReader(reads, options.vault), new Writer(writes)];
  let closing: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    await (closing ??= writer.idle().then(() => Promise.all([reads.close(), writes.close()])));
  };
  try {
    await checkServer(reader);
    const rows = await reader.rows(
      "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1",
    );
    const tables = rows.map(([table]) => String(table));
    if (!options.create && tables.length === 0) throw new SetupError(`There is no service in ${name} yet.`);
    await options.inspect(reader, tables, name);
  } catch (error) {
    await close();
    if (error instanceof SetupError) throw error;
    throw new SetupError(
      `Cannot open the database ${name}: ${reasonOf(error).replace(/^PostgreSQL: /, "")}.`,
    );
  }
  return {
    name,
    reader,
    write: <T>(work: Task<T>, scope?: string, foresee?: Foresight): Promise<T> =>
      writer.write(work, scope, foresee),
    snapshot: <T>(work: Task<T>): Promise<T> => readSnapshot(reads, work),
    fence: (check: Task<void>): void => void (writer.fence = check),
    close,
  };
}
