// A tenant's rows in every table, whatever the tables are.
import { SCHEMA } from "../../data/migrate/schema.js";
import { Refusal } from "../../core/model/errors.js";
import { hasSequence, type CatalogueTable } from "../../store/catalogue.js";
import { placeholders, quoteName, type Row, type Sql } from "../../store/database.js";
import { readMeta } from "../../store/format.js";
import { SEQ, TENANT } from "../../store/layout.js";

export const KEY_TABLE = "nf_key";

const MOST_ROWS = 100_000;
/** A lease belongs to a running node. */
const NOT_COPIED = new Set(["leased_by", "leased_until"]);

export interface Copy {
  /** The stored schema that the rows fit. */
  readonly schema: string | undefined;
  readonly tables: ReadonlyMap<CatalogueTable, readonly Row[]>;
}

/** The database numbers rows afresh, as other tenants may have taken the old numbers. */
function columnsOf(table: CatalogueTable): string[] {
  return table.columns
    .filter(({ name }) => !(name === SEQ && hasSequence(table)))
    .filter(({ name }) => !(table.name === "nf_outbox" && NOT_COPIED.has(name)))
    .map(({ name }) => quoteName(name));
}

export async function deleteRows(sql: Sql, tables: readonly CatalogueTable[], tenant: string): Promise<void> {
  for (const { name } of tables)
    await sql.send(`DELETE FROM ${quoteName(name)} WHERE ${TENANT} = ?`, [tenant]);
}

export async function copyRows(sql: Sql, tables: readonly CatalogueTable[], tenant: string): Promise<Copy> {
  const copied = new Map<CatalogueTable, Row[]>();
  let room = MOST_ROWS;
  for (const table of tables) {
    const order = hasSequence(table) ? ` ORDER BY ${SEQ}` : "";
    const text = `SELECT ${columnsOf(table).join(", ")} FROM ${quoteName(table.name)} WHERE ${TENANT} = ?${order} LIMIT ?`;
    const rows = await sql.rows(text, [tenant, room + 1]);
    if ((room -= rows.length) < 0)
      throw new Refusal(
        "invalid_state",
        `A snapshot holds at most ${MOST_ROWS} rows, and the tenant has more.`,
      );
    copied.set(table, rows);
  }
  return { schema: await readMeta(sql, SCHEMA), tables: copied };
}

export async function checkFits(sql: Sql, { schema }: Copy): Promise<void> {
  if (schema !== (await readMeta(sql, SCHEMA)))
    throw new Refusal(
      "invalid_state",
      "The spec's resources have changed since this snapshot. Take a new one.",
    );
}

export async function insertRows(sql: Sql, { tables }: Copy): Promise<void> {
  for (const [table, rows] of tables) {
    const columns = columnsOf(table);
    const text = `INSERT INTO ${quoteName(table.name)} (${columns.join(", ")}) VALUES (${placeholders(columns.length)})`;
    for (const row of rows) await sql.send(text, row);
  }
}
