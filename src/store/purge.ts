// Removes a deleted tenant's rows, in commits so short that no other tenant waits long.
import { INVITATION, KEY, MEMBER } from "../core/model/accounts.js";
import { KEY_TABLE, listTenantTables, TENANT_TABLE, type CatalogueTable } from "./catalogue.js";
import { COUNT, quoteName, type Database, type Sql } from "./database.js";
import { releaseSome } from "./files/ledger.js";
import { tableName, TENANT } from "./layout.js";
import { findOccupied } from "./tenant-rows.js";
import { readStatus, setStatus } from "./tenants.js";

/** Rows in a commit. It grows while commits are brief, as rows may be of any size. */
const BATCH = { first: 16, most: 2048, briefMs: 20 } as const;

/** Workers and searches across tenants would go on passing over these. */
const FIRST = ["nf_outbox", "nf_timer", KEY_TABLE, ...[MEMBER, KEY, INVITATION].map(tableName)];

/** How far a purge has come. It can start from nothing at any time. */
export interface Purge {
  readonly tenant: string;
  /** Those that may still have rows. */
  readonly tables?: readonly CatalogueTable[];
  readonly batch?: number;
}

function deleteSome(sql: Sql, { name, key }: CatalogueTable, tenant: string, most: number): Promise<number> {
  const table = quoteName(name);
  if (sql.dialect.name === "sqlite") {
    const columns = key.map(quoteName).join(", ") || "rowid";
    const some = `SELECT ${columns} FROM ${table} WHERE ${TENANT} = ? LIMIT ${COUNT}`;
    return sql.run(`DELETE FROM ${table} WHERE (${columns}) IN (${some})`, [tenant, most]);
  }
  // A range in order keeps it on an index. Leases and rate windows are written outside the tenant's lock.
  const some = `SELECT ctid FROM ${table} WHERE ${TENANT} BETWEEN ? AND ? ORDER BY ${TENANT} LIMIT ${COUNT}
    FOR UPDATE SKIP LOCKED`;
  return sql.run(`DELETE FROM ${table} WHERE ctid = ANY (ARRAY(${some}))`, [tenant, tenant, most]);
}

/** The catalogue is asked, and not the model, so that no table is missed. */
async function listOccupied(sql: Sql, tenant: string): Promise<CatalogueTable[]> {
  const occupied: CatalogueTable[] = [];
  for (const table of await listTenantTables(sql))
    if (table.name !== TENANT_TABLE && (await findOccupied(sql, [table], tenant)) !== undefined)
      occupied.push(table);
  return occupied.toSorted((a, b) => Number(FIRST.includes(b.name)) - Number(FIRST.includes(a.name)));
}

async function step(
  sql: Sql,
  { tenant, tables = [], batch = BATCH.first }: Purge,
): Promise<Purge | undefined> {
  // Another node may have finished, and the name may be in use again.
  if ((await readStatus(sql, tenant)) !== "deleting") return undefined;
  const [table, ...rest] = tables;
  if (table === undefined) {
    const left = await listOccupied(sql, tenant);
    if (left.length > 0) return { tenant, tables: left };
    if (!(await releaseSome(sql, tenant, BATCH.most))) return { tenant };
    await setStatus(sql, tenant, "deleted");
    return undefined;
  }
  const started = performance.now();
  if ((await deleteSome(sql, table, tenant, batch)) < batch) return { tenant, tables: rest };
  const isBrief = performance.now() - started < BATCH.briefMs;
  return { tenant, tables, batch: isBrief ? Math.min(2 * batch, BATCH.most) : Math.ceil(batch / 2) };
}

/** At once, for a migration, which has the table to itself. */
export async function purgeTable(sql: Sql, table: string): Promise<void> {
  const deleting = `SELECT ${TENANT} FROM ${TENANT_TABLE} WHERE status = 'deleting'`;
  await sql.run(`DELETE FROM ${quoteName(table)} WHERE ${TENANT} IN (${deleting})`);
}

/** One commit. Gives nothing once no row is left. */
export function purgeSome(database: Database, purge: Purge): Promise<Purge | undefined> {
  return database.write((sql) => step(sql, purge), purge.tenant);
}
