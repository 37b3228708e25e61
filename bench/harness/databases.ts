// Empty databases, and plain SQL on either kind.
import { hash } from "node:crypto";
import Sqlite from "better-sqlite3";
import { query, startPostgres } from "../../test/support/postgres.js";
import { newFile, stopAll } from "./servers.js";
import { settings } from "./settings.js";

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

/** Runs on each database that `--only` leaves. `others` are the section's own names for that option. */
export async function onBothDatabases(others, run) {
  const known = ["sqlite", "postgres", ...others];
  if (settings.only.length > 0 && !known.some(settings.wants))
    return console.log(`Left out by --only, which here takes: ${known.join(", ")}.`);
  for (const name of settings.pick(["sqlite", "postgres"]))
    await (name === "sqlite" ? run(name, newFile) : withPostgres((newDatabase) => run(name, newDatabase)));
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

/** Inserts `count` rows, whose cells are SQL over `n`, from 0. */
export function insertRows(db, table, count, cells) {
  return runSql(
    db,
    `WITH RECURSIVE series (n) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM series WHERE n < ${count - 1})
     INSERT INTO "${table}" (${Object.keys(cells)
       .map((name) => `"${name}"`)
       .join()})
     SELECT ${Object.values(cells).join()} FROM series`,
  );
}

/** Likewise, records of the past hour. Their ids are `prefix` and `n`. */
export function insertRecords(db, tenant, table, count, prefix, cells = {}) {
  const time = `${Date.now() - 3_600_000} + n`;
  const own = { nf_tenant: `'${tenant}'`, nf_revision: 1, created_at: time, updated_at: time };
  return insertRows(db, table, count, { ...own, id: `'${prefix}' || n`, ...cells });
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
