// Empty databases, and plain SQL on either kind.
import { hash } from "node:crypto";
import Sqlite from "better-sqlite3";
import { query, startPostgres } from "../../test/support/postgres.js";
import { stopAll } from "./servers.js";

export const isPostgres = (db) => db.startsWith("postgres://");

/** Gives `run` a function that makes a database on a PostgreSQL server of its own. */
export async function withPostgres(run) {
  const server = await startPostgres();
  let count = 0;
  async function newDatabase() {
    const name = `bench_${count++}`;
    await query(server.url, `CREATE DATABASE ${name}`);
    return server.url.replace(/postgres$/, name);
  }
  try {
    await run(newDatabase);
  } finally {
    await stopAll();
    await server.remove();
  }
}

/** Runs one statement on a connection of its own, and gives the rows. */
export async function runSql(db, text): Promise<any[]> {
  if (isPostgres(db)) return query(db, text);
  const file = new Sqlite(db);
  try {
    file.pragma("cache_size = -200000");
    const statement = file.prepare(text);
    return statement.reader ? statement.all() : (statement.run(), []);
  } finally {
    file.close();
  }
}

export const secretOf = (tenant) => `sk_${tenant}`;

/** The rows `(hash, tenant)` of a key for each tenant. */
export const keyRows = (tenants) =>
  tenants.map((tenant) => `('${hash("sha256", secretOf(tenant))}', '${tenant}')`).join();

/** Gives each tenant a key like one that Ninefold has stored, far sooner than its command would. */
export function copyKey(db, tenants) {
  const kept = "roles, scheme, version, hint, created_at, claims";
  return runSql(
    db,
    `INSERT INTO nf_key (id, hash, nf_tenant, subject, ${kept})
     SELECT 'key_' || column2, column1, column2, 'key_' || column2, ${kept}
     FROM (VALUES ${keyRows(tenants)}) AS made, (SELECT * FROM nf_key LIMIT 1) AS first`,
  );
}
