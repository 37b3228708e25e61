import { messageOf, SetupError } from "../../core/model/errors.js";
import {
  MOST_SNAPSHOTS,
  type Database,
  type DriverOptions,
  type Errand,
  type Sql,
  type Task,
} from "../database.js";
import { readOnly } from "../read-only.js";
import { dialect } from "./dialect.js";
import { parseLocation } from "./location.js";
import { Pool } from "./pool.js";
import { Reader } from "./reader.js";
import { Client, Router } from "./router.js";
import { Writer } from "./writer.js";

const OLDEST_VERSION = 13;

async function readSnapshot<T>(pool: Pool, work: Task<T>, patience?: number): Promise<T> {
  const session = await pool.acquire();
  try {
    session.patient = true;
    session.defer("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    // Whoever takes what is read, such as a pipe, may be slow.
    session.defer("SET LOCAL idle_in_transaction_session_timeout = 0");
    session.defer(`SET LOCAL statement_timeout = ${Math.ceil(patience ?? 0)}`);
    return await work(session);
  } finally {
    pool.release(session, false);
  }
}

async function checkServer(sql: Sql): Promise<void> {
  const [[version, encoding] = []] = await sql.rows(
    "SELECT CAST(current_setting('server_version_num') AS integer) / 10000, current_setting('server_encoding')",
  );
  if (Number(version) < OLDEST_VERSION)
    throw new Error(
      `it runs PostgreSQL ${version}, and ${OLDEST_VERSION} is the oldest that works. Upgrade it`,
    );
  if (encoding !== "UTF8") {
    throw new Error(
      `its encoding is ${encoding}, and must be UTF8. Make another: createdb --encoding UTF8 --template template0 NAME`,
    );
  }
}

/** `toFill` says that the first tables are about to be made. */
async function checkSchema(sql: Sql, toFill: boolean): Promise<void> {
  const [[user, path, current, mayCreate] = []] = await sql.rows(
    `SELECT quote_ident(current_user), current_setting('search_path'), quote_ident(current_schema()),
      has_schema_privilege(current_schema(), 'CREATE')`,
  );
  if (current !== null && (mayCreate === 1 || !toFill)) return;
  // A schema that the user may not use is passed over, as one that does not exist is.
  const names = String(path).split(/\s*,\s*/);
  const schema = current ?? names.find((name) => !/^"?(\$user)?"?$/.test(name)) ?? "public";
  const [[found] = []] = await sql.rows("SELECT to_regnamespace(?)", [schema]);
  throw new Error(
    found === null
      ? `no schema on its search_path exists (${path}). Make one with "CREATE SCHEMA ${schema} AUTHORIZATION ${user};"`
      : `the user ${user} has no permission to create tables in the schema ${schema}. Have its owner run "GRANT USAGE, CREATE ON SCHEMA ${schema} TO ${user};" in this database, or name another schema with ?options=-csearch_path%3DNAME`,
  );
}

async function listTables(sql: Sql): Promise<string[]> {
  const rows = await sql.rows(
    "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1",
  );
  return rows.map(([table]) => String(table));
}

/**
 * The first release sent `options` with the login. Behind a pooler that ignores them, it kept the service in the
 * default schema, and to start an empty one in the schema that they name would split the data.
 */
async function checkNotElsewhere(router: Router, pool: Pool, { inspect }: DriverOptions): Promise<void> {
  const { route, location } = router;
  if (!route.pooled || !location.settings.some(([name]) => name === "search_path")) return;
  const client = new Client({ ...route.config, options: "-csearch_path=pg_catalog" });
  async function isElsewhere(sql: Sql): Promise<boolean> {
    await sql.rows("SELECT set_config('search_path', ?, true)", [route.searchPath]);
    const tables = await listTables(sql);
    await inspect(sql, tables, location.name);
    return tables.length > 0;
  }
  try {
    await client.connect();
    if ((await client.identify()).searchPath === "pg_catalog" || !(await readSnapshot(pool, isElsewhere)))
      return;
  } catch {
    // The pooler refuses options, or the default schema is not this service's.
    return;
  } finally {
    client.connection.stream.destroy();
  }
  throw new Error(
    'the schema that "options" names is empty, but the default one holds this service, and the pooler is set to ignore "options". To go on with that data, take search_path out of the URL. To start anew, take options out of ignore_startup_parameters',
  );
}

export async function openPostgres(location: string, options: DriverOptions): Promise<Database> {
  const router = new Router(parseLocation(location));
  const { name, connections } = router.location;
  // Apart, so that reads go on while writes wait for a lock.
  const reads = new Pool(router, Math.floor(connections / 2), options);
  const writes = new Pool(router, Math.ceil(connections / 2), options);
  // Each lasts as long as its reader takes, and its connection is closed after it.
  const snapshots = new Pool(router, MOST_SNAPSHOTS, options);
  const [reading, writer] = [new Reader(reads), new Writer(writes)];
  const readerFor = (errand?: Errand): Sql =>
    readOnly(dialect, options.vault, (text, parameters = []) => reading.rows(text, parameters, errand));
  const reader = readerFor();
  let closing: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    await (closing ??= writer
      .idle()
      .then(() => Promise.all([reads, writes, snapshots].map((pool) => pool.close()))));
  };
  try {
    await router.search();
    await checkServer(reader);
    const tables = await listTables(reader);
    if (tables.length === 0) await checkNotElsewhere(router, reads, options);
    await checkSchema(reader, options.create && tables.length === 0);
    if (!options.create && tables.length === 0) throw new SetupError(`There is no service in ${name} yet.`);
    await options.inspect(reader, tables, name);
  } catch (error) {
    await close();
    if (error instanceof SetupError) throw error;
    const reason = messageOf(error).replace(/^PostgreSQL: |\.$/g, "");
    throw new SetupError(`Cannot open the database ${name}: ${reason}.`);
  }
  return {
    name,
    reader,
    readerFor,
    write: writer.write.bind(writer),
    snapshot: <T>(work: Task<T>, patience?: number): Promise<T> => readSnapshot(snapshots, work, patience),
    fence: (check: Task<void>): void => void (writer.fence = check),
    checkWrites: (): Promise<void> => writer.check(),
    close,
  };
}
