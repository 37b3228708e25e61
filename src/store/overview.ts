// What an operator asks of the database, across tables and records.
import type { Sql } from "./database.js";
import { TENANT } from "./layout.js";
import { listTimersOf, NEVER, type StoredTimer } from "./timers.js";

/** A tenant's timers that wait, or those that are parked; earliest first. */
export async function listTimers(
  sql: Sql,
  tenant: string,
  parked: boolean,
  limit: number,
): Promise<StoredTimer[]> {
  const rows = await sql.rows(
    `SELECT resource, record, transition FROM nf_timer WHERE ${TENANT} = ? AND run_at ${parked ? "IS NULL" : `< ${NEVER}`}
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
