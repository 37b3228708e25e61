// What the tables of $event and $delivery need beyond the operations on any record.
import { ABOUT } from "../core/model/personal.js";
import { WATCHED_FIELD } from "../core/model/resource.js";
import { COUNT, placeholders, type Row, type Sql } from "./database.js";

const DROPPED_AT_ONCE = 500;
const DROPPED_BYTES = 2 * 2 ** 20;

/** Where an event stands in the log. */
export interface Mark {
  readonly seq: number;
  readonly tenant: string;
  /** The id of the watched record that it is about, if that was asked for. */
  readonly watched?: string;
}

/** The positions from `first` to `last`, both included. */
export interface Stretch {
  readonly first: number;
  readonly last: number;
}

function toMark([seq, tenant, watched]: Row): Mark {
  return {
    seq: seq as number,
    tenant: tenant as string,
    watched: (watched ?? undefined) as string | undefined,
  };
}

function columnsOfMark(watched: boolean): string {
  return `nf_seq, nf_tenant${watched ? `, ${WATCHED_FIELD}` : ""}`;
}

export async function findLastPosition(sql: Sql): Promise<number> {
  return ((await sql.rows("SELECT max(nf_seq) FROM nf_event"))[0]?.[0] ?? 0) as number;
}

/** The events of all tenants past a position, in order. */
export async function listMarksAfter(
  sql: Sql,
  after: number,
  limit: number,
  watched: boolean,
): Promise<Mark[]> {
  const text = `SELECT ${columnsOfMark(watched)} FROM nf_event WHERE nf_seq > ? ORDER BY nf_seq LIMIT ${COUNT}`;
  return (await sql.rows(text, [after, limit])).map(toMark);
}

/** The first `limit` events within stretches that are in order. Only PostgreSQL fills a stretch late. */
export async function listMarksWithin(
  sql: Sql,
  stretches: readonly Stretch[],
  limit: number,
  watched: boolean,
): Promise<Mark[]> {
  const rows = await sql.rows(
    // The inner limit keeps the planner on the primary key.
    `SELECT ${columnsOfMark(watched)} FROM unnest(CAST(? AS bigint[]), CAST(? AS bigint[])) AS stretch (low, high),
      LATERAL (
        SELECT ${columnsOfMark(watched)} FROM nf_event WHERE nf_seq BETWEEN low AND high ORDER BY nf_seq LIMIT ${COUNT}
      ) AS found
    ORDER BY nf_seq LIMIT ${COUNT}`,
    [
      `{${stretches.map(({ first }) => first).join()}}`,
      `{${stretches.map(({ last }) => last).join()}}`,
      limit,
      limit,
    ],
  );
  return rows.map(toMark);
}

/** The last event of each of these tenants that has any. */
export async function listLastMarks(sql: Sql, tenants: readonly string[]): Promise<Mark[]> {
  const each = sql.dialect.name === "postgres" ? "json_array_elements_text(CAST(? AS json))" : "json_each(?)";
  const rows = await sql.rows(
    // Given an equality, PostgreSQL may walk the primary key through the events of all others.
    `SELECT (
      SELECT CASE WHEN nf_tenant = asked.value THEN nf_seq END FROM nf_event
      WHERE nf_tenant <= asked.value ORDER BY nf_tenant DESC, nf_seq DESC LIMIT 1
    ), asked.value FROM ${each} AS asked`,
    [JSON.stringify(tenants)],
  );
  return rows.filter(([seq]) => seq !== null).map(toMark);
}

/** About where a tenant's log passes a time, by halving. Timers and the clocks of nodes may leave it out of order. */
export async function findPositionAt(sql: Sql, tenant: string, time: number): Promise<number> {
  // Given an equality, PostgreSQL may walk the primary key through the events of all others.
  const from =
    sql.dialect.name === "postgres" ? "(nf_tenant, nf_seq) >= (?, ?)" : "nf_tenant = ? AND nf_seq >= ?";
  const text = `SELECT nf_tenant, nf_seq, created_at FROM nf_event WHERE ${from} ORDER BY nf_tenant, nf_seq LIMIT 1`;
  let [low, high] = [0, (await findLastPosition(sql)) + 1];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    const [[owner, seq, at] = []] = await sql.rows(text, [tenant, middle]);
    if (owner === tenant && (at as number) < time) low = (seq as number) + 1;
    else high = middle;
  }
  return low;
}

/** The ids of a resource's events whose record has this member, newest first. It reads the whole stretch. */
export async function listEventsHaving(
  sql: Sql,
  tenant: string,
  { resource, member, first, last }: Stretch & { readonly resource: string; readonly member: string },
  limit: number,
): Promise<string[]> {
  const holds = sql.dialect.contains("data");
  const rows = await sql.rows(
    `SELECT id FROM nf_event WHERE ${sql.dialect.watch("nf_seq")}nf_tenant = ? AND nf_seq BETWEEN ? AND ?
     AND resource = ? AND ${holds} AND (${holds} OR ${holds}) ORDER BY nf_seq DESC LIMIT ${COUNT}`,
    [tenant, first, last, resource, member, `${member},`, `${member}}`, limit],
  );
  return rows.flat() as string[];
}

/** The tenants that have events or deliveries, one step along an index at a time. */
export async function* listLoggingTenants(sql: Sql): AsyncGenerator<string> {
  const next = (table: string): string => `SELECT min(nf_tenant) AS tenant FROM ${table} WHERE nf_tenant > ?`;
  const text = `SELECT min(tenant) FROM (${next("nf_event")} UNION ALL ${next("nf_delivery")}) AS found`;
  for (let last = ""; ;) {
    const tenant = (await sql.rows(text, [last, last]))[0]?.[0];
    if (typeof tenant !== "string") return;
    yield (last = tenant);
  }
}

/** One batch of the events from before `cutoff`, past the position `after`. */
export async function listOldEvents(
  sql: Sql,
  tenant: string,
  cutoff: number,
  after: number,
): Promise<number[]> {
  // SQLite reads all of a long event to get at its time, but none of it to measure it.
  const range = "FROM nf_event WHERE nf_tenant = ? AND nf_seq > ?";
  const sizes = await sql.rows(
    `SELECT nf_seq, octet_length(data) + coalesce(octet_length(previous), 0) ${range} ORDER BY nf_seq LIMIT ${DROPPED_AT_ONCE}`,
    [tenant, after],
  );
  let bytes = 0;
  const last = sizes.find(([, size]) => (bytes += size as number) > DROPPED_BYTES) ?? sizes.at(-1);
  if (last === undefined) return [];
  const rows = await sql.rows(`SELECT nf_seq, created_at ${range} AND nf_seq <= ? ORDER BY nf_seq`, [
    tenant,
    after,
    last[0] ?? null,
  ]);
  return rows.filter(([, time]) => (time as number) < cutoff).map(([seq]) => seq as number);
}

/** Spares any that a pending or failed delivery still needs. With `personal`, an erasure needs it to find a mail. */
export async function dropEvents(
  sql: Sql,
  tenant: string,
  seqs: readonly number[],
  personal: boolean,
): Promise<void> {
  const mails = personal ? `OR (d.payload IS NOT NULL AND nf_event.context LIKE '%"${ABOUT}":[%')` : "";
  await sql.run(
    // The empty text keeps the planner on the index by event, and off the one by status.
    `DELETE FROM nf_event WHERE nf_tenant = ? AND nf_seq IN (${placeholders(seqs.length)}) AND NOT EXISTS (
      SELECT 1 FROM nf_delivery AS d
      WHERE d.nf_tenant = nf_event.nf_tenant AND d.event = nf_event.id AND (d.status || '' IN ('pending', 'failed') ${mails}))`,
    [tenant, ...seqs],
  );
}

const FINISHED =
  "nf_tenant = ? AND status IN ('delivered', 'canceled') AND created_at < ? AND updated_at < ?";

/** One batch of the deliveries that ended before `cutoff`. */
export async function listOldDeliveries(sql: Sql, tenant: string, cutoff: number): Promise<number[]> {
  const text = `SELECT nf_seq FROM nf_delivery WHERE ${FINISHED} LIMIT ${DROPPED_AT_ONCE}`;
  return (await sql.rows(text, [tenant, cutoff, cutoff])).map(([seq]) => seq as number);
}

/** Spares any that has been replayed since it was listed. */
export async function dropDeliveries(sql: Sql, tenant: string, seqs: readonly number[]): Promise<void> {
  await sql.run(
    `DELETE FROM nf_delivery WHERE nf_seq IN (${placeholders(seqs.length)})
     AND nf_tenant || '' = ? AND status || '' IN ('delivered', 'canceled')`,
    [...seqs, tenant],
  );
}
