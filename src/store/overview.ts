// What an operator asks of the database, across tables and records.
import { quoteName, type Sql } from "./database.js";
import { TENANT } from "./layout.js";
import { listTimersOf, type StoredTimer } from "./timers.js";

/** The first tenants by name that have a key or a row in `tables`, one step along an index at a time. */
export async function listTenants(sql: Sql, tables: readonly string[], limit: number): Promise<string[]> {
  const found = new Set<string>();
  for (const table of ["nf_key", ...tables]) {
    const text = `SELECT min(${TENANT}) FROM ${quoteName(table)} WHERE ${TENANT} > ?`;
    for (let last = "", count = 0; count < limit; count++) {
      const tenant = (await sql.rows(text, [last]))[0]?.[0];
      if (typeof tenant !== "string") break;
      found.add((last = tenant));
    }
  }
  return [...found].toSorted().slice(0, limit);
}

/** A tenant's timers that wait, or those that are parked; earliest first. */
export async function listTimers(
  sql: Sql,
  tenant: string,
  parked: boolean,
  limit: number,
): Promise<StoredTimer[]> {
  const rows = await sql.rows(
    `SELECT resource, record, transition FROM nf_timer WHERE ${TENANT} = ? AND run_at IS ${parked ? "" : "NOT "}NULL
     ORDER BY ${parked ? "due" : "run_at"} LIMIT ?`,
    [tenant, limit],
  );
  const timers: StoredTimer[] = [];
  for (const [resource, record, transition] of rows) {
    const ofRecord = await listTimersOf(sql, tenant, resource as string, record as string);
    timers.push(...ofRecord.filter((timer) => timer.transition === transition));
  }
  return timers;
}
