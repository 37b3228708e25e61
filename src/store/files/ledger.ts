// Which files there are. A row is stored before its bytes and deleted after them, so no bytes are ever unknown.
// `uses` counts the places in records that hold the file. While there is none, `remove_at` says when it may go.
import { listFileFields, type StoredFile } from "../../core/model/files.js";
import type { Model } from "../../core/model/model.js";
import { COUNT, placeholders, quoteName, type Sql } from "../database.js";
import { readMeta, writeMeta } from "../format.js";
import { follow } from "../items.js";
import { tableName, TENANT } from "../layout.js";

/** Its removal has begun, so it can never be used again. */
const TAKEN = 0;
const AT_ONCE = 1;
const USABLE = `(remove_at IS NULL OR remove_at > ${TAKEN})`;

/** In `nf_meta`. Only a database that has had a field or an input for files has the tables. */
export const LEDGER_MARK = "files";

export async function hasLedger(sql: Sql): Promise<boolean> {
  return (await readMeta(sql, LEDGER_MARK)) !== undefined;
}

/** The tenant's column is not called as in other tables, as these rows must outlast what empties those. */
export async function createLedger(sql: Sql): Promise<void> {
  const { text, integer } = sql.dialect.types;
  const options = `${sql.dialect.tableOptions}${sql.dialect.name === "sqlite" ? ", WITHOUT ROWID" : ""}`;
  for (const statement of [
    // `size` is NULL until the bytes are known to be whole.
    `CREATE TABLE nf_file (
      key ${text} PRIMARY KEY, tenant ${text} NOT NULL, size ${integer}, uses ${integer} NOT NULL, remove_at ${integer}
    )${options}`,
    "CREATE INDEX nf_file_remove_at ON nf_file (remove_at) WHERE remove_at IS NOT NULL",
    "CREATE INDEX nf_file_used ON nf_file (tenant, key) WHERE uses > 0",
    `CREATE TABLE nf_file_total (tenant ${text} PRIMARY KEY, bytes ${integer} NOT NULL)${options}`,
  ])
    await sql.run(statement);
  await writeMeta(sql, LEDGER_MARK, "");
}

/** `until` is on the real clock. */
export function addPending(sql: Sql, tenant: string, key: string, until: number): Promise<void> {
  return sql.send("INSERT INTO nf_file (key, tenant, uses, remove_at) VALUES (?, ?, 0, ?)", [
    key,
    tenant,
    until,
  ]);
}

/** Moves the time of those among `keys` that nothing has used or given up. By default they go at once. */
export function keepPending(sql: Sql, keys: readonly string[], until = AT_ONCE): Promise<void> {
  const text = `UPDATE nf_file SET remove_at = ? WHERE key IN (${placeholders(keys.length)}) AND remove_at + 0 > ${AT_ONCE}`;
  return sql.send(text, [until, ...keys]);
}

/** Gives the uses that it has afterwards, or nothing if the tenant has no such file any more. */
export async function changeUses(
  sql: Sql,
  tenant: string,
  { key, size }: Pick<StoredFile, "key" | "size">,
  change: number,
): Promise<number | undefined> {
  const [row] = await sql.returning(
    `UPDATE nf_file SET size = ?, uses = uses + ?, remove_at = CASE WHEN uses + ? > 0 THEN NULL ELSE ${AT_ONCE} END
     WHERE key = ? AND tenant || '' = ? AND ${USABLE} RETURNING uses`,
    [size, change, change, key, tenant],
  );
  return row?.[0] as number | undefined;
}

/** The bytes of a tenant's files that are in use. */
export async function readTotal(sql: Sql, tenant: string): Promise<number> {
  return ((await sql.rows("SELECT bytes FROM nf_file_total WHERE tenant = ?", [tenant]))[0]?.[0] ??
    0) as number;
}

/** Gives the new total. */
export async function addToTotal(sql: Sql, tenant: string, bytes: number): Promise<number> {
  const [row] = await sql.returning(
    `INSERT INTO nf_file_total (tenant, bytes) VALUES (?, ?)
     ON CONFLICT (tenant) DO UPDATE SET bytes = nf_file_total.bytes + excluded.bytes RETURNING bytes`,
    [tenant, bytes],
  );
  return row?.[0] as number;
}

/** Counts uses afresh, after rows have changed by another way than an operation. */
export async function recountUses(sql: Sql, { resources }: Model, tenant?: string): Promise<void> {
  if (!(await hasLedger(sql))) return;
  const parameters = tenant === undefined ? [] : [tenant];
  const own = (column: string): string => (tenant === undefined ? "1 = 1" : `${column} = ?`);
  await sql.run(
    `UPDATE nf_file SET uses = 0, remove_at = ${AT_ONCE} WHERE uses > 0 AND ${own("tenant")}`,
    parameters,
  );
  for (const resource of resources.values())
    for (const { name, type } of listFileFields(resource)) {
      const trail = type.kind === "array" ? [null, "key"] : ["key"];
      const { item, from, where } = follow(sql.dialect, `nf_row.${quoteName(name)}`, trail);
      await sql.run(
        `UPDATE nf_file SET uses = uses + nf_found.places, remove_at = NULL FROM (
          SELECT ${item} AS held, count(*) AS places FROM ${quoteName(tableName(resource.name))} nf_row, ${from}
          WHERE ${where} AND ${own(`nf_row.${TENANT}`)} GROUP BY 1
        ) nf_found WHERE nf_file.key = nf_found.held AND ${USABLE}`,
        parameters,
      );
    }
  await sql.run(`DELETE FROM nf_file_total WHERE ${own("tenant")}`, parameters);
  await sql.run(
    `INSERT INTO nf_file_total SELECT tenant, sum(size) FROM nf_file WHERE uses > 0 AND ${own("tenant")} GROUP BY tenant`,
    parameters,
  );
}

/** Gives up some of a deleted tenant's files. Tells whether that was all. */
export async function releaseSome(sql: Sql, tenant: string, most: number): Promise<boolean> {
  if (!(await hasLedger(sql))) return true;
  await sql.run("DELETE FROM nf_file_total WHERE tenant = ?", [tenant]);
  const some = `SELECT key FROM nf_file WHERE tenant = ? AND uses > 0 LIMIT ${COUNT}`;
  const text = `UPDATE nf_file SET uses = 0, remove_at = ${AT_ONCE} WHERE key IN (${some})`;
  return (await sql.run(text, [tenant, most])) < most;
}

export interface Entry {
  readonly key: string;
  readonly tenant: string;
  readonly size: number | null;
}

async function listEntries(
  sql: Sql,
  clauses: string,
  parameters: readonly (string | number)[],
): Promise<Entry[]> {
  const rows = await sql.rows(
    `SELECT key, tenant, size FROM nf_file WHERE ${clauses} LIMIT ${COUNT}`,
    parameters,
  );
  return rows.map(([key, tenant, size]) => ({ key, tenant, size }) as Entry);
}

/** Those that are in use, in the order of their keys, past `after`. */
export function listUsed(sql: Sql, after: string, limit: number, tenant?: string): Promise<Entry[]> {
  const own = tenant === undefined ? [] : [tenant];
  const clauses = `uses > 0 AND ${tenant === undefined ? "" : "tenant = ? AND "}key > ? ORDER BY key`;
  return listEntries(sql, clauses, [...own, after, limit]);
}

/** All of those. */
export async function* walkUsed(sql: Sql, tenant?: string): AsyncGenerator<Entry> {
  for (let after = ""; ;) {
    const entries = await listUsed(sql, after, 1000, tenant);
    yield* entries;
    if (entries.length < 1000) return;
    after = entries.at(-1)?.key ?? "";
  }
}

export function listUnused(sql: Sql, now: number, limit: number): Promise<Entry[]> {
  return listEntries(sql, "remove_at <= ? ORDER BY remove_at", [now, limit]);
}

/** Moves the time of those among `keys` that are still due, and gives their keys. By default their removal begins. */
export async function takeUnused(
  sql: Sql,
  keys: readonly string[],
  now: number,
  until = TAKEN,
): Promise<string[]> {
  const text = `UPDATE nf_file SET remove_at = CASE remove_at WHEN ${TAKEN} THEN ${TAKEN} ELSE CAST(? AS BIGINT) END
    WHERE key IN (${placeholders(keys.length)}) AND remove_at + 0 <= ? RETURNING key`;
  return (await sql.returning(text, [until, ...keys, now])).flat() as string[];
}

/** Once their bytes are gone. */
export function forgetFiles(sql: Sql, keys: readonly string[]): Promise<void> {
  return sql.send(`DELETE FROM nf_file WHERE key IN (${placeholders(keys.length)})`, keys);
}
