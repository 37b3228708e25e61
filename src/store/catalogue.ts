// What the database itself says about its tables, for work that must miss none of them.
import type { Model } from "../core/model/model.js";
import { once } from "../core/model/once.js";
import { quoteName, type Cell, type ColumnType, type Row, type Sql } from "./database.js";
import { SEQ, tableOf, TENANT } from "./layout.js";
import { toStoredName } from "./postgres/dialect.js";
import { TALLY_TABLE } from "./tallies.js";

export const KEY_TABLE = "nf_key";
export const RATE_TABLE = "nf_rate";
export const TENANT_TABLE = "nf_tenant";

/** The test that a row is not among those of a deleted tenant, which are still to be removed. */
export const NOT_LEFT_OVER = `${TENANT} NOT IN (SELECT ${TENANT} FROM ${TENANT_TABLE} WHERE status = 'deleting')`;

export interface CatalogueColumn {
  readonly name: string;
  readonly type: ColumnType;
  readonly nullable: boolean;
}

export interface CatalogueTable {
  readonly name: string;
  readonly columns: readonly CatalogueColumn[];
  /** The primary key's columns. */
  readonly key: readonly string[];
}

/** Each gives table, column, type, whether it is NOT NULL, and its place in the primary key or 0. */
const COLUMNS = {
  sqlite: `SELECT t.name, c.name, c.type, c."notnull", c.pk
    FROM sqlite_schema t JOIN pragma_table_info(t.name) c WHERE t.type = 'table' ORDER BY t.name, c.cid`,
  postgres: `SELECT t.relname::text, c.attname::text, format_type(c.atttypid, NULL), c.attnotnull::int,
      coalesce(array_position(k.conkey, c.attnum), 0)
    FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace AND n.nspname = current_schema()
    JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped AND c.attgenerated = ''
    LEFT JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype = 'p'
    WHERE t.relkind = 'r' ORDER BY t.relname, c.attnum`,
};

const LARGEST_PAGE = 2000;
const PAGE_CHARACTERS = 4 * 1024 * 1024;

function toTable(name: string, rows: readonly Row[]): CatalogueTable {
  const columns = rows.map(([, column, type, notNull, place]): CatalogueColumn => ({
    name: String(column),
    type: /int/i.test(String(type)) ? "integer" : /real|double/i.test(String(type)) ? "real" : "text",
    nullable: notNull === 0 && place === 0,
  }));
  const key = rows.filter((row) => row[4] !== 0).toSorted((a, b) => Number(a[4]) - Number(b[4]));
  return { name, columns, key: key.map(([, column]) => String(column)) };
}

/** Every table whose rows belong to tenants: the resources' and the runtime's own. */
export async function listTenantTables(sql: Sql): Promise<CatalogueTable[]> {
  const rows = await sql.rows(COLUMNS[sql.dialect.name]);
  const names = rows.filter(([, column]) => column === TENANT).map(([table]) => String(table));
  return names.map((name) =>
    toTable(
      name,
      rows.filter(([table]) => table === name),
    ),
  );
}

/** From the names that PostgreSQL has tables and columns under to those that the spec gives them. */
export const respell = once((model: Model): ((name: string) => string) => {
  const tables = [...model.resources.values()].map(tableOf);
  const names = tables.flatMap(({ name, columns }) => [name, ...columns.map((column) => column.name)]);
  const byStored = new Map(names.map((name) => [toStoredName(name), name]));
  return (name) => byStored.get(name) ?? name;
});

/** Those that an export holds, under the same names on either database. Rate windows are too short to keep. */
export async function listDataTables(sql: Sql, model: Model): Promise<CatalogueTable[]> {
  const spell = respell(model);
  return (await listTenantTables(sql))
    .filter(({ name }) => name !== RATE_TABLE && name !== TALLY_TABLE)
    .map(({ name, columns, key }) => ({
      name: spell(name),
      columns: columns.map((column) => ({ ...column, name: spell(column.name) })),
      key,
    }));
}

/** Whether the table's key is a number that the database counts up. */
export function hasSequence({ key }: CatalogueTable): boolean {
  return key.length === 1 && key[0] === SEQ;
}

const SEQUENCE = `pg_get_serial_sequence(?, '${SEQ}')::regclass`;

/** Other tables count on from their last row, and where all do, SQLite has no `sqlite_sequence`. */
async function keepsSequence(sql: Sql, table: string): Promise<boolean> {
  const text = "SELECT 1 FROM sqlite_schema WHERE name = ? AND sql LIKE '% PRIMARY KEY AUTOINCREMENT%'";
  return (await sql.rows(text, [table])).length > 0;
}

/** The highest number that the table has given out, even if that row is gone. */
export async function readSequence(sql: Sql, table: string): Promise<number> {
  let given: Row | undefined;
  if (sql.dialect.name === "postgres")
    [given] = await sql.rows(`SELECT pg_sequence_last_value(${SEQUENCE})`, [quoteName(toStoredName(table))]);
  else if (await keepsSequence(sql, table))
    [given] = await sql.rows("SELECT seq FROM sqlite_sequence WHERE name = ?", [table]);
  const [stored] = await sql.rows(`SELECT max(${SEQ}) FROM ${quoteName(table)}`);
  return Math.max(Number(given?.[0] ?? 0), Number(stored?.[0] ?? 0));
}

/** Makes the table count on from `least` or from its last row, whichever is higher. It never goes back. */
export async function raiseSequence(sql: Sql, table: string, least: number): Promise<void> {
  const last = Math.max(least, await readSequence(sql, table));
  if (last === 0) return;
  if (sql.dialect.name === "postgres") {
    await sql.rows(`SELECT setval(${SEQUENCE}, ?)`, [quoteName(toStoredName(table)), last]);
  } else if (await keepsSequence(sql, table)) {
    await sql.run("DELETE FROM sqlite_sequence WHERE name = ?", [table]);
    await sql.run("INSERT INTO sqlite_sequence VALUES (?, CAST(? AS INTEGER))", [table, last]);
  }
}

/** After many rows have come at once, PostgreSQL would still plan its queries for a table without them. */
export async function refreshStatistics(sql: Sql, table: string): Promise<void> {
  if (sql.dialect.name === "postgres") await sql.run(`ANALYZE ${quoteName(table)}`);
}

function sizeOf(rows: readonly Row[]): number {
  let size = 1;
  for (const row of rows) for (const cell of row) if (typeof cell === "string") size += cell.length;
  return size;
}

/** All of a table's rows, or one tenant's, in the key's order and in pages that fit in memory. */
export async function* readPages(sql: Sql, table: CatalogueTable, tenant?: string): AsyncGenerator<Row[]> {
  const names = table.columns.map(({ name }) => name);
  const key = table.key.map(quoteName).join(", ");
  // With the tenant's index, SQLite would sort all of the tenant's rows for each page.
  const own = table.key[0] === TENANT ? TENANT : sql.dialect.unindexed(TENANT);
  // What is left of a deleted tenant has refs that lead nowhere.
  const kept = table.name === TENANT_TABLE ? "1 = 1" : NOT_LEFT_OVER;
  const select = `SELECT ${names.map(quoteName).join(", ")} FROM ${quoteName(table.name)} WHERE ${kept}${tenant === undefined ? "" : ` AND ${own} = ?`}`;
  const shared: Cell[] = tenant === undefined ? [] : [tenant];
  if (key === "") {
    yield await sql.rows(select, shared);
    return;
  }
  const beyond = ` AND (${key}) > (${table.key.map(() => "?").join(", ")})`;
  let after: Cell[] = [];
  for (let limit = 16; ;) {
    const text = `${select}${after.length === 0 ? "" : beyond} ORDER BY ${key} LIMIT ?`;
    const rows = await sql.rows(text, [...shared, ...after, limit]);
    yield rows;
    const last = rows[limit - 1];
    if (last === undefined) return;
    after = table.key.map((name) => last[names.indexOf(name)] ?? null);
    limit = Math.min(LARGEST_PAGE, limit * 4, Math.ceil((limit * PAGE_CHARACTERS) / sizeOf(rows)));
  }
}
