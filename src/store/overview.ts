// What an operator asks of the database, across tables and records.
import type { Sql } from "./database.js";
import { TENANT } from "./layout.js";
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
