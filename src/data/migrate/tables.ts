// The statements that change the shape of a table.
import type { Resource } from "../../core/model/resource.js";
import { quoteName, type Cell, type Sql } from "../../store/database.js";
import { createIndexSql } from "../../store/indexes.js";
import { REVISION, SEQ, tableOf, TENANT, type Index } from "../../store/layout.js";
import type { Target } from "./rows.js";

export async function createIndex(sql: Sql, resource: Resource, index: Index): Promise<void> {
  await sql.run(createIndexSql(sql.dialect, tableOf(resource), index));
}

/** PostgreSQL names a table's key and its sequence itself, as in `item_pkey`, among the names of tables. */
async function vacateName(sql: Sql, name: string): Promise<void> {
  if (sql.dialect.name !== "postgres") return;
  const text = "SELECT CAST(oid AS text) FROM pg_class WHERE oid = to_regclass(?) AND relkind IN ('i', 'S')";
  for (const [id] of await sql.rows(text, [quoteName(name)]))
    await sql.run(`ALTER TABLE ${quoteName(name)} RENAME TO ${quoteName(`nf_moved_${id}`)}`);
}

export async function createTable(sql: Sql, resource: Resource): Promise<void> {
  const { types, sequence, tableOptions } = sql.dialect;
  const { name, columns, indexes } = tableOf(resource);
  const definitions = [
    `${SEQ} ${sequence(resource.commitOrdered === true)}`,
    `${TENANT} ${types.text} NOT NULL`,
    `${REVISION} ${types.integer} NOT NULL`,
    ...columns.map((column) => `${quoteName(column.name)} ${types[column.type]}`),
  ];
  await vacateName(sql, name);
  await sql.run(`CREATE TABLE ${quoteName(name)} (${definitions.join(", ")})${tableOptions}`);
  for (const index of indexes) await createIndex(sql, resource, index);
}

/** `fallback` is what existing rows get, and those of nodes that do not know the column. */
export async function addColumn(
  sql: Sql,
  table: string,
  { name, type }: Target,
  fallback?: Cell,
): Promise<void> {
  // Neither database takes a parameter here.
  const literal = typeof fallback === "string" ? `'${fallback.replaceAll("'", "''")}'` : fallback;
  const definition = `${sql.dialect.types[type]}${literal === undefined ? "" : ` DEFAULT ${literal}`}`;
  await sql.run(`ALTER TABLE ${quoteName(table)} ADD COLUMN ${quoteName(name)} ${definition}`);
}

export async function dropColumn(sql: Sql, table: string, name: string): Promise<void> {
  await sql.run(`ALTER TABLE ${quoteName(table)} DROP COLUMN ${quoteName(name)}`);
}

export async function renameColumn(sql: Sql, table: string, from: string, to: string): Promise<void> {
  await sql.run(`ALTER TABLE ${quoteName(table)} RENAME COLUMN ${quoteName(from)} TO ${quoteName(to)}`);
}

export async function renameTable(sql: Sql, from: string, to: string): Promise<void> {
  await vacateName(sql, to);
  await sql.run(`ALTER TABLE ${quoteName(from)} RENAME TO ${quoteName(to)}`);
}
