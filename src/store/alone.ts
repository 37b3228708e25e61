// Gets a migration the database to itself, without making the nodes that serve wait for whoever is in its way.
import { setTimeout as sleep } from "node:timers/promises";
import { SetupError, Unavailable } from "../core/model/errors.js";
import { quoteName, type Database, type Sql } from "./database.js";

const LONGEST_WAIT_MS = 3_600_000;
const PAUSE_MS = 2000;
/** While a lock is asked for, all that needs the table queues behind it. */
const BRIEF_MS = 200;
/** Once work has been done. Below `deadlock_timeout`, so that the migration gives way and the other side is not ended. */
const AT_WORK_MS = 900;
/** Past `deadlock_timeout`, after which autovacuum gives way. */
const INSISTENT_MS = 1500;
const INSIST_EVERY = 15;
const LOCK_NOT_AVAILABLE = "55P03";

/** Fails unless these tables are free to be altered. The migration is then tried again. */
export type Secure = (tables: readonly string[]) => Promise<void>;

type Work<T> = (sql: Sql, secure: Secure) => Promise<T>;
type Report = (line: string) => void;

async function runOnSqlite<T>(
  database: Database,
  work: Work<T>,
  report: Report,
  stocked: boolean,
): Promise<T> {
  for (const deadline = performance.now() + LONGEST_WAIT_MS; ;) {
    try {
      // The undo log, and the sorting for an index, grow as large as the table. It takes effect at the next BEGIN.
      if (stocked) await database.write((sql) => sql.run("PRAGMA temp_store = FILE"));
      return await database.write((sql) => work(sql, () => Promise.resolve()));
    } catch (error) {
      if (!(error instanceof Unavailable && error.message.includes("locked")) || performance.now() > deadline)
        throw error;
      report("Waiting for another process that is writing to the database");
    }
  }
}

/** It lets go of the locks at once, so that reads go on until a table is altered. */
async function tryTables(sql: Sql, tables: readonly string[], milliseconds: number): Promise<void> {
  await sql.run(`SET LOCAL lock_timeout = ${milliseconds}`);
  await sql.run("SAVEPOINT tables");
  await sql.run(`LOCK TABLE ${tables.map(quoteName).join(", ")} IN ACCESS EXCLUSIVE MODE`);
  await sql.run("ROLLBACK TO tables");
}

/** A dump that began meanwhile would read the new columns in the rows of before, and save them as empty. */
async function yieldToDump(sql: Sql): Promise<void> {
  const waiting = await sql.rows(
    "SELECT 1 FROM pg_stat_activity WHERE application_name = 'pg_dump' AND pg_backend_pid() = ANY(pg_blocking_pids(pid))",
  );
  if (waiting.length > 0) throw Object.assign(new Error("pg_dump is waiting"), { code: LOCK_NOT_AVAILABLE });
}

async function runOnPostgres<T>(database: Database, work: Work<T>, report: Report): Promise<T> {
  let wanted = "its tables";
  const deadline = performance.now() + LONGEST_WAIT_MS;
  for (let attempt = 1; ; attempt++) {
    const insists = attempt % INSIST_EVERY === 0;
    try {
      return await database.write(async (sql) => {
        const result = await work(sql, async (tables) => {
          if (tables.length > 0) {
            wanted = tables.join(", ");
            await tryTables(sql, tables, insists ? INSISTENT_MS : BRIEF_MS);
          }
          await sql.run(`SET LOCAL lock_timeout = ${insists ? INSISTENT_MS : AT_WORK_MS}`);
        });
        await yieldToDump(sql);
        return result;
      });
    } catch (error) {
      if ((error as { code?: string }).code !== LOCK_NOT_AVAILABLE) throw error;
    }
    const obstacle = `another transaction that uses ${wanted}, such as pg_dump, an export or a long query`;
    if (performance.now() > deadline)
      throw new SetupError(
        `The migration of ${database.name} has waited an hour for ${obstacle}. Run it again when that has ended; pg_locks shows what it is. Nothing was changed.`,
      );
    if (attempt % INSIST_EVERY === 1) report(`Waiting for ${obstacle}. Running servers go on meanwhile`);
    await sleep(PAUSE_MS);
  }
}

/**
 * Runs `work` in one transaction, so that a migration that is cut short leaves no trace. `stocked` says that the
 * database may hold records.
 */
export function runAlone<T>(database: Database, work: Work<T>, report: Report, stocked: boolean): Promise<T> {
  return database.reader.dialect.name === "sqlite"
    ? runOnSqlite(database, work, report, stocked)
    : runOnPostgres(database, work, report);
}
