// The entries of a history whose time is up.
import { TIME_FIELD } from "../core/model/history.js";
import type { Resource } from "../core/model/resource.js";
import { placeholders, quoteName, type Sql } from "./database.js";
import { SEQ, tableName, TENANT } from "./layout.js";

const DROPPED_AT_ONCE = 200;

/** One step along an index at a time. */
export async function* listTenantsWith(sql: Sql, { name }: Resource): AsyncGenerator<string> {
  const text = `SELECT min(${TENANT}) FROM ${quoteName(tableName(name))} WHERE ${TENANT} > ?`;
  for (let last = ""; ;) {
    const tenant = (await sql.rows(text, [last]))[0]?.[0];
    if (typeof tenant !== "string") return;
    yield (last = tenant);
  }
}

/** Those among the tenant's first entries that are from before `cutoff`. */
export async function listOldEntries(
  sql: Sql,
  { name }: Resource,
  tenant: string,
  cutoff: number,
): Promise<number[]> {
  const rows = await sql.rows(
    `SELECT ${SEQ}, ${TIME_FIELD} FROM ${quoteName(tableName(name))} WHERE ${TENANT} = ? ORDER BY ${SEQ} LIMIT ${DROPPED_AT_ONCE}`,
    [tenant],
  );
  return rows.filter(([, time]) => (time as number) < cutoff).map(([seq]) => seq as number);
}

export async function dropEntries(
  sql: Sql,
  { name }: Resource,
  tenant: string,
  seqs: readonly number[],
): Promise<void> {
  const text = `DELETE FROM ${quoteName(tableName(name))} WHERE ${SEQ} IN (${placeholders(seqs.length)}) AND ${TENANT} || '' = ?`;
  await sql.run(text, [...seqs, tenant]);
}
