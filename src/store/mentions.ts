// Finds what holds copies of one record's personal values.
import { SUBJECT_FIELD } from "../core/model/history.js";
import { EVENT_RESOURCE, type Resource } from "../core/model/resource.js";
import { COUNT, quoteName, type Sql } from "./database.js";
import { follow, ITEM, OWNER } from "./items.js";
import { SEQ, tableName, tableOf, TENANT } from "./layout.js";
import { SCRUB } from "./timers.js";

export interface Mentioning {
  readonly tenant: string;
  readonly mention: string;
  /** Later events are left out. */
  readonly until: number;
  /** So are those that still have a delivery to be made. */
  readonly settled?: boolean;
}

/** The ids of some events, oldest first. */
export async function listMentioning(
  sql: Sql,
  log: Resource,
  { tenant, mention, until, settled = false }: Mentioning,
  limit: number,
): Promise<string[]> {
  const side = quoteName(tableOf(log).itemIndexes[0]?.name ?? "");
  // The empty text keeps the planner on the index by event, and off the one by status.
  const waiting = `AND NOT EXISTS (SELECT 1 FROM nf_delivery d
    WHERE d.${TENANT} = e.${TENANT} AND d.event = e.id AND d.status || '' = 'pending')`;
  const rows = await sql.rows(
    `SELECT e.id FROM ${side} m CROSS JOIN nf_event e WHERE m.${OWNER} = ? AND m.${ITEM} = ? AND m.created_at <= ?
     AND e.${SEQ} = m.${SEQ} ${settled ? waiting : ""} ORDER BY m.created_at, m.${SEQ} LIMIT ${COUNT}`,
    [tenant, mention, until, limit],
  );
  return rows.flat() as string[];
}

/** Sets the timers that take a resource's deleted records out of its history and its events. */
export async function scrubDeleted(
  sql: Sql,
  resource: Resource,
  hasEvents: boolean,
  now: number,
): Promise<void> {
  const { name, id, history } = resource;
  const { item, from, where } = follow(sql.dialect, "nf_row.data", [id.field]);
  const sources = [
    history &&
      `SELECT ${TENANT} AS tenant, CAST(${SUBJECT_FIELD} AS TEXT) AS id FROM ${quoteName(tableName(history))}`,
    hasEvents &&
      `SELECT nf_row.${TENANT} AS tenant, ${item} AS id FROM ${tableName(EVENT_RESOURCE)} nf_row, ${from}
       WHERE ${where} AND nf_row.resource = '${name}'`,
  ];
  for (const source of sources.filter(Boolean))
    await sql.run(
      `INSERT INTO nf_timer (${TENANT}, resource, record, transition, due, run_at, attempts)
       SELECT tenant, '${SCRUB}', id, '${name}', ${now}, ${now}, 0 FROM (
         ${String(source)} EXCEPT SELECT ${TENANT}, CAST(${quoteName(id.field)} AS TEXT) FROM ${quoteName(tableName(name))}
       ) nf_deleted WHERE 1 = 1 ON CONFLICT DO NOTHING`,
    );
}
