import { randomUUID } from "node:crypto";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { inject, onTestFinished } from "vitest";
import { scratch } from "./files.js";
import { query } from "./postgres.js";

declare module "vitest" {
  interface ProvidedContext {
    database: "sqlite" | "postgres";
    /** The shared server's URL. */
    postgres?: string;
  }
}

/** Whether this run of the test is the one on PostgreSQL. */
export const onPostgres = inject("database") === "postgres";

export const freshSqlite = () => join(scratch(), "data.db");

/** Only for tests of the "postgres" project. `options` follow CREATE DATABASE. */
export async function freshPostgres(options = "") {
  const server = inject("postgres") as string;
  const name = `test_${randomUUID().replaceAll("-", "")}`;
  await query(server, `CREATE DATABASE ${name} ${options}`);
  onTestFinished(async () => {
    await query(server, `DROP DATABASE ${name} WITH (FORCE)`);
  });
  return server.replace(/\w+$/, name);
}

/** The `--db` of an empty database that is removed when the test ends. */
export const freshDatabase = async () => (onPostgres ? freshPostgres() : freshSqlite());

/** Runs one statement behind the service's back, and gives any rows. PostgreSQL's integers come as text. */
export async function runSql(db: string, text: string): Promise<any[]> {
  if (db.startsWith("postgres://")) return query(db, text);
  const file = new Sqlite(db);
  try {
    const statement = file.prepare(text);
    return statement.reader ? statement.all() : (statement.run(), []);
  } finally {
    file.close();
  }
}
