// What an operator asks of the database, across tables and records.
import { DIRECTORY } from "../core/model/accounts.js";
import type { Resource } from "../core/model/resource.js";
import { lowerAscii } from "../core/values/words.js";
import { TENANT_TABLE } from "./catalogue.js";
import { COUNT, quoteName, type Sql } from "./database.js";
import { tableOf, TENANT } from "./layout.js";
import { LIVING, toTenant, type StoredTenant } from "./tenants.js";
import { CHORES, listTimersOf, NEVER, type StoredTimer } from "./timers.js";

/** A chore is never parked, so one that has failed counts as well. */
const STUCK = `attempts > 0 AND (run_at IS NULL OR resource IN (${[...CHORES.keys()].map((name) => `'${name}'`).join(", ")}))`;

/** A tenant's timers that wait, or those that are stuck; earliest first. */
export async function listTimers(
  sql: Sql,
  tenant: string,
  stuck: boolean,
  limit: number,
): Promise<StoredTimer[]> {
  const rows = await sql.rows(
    `SELECT resource, record, transition FROM nf_timer WHERE ${TENANT} = ? AND ${stuck ? STUCK : `run_at < ${NEVER}`}
     ORDER BY ${stuck ? "due" : "run_at"} LIMIT ?`,
    [tenant, limit],
  );
  const timers: StoredTimer[] = [];
  for (const [resource, record, transition] of rows) {
    const ofRecord = await listTimersOf(sql, tenant, resource as string, record as string);
    timers.push(...ofRecord.filter((timer) => timer.transition === transition));
  }
  return timers;
}

export interface TenantSearch {
  /** A part of the id or the name, in any case. With `exact`, the id. */
  readonly text: string;
  readonly exact?: boolean;
  readonly offset: number;
  readonly limit: number;
}

/** The living tenants that match, by name, after one whose id is the text. `records` is where a service keeps names. */
export async function findTenants(
  sql: Sql,
  records: Resource | undefined,
  { text, exact = false, offset, limit }: TenantSearch,
): Promise<(StoredTenant & { readonly name: string })[]> {
  const named =
    records &&
    `(SELECT r.name FROM ${quoteName(tableOf(records).name)} r WHERE r.${TENANT} = '${DIRECTORY}' AND r.id = t.${TENANT})`;
  const test = exact ? "id = ?" : sql.dialect.contains("lower(id || ' ' || name)");
  const rows = await sql.rows(
    `SELECT id, created_at, status, name FROM (
       SELECT t.${TENANT} AS id, t.created_at, t.status, coalesce(${named ?? "NULL"}, t.${TENANT}) AS name
       FROM ${TENANT_TABLE} t WHERE t.${LIVING}
     ) found WHERE ${test} ORDER BY id <> ?, lower(name), id LIMIT ${COUNT} OFFSET ${COUNT}`,
    [exact ? text : lowerAscii(text), text, limit, offset],
  );
  return rows.map((row) => ({ ...toTenant(row), name: row[3] as string }));
}
