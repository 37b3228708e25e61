import { toStorable } from "../core/values/text.js";
import { COUNT, type Dialect, type Row, type Sql } from "./database.js";

export interface TimerKey {
  readonly tenant: string;
  readonly resource: string;
  /** The record's id, as text. */
  readonly record: string;
  readonly transition: string;
}

/** Times are on the tenant's clock. */
export interface StoredTimer extends TimerKey {
  readonly due: number;
  /** Later than `due` after a failure, and absent once the timer is parked. */
  readonly runAt?: number;
  readonly attempts: number;
  readonly error?: string;
}

export function timerTables({ types: { text, integer }, tableOptions, name }: Dialect): string[] {
  return [
    `CREATE TABLE nf_timer (
      nf_tenant ${text} NOT NULL, resource ${text} NOT NULL, record ${text} NOT NULL, transition ${text} NOT NULL,
      due ${integer} NOT NULL, run_at ${integer}, attempts ${integer} NOT NULL, error ${text},
      PRIMARY KEY (nf_tenant, resource, record, transition)
    )${tableOptions}${name === "sqlite" ? ", WITHOUT ROWID" : ""}`,
    "CREATE INDEX nf_timer_run_at ON nf_timer (run_at)",
  ];
}

const SELECT = "SELECT nf_tenant, resource, record, transition, due, run_at, attempts, error FROM nf_timer";
const OF_RECORD = "nf_tenant = ? AND resource = ? AND record = ?";
const SELECT_OF_RECORD = `${SELECT} WHERE ${OF_RECORD}`;

/** When the first of one record's timers is due. Its parameters are the tenant, the resource and the id as text. */
export const FIRST_DUE = `(SELECT min(due) FROM nf_timer WHERE ${OF_RECORD})`;

function decode([tenant, resource, record, transition, due, runAt, attempts, error]: Row): StoredTimer {
  return {
    tenant,
    resource,
    record,
    transition,
    due,
    runAt: runAt ?? undefined,
    attempts,
    error: error ?? undefined,
  } as StoredTimer;
}

export function putTimer(sql: Sql, timer: StoredTimer): Promise<void> {
  return sql.send(
    `INSERT INTO nf_timer (nf_tenant, resource, record, transition, due, run_at, attempts, error) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (nf_tenant, resource, record, transition)
     DO UPDATE SET due = excluded.due, run_at = excluded.run_at, attempts = excluded.attempts, error = excluded.error`,
    [
      timer.tenant,
      timer.resource,
      timer.record,
      timer.transition,
      timer.due,
      timer.runAt ?? null,
      timer.attempts,
      timer.error === undefined ? null : toStorable(timer.error),
    ],
    { area: timer.resource, key: timer.record },
  );
}

export async function deleteTimer(
  sql: Sql,
  { tenant, resource, record, transition }: TimerKey,
): Promise<void> {
  await sql.send(
    `DELETE FROM nf_timer WHERE ${OF_RECORD} AND transition = ?`,
    [tenant, resource, record, transition],
    { area: resource, key: record },
  );
}

/** Removes a timer if it is still exactly as it was read, and tells whether it was. */
export async function takeTimer(sql: Sql, timer: StoredTimer): Promise<boolean> {
  const { tenant, resource, record, transition, due, attempts } = timer;
  const text = `DELETE FROM nf_timer WHERE ${OF_RECORD} AND transition = ? AND due = ? AND attempts = ?`;
  return (await sql.run(text, [tenant, resource, record, transition, due, attempts])) > 0;
}

export async function listTimersOf(
  sql: Sql,
  tenant: string,
  resource: string,
  record: string,
): Promise<StoredTimer[]> {
  return (await sql.rows(SELECT_OF_RECORD, [tenant, resource, record], { area: resource, key: record })).map(
    decode,
  );
}

/** Earliest first; of one tenant, or of all. */
export async function listDueTimers(
  sql: Sql,
  now: number,
  limit: number,
  tenant?: string,
): Promise<StoredTimer[]> {
  const text = `${SELECT} WHERE run_at <= ?${tenant === undefined ? "" : " AND nf_tenant = ?"} ORDER BY run_at LIMIT ${COUNT}`;
  return (await sql.rows(text, tenant === undefined ? [now, limit] : [now, tenant, limit])).map(decode);
}
