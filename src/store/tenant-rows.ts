// A tenant's rows in every table, whatever the tables are.
import { hasSequence, type CatalogueTable } from "./catalogue.js";
import { placeholders, quoteName, type Row, type Sql } from "./database.js";
import { SEQ, TENANT } from "./layout.js";

export type TenantRows = ReadonlyMap<CatalogueTable, readonly Row[]>;

/** A lease belongs to a running node. */
const NOT_COPIED = new Set(["leased_by", "leased_until"]);

/** The first of the tables that has a row, of one tenant or of any. */
export async function findOccupied(
  sql: Sql,
  tables: readonly CatalogueTable[],
  tenant?: string,
): Promise<string | undefined> {
  const [where, parameters] = tenant === undefined ? ["", []] : [` WHERE ${TENANT} = ?`, [tenant]];
  for (const { name } of tables) {
    if ((await sql.rows(`SELECT 1 FROM ${quoteName(name)}${where} LIMIT 1`, parameters)).length > 0)
      return name;
  }
  return undefined;
}

/** The database numbers rows afresh, as other tenants may have taken the old numbers. */
function columnsOf(table: CatalogueTable): string[] {
  return table.columns
    .filter(({ name }) => !(name === SEQ && hasSequence(table)))
    .filter(({ name }) => !(table.name === "nf_outbox" && NOT_COPIED.has(name)))
    .map(({ name }) => quoteName(name));
}

export async function deleteTenantRows(
  sql: Sql,
  tables: readonly CatalogueTable[],
  tenant: string,
): Promise<void> {
  for (const { name } of tables)
    await sql.send(`DELETE FROM ${quoteName(name)} WHERE ${TENANT} = ?`, [tenant]);
}

/** Gives nothing if there are more than `most`. */
export async function readTenantRows(
  sql: Sql,
  tables: readonly CatalogueTable[],
  tenant: string,
  most: number,
): Promise<TenantRows | undefined> {
  const copied = new Map<CatalogueTable, Row[]>();
  let room = most;
  for (const table of tables) {
    const order = hasSequence(table) ? ` ORDER BY ${SEQ}` : "";
    const text = `SELECT ${columnsOf(table).join(", ")} FROM ${quoteName(table.name)} WHERE ${TENANT} = ?${order} LIMIT ?`;
    const rows = await sql.rows(text, [tenant, room + 1]);
    if ((room -= rows.length) < 0) return undefined;
    copied.set(table, rows);
  }
  return copied;
}

export async function insertTenantRows(sql: Sql, tables: TenantRows): Promise<void> {
  for (const [table, rows] of tables) {
    const columns = columnsOf(table);
    const text = `INSERT INTO ${quoteName(table.name)} (${columns.join(", ")}) VALUES (${placeholders(columns.length)})`;
    for (const row of rows) await sql.send(text, row);
  }
}
