// The statements that change the shape or the name of a table.
import { EVENT_RESOURCE, type Resource } from "../core/model/resource.js";
import type { Target } from "./bulk.js";
import { quoteName, type Cell, type Sql } from "./database.js";
import { createIndexSql } from "./indexes.js";
import { REVISION, SEQ, tableName, tableOf, TENANT, type Index } from "./layout.js";
import { renameMentions } from "./replays.js";
import { CHORES } from "./timers.js";

/** The runtime's own tables whose rows name a resource, in a column `resource`. */
const BY_RESOURCE = ["nf_timer", "nf_counter"];

const IS_CHORE = `resource IN ('${[...CHORES.keys()].join("', '")}')`;

/** Whether an index that was built for one resource can stay as one of another's. */
export function servesAsIndex({ dialect }: Sql, index: Index, of: Resource, next: Resource): boolean {
  const built = createIndexSql(dialect, tableOf(of), index);
  return tableOf(next).indexes.some((wanted) => createIndexSql(dialect, tableOf(next), wanted) === built);
}

export async function dropIndex(sql: Sql, name: string): Promise<void> {
  await sql.run(`DROP INDEX ${quoteName(name)}`);
}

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

async function renameTable(sql: Sql, from: string, to: string): Promise<void> {
  await vacateName(sql, to);
  await sql.run(`ALTER TABLE ${quoteName(from)} RENAME TO ${quoteName(to)}`);
}

export async function dropResource(sql: Sql, name: string): Promise<void> {
  await sql.run(`DROP TABLE ${quoteName(tableName(name))}`);
  for (const table of BY_RESOURCE) await sql.run(`DELETE FROM ${table} WHERE resource = ?`, [name]);
  await sql.run(`DELETE FROM nf_timer WHERE ${IS_CHORE} AND transition = ?`, [name]);
  if (name === EVENT_RESOURCE) await sql.run("DELETE FROM nf_outbox");
}

export async function renameResource(sql: Sql, from: string, to: string): Promise<void> {
  // SQLite ignores case, so it would refuse a name that differs by no more.
  await renameTable(sql, tableName(from), "nf_spare");
  await renameTable(sql, "nf_spare", tableName(to));
  for (const table of BY_RESOURCE)
    await sql.run(`UPDATE ${table} SET resource = ? WHERE resource = ?`, [to, from]);
  await sql.run(`UPDATE nf_timer SET transition = ? WHERE ${IS_CHORE} AND transition = ?`, [to, from]);
  await renameMentions(sql, from, to);
}

/** Takes the resource's new name as a parameter. */
function renameOperation(from: string): string {
  return `operation = CAST(? AS TEXT) || substr(operation, ${from.length + 1})`;
}

/** Gives a resource its new name in the entries of its history, which `table` holds. */
export async function relabelHistory(sql: Sql, table: string, from: string, to: string): Promise<void> {
  await sql.run(`UPDATE ${quoteName(table)} SET ${renameOperation(from)}`, [to]);
}

/** The same, in its events. */
export async function relabelEvents(sql: Sql, from: string, to: string): Promise<void> {
  const text = `UPDATE ${tableName(EVENT_RESOURCE)} SET resource = ?, ${renameOperation(from)} WHERE resource = ?`;
  await sql.run(text, [to, to, from]);
}
