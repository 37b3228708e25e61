import { SERVICE } from "../core/model/resource.js";
import type { Id } from "../core/model/value.js";
import type { Progress } from "../core/values/series.js";
import { toStorable } from "../core/values/text.js";
import { inChunks, insertNewRows } from "./bulk.js";
import { COUNT, placeholders, type Cell, type Dialect, type Row, type Sql } from "./database.js";
import { KeyedTable } from "./keyed-table.js";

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
  /** Of a record's schedule: no run is owed up to this time. Absent until the first. */
  readonly doneUntil?: number;
}

/** The `due` of a schedule that has run, and has no next run for now. */
export const NEVER = Number.MAX_SAFE_INTEGER;

export function progressOf(timer: StoredTimer | undefined): Progress {
  return { due: timer?.due === NEVER ? undefined : timer?.due, doneUntil: timer?.doneUntil };
}

/** Whether the code of a schedule's run has been started. That run is then finished, whatever the schedule becomes. */
export function hasBegun({ due, doneUntil }: StoredTimer): boolean {
  return due === doneUntil;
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

/** So that each tenant's due timers are found in a step, however many others have. */
export function timerIndexes(): string[] {
  return [
    "CREATE INDEX nf_timer_tenant ON nf_timer (nf_tenant, run_at)",
    "CREATE INDEX nf_timer_failed ON nf_timer (nf_tenant, due) WHERE attempts > 0",
  ];
}

export function scheduleColumns({ types }: Dialect): string[] {
  return [`ALTER TABLE nf_timer ADD COLUMN done_until ${types.integer}`];
}

// The runtime's own work on a record. Each stands in its timer in place of a resource, which `transition` then names.

/** Removes a deleted record's family, or takes it to the trash. */
export const REMOVAL = "$removal";
export const PURGE = "$purge";
/** For a record that the commit of its parent had no room for. */
export const RESTORE = "$restore";
export const ERASE = "$erase";
/** Takes a record's personal values out of the copies that were made of them until its `due`. */
export const SCRUB = "$scrub";

/** Each with the name of the operation that it is part of. */
export const CHORES: ReadonlyMap<string, string> = new Map([
  [REMOVAL, "delete"],
  [PURGE, "purge"],
  [RESTORE, "restore"],
  [ERASE, "erase"],
  [SCRUB, "erase"],
]);

/** The resource that a timer is about, and the name of the operation that it runs. */
export function subjectOf({ resource, transition }: TimerKey): TimerKind {
  const part = CHORES.get(resource);
  return part === undefined ? { resource, transition } : { resource: transition, transition: part };
}

export function choreOf(chore: string, tenant: string, resource: string, id: Id): TimerKey {
  return { tenant, resource: chore, record: String(id), transition: resource };
}

/** The id of that operation. */
export function operationOf(timer: TimerKey): string {
  const { resource, transition } = subjectOf(timer);
  return resource === SERVICE.name ? transition : `${resource}.${transition}`;
}

const TIMERS = new KeyedTable("nf_timer", "record", "text");
const OF_RECORD = ["nf_tenant", "resource", "record"];
const KEY = [...OF_RECORD, "transition"];
const STATE = ["due", "run_at", "attempts", "error", "done_until"];
const SELECT = `SELECT ${[...KEY, ...STATE].join(", ")} FROM nf_timer`;
const LIST = TIMERS.select([...KEY, ...STATE], OF_RECORD);
const PUT = TIMERS.upsert(KEY, STATE);
const DELETE = TIMERS.delete(KEY);

/** When the first of one record's timers is due. Its parameters are the tenant, the resource and the id as text. */
export const FIRST_DUE = TIMERS.least("due", OF_RECORD);

function decode([
  tenant,
  resource,
  record,
  transition,
  due,
  runAt,
  attempts,
  error,
  doneUntil,
]: Row): StoredTimer {
  return {
    tenant,
    resource,
    record,
    transition,
    due,
    runAt: runAt ?? undefined,
    attempts,
    error: error ?? undefined,
    doneUntil: doneUntil ?? undefined,
  } as StoredTimer;
}

// By resource, so that other timers' changes leave a batch's answer standing.
const REMOVALS = new KeyedTable("nf_timer", "resource").select(
  ["transition", "record"],
  ["nf_tenant", "resource"],
);

/** The resource and the id of each deleted record whose row is still to be removed. */
export async function listRemovals(sql: Sql, tenant: string): Promise<(readonly [string, string])[]> {
  return (await REMOVALS.rows(sql, [tenant, REMOVAL])) as [string, string][];
}

/** Without an extent, as these rows are read under two keys. */
export function putRemoval(sql: Sql, tenant: string, resource: string, id: Id, now: number): Promise<void> {
  return sql.send(
    `INSERT INTO nf_timer (${[...KEY, "due", "run_at", "attempts"].join(", ")}) VALUES (?, ?, ?, ?, ?, ?, 0)
     ON CONFLICT (${KEY.join(", ")}) DO UPDATE SET due = excluded.due, run_at = excluded.run_at, attempts = 0, error = NULL`,
    [tenant, REMOVAL, String(id), resource, now, now],
  );
}

export function deleteRemoval(sql: Sql, tenant: string, resource: string, id: Id): Promise<void> {
  const text = "DELETE FROM nf_timer WHERE nf_tenant = ? AND resource = ? AND record = ? AND transition = ?";
  return sql.send(text, [tenant, REMOVAL, String(id), resource]);
}

export function putTimer(sql: Sql, timer: StoredTimer): Promise<void> {
  const { tenant, resource, record, transition, due, runAt = null, attempts, doneUntil = null } = timer;
  const error = timer.error === undefined ? null : toStorable(timer.error);
  return PUT.send(sql, [tenant, resource, record, transition, due, runAt, attempts, error, doneUntil]);
}

export function deleteTimer(sql: Sql, { tenant, resource, record, transition }: TimerKey): Promise<void> {
  return DELETE.send(sql, [tenant, resource, record, transition]);
}

/** Whether a timer is still exactly as it was read. In a write, it then stays so. */
export async function isUnchanged(
  sql: Sql,
  { tenant, resource, record, ...read }: StoredTimer,
): Promise<boolean> {
  return (await listTimersOf(sql, tenant, resource, record)).some(
    ({ transition, due, attempts }) =>
      transition === read.transition && due === read.due && attempts === read.attempts,
  );
}

export async function listTimersOf(
  sql: Sql,
  tenant: string,
  resource: string,
  record: string,
): Promise<StoredTimer[]> {
  return (await LIST.rows(sql, [tenant, resource, record])).map(decode);
}

/** `clauses` follow WHERE. */
export async function listTimersWhere(
  sql: Sql,
  clauses: string,
  parameters: readonly Cell[],
): Promise<StoredTimer[]> {
  return (await sql.rows(`${SELECT} WHERE ${clauses}`, parameters)).map(decode);
}

export async function listTimersOfMany(
  sql: Sql,
  tenant: string,
  resource: string,
  records: readonly string[],
): Promise<StoredTimer[]> {
  const text = `${SELECT} WHERE nf_tenant = ? AND resource = ? AND record IN (${placeholders(records.length)})`;
  return (await sql.rows(text, [tenant, resource, ...records])).map(decode);
}

/** Removes one transition's timer from many records. */
export async function deleteTimers(
  sql: Sql,
  { tenant, resource, transition }: Omit<TimerKey, "record">,
  records: readonly string[],
): Promise<void> {
  await sql.run(
    `DELETE FROM nf_timer WHERE nf_tenant = ? AND resource = ? AND transition = ? AND record IN (${placeholders(records.length)})`,
    [tenant, resource, transition, ...records],
  );
}

/** One timer of each of these tenants. */
export function listTenantsTimers(
  sql: Sql,
  { resource, record, transition }: Omit<TimerKey, "tenant">,
  tenants: readonly string[],
): Promise<StoredTimer[]> {
  const clauses = `nf_tenant IN (${placeholders(tenants.length)}) AND resource = ? AND record = ? AND transition = ?`;
  return listTimersWhere(sql, clauses, [...tenants, resource, record, transition]);
}

/** Removes one operation's timers from all tenants. */
export async function deleteEveryTimer(sql: Sql, { resource, transition }: TimerKind): Promise<void> {
  await sql.run("DELETE FROM nf_timer WHERE resource = ? AND transition = ?", [resource, transition]);
}

/** Sets many timers. One that exists stays as it is. */
export async function insertTimers(
  sql: Sql,
  timers: readonly (TimerKey & Pick<StoredTimer, "due" | "doneUntil">)[],
): Promise<void> {
  const rows = timers.map(({ tenant, resource, record, transition, due, doneUntil = null }) => [
    tenant,
    resource,
    record,
    transition,
    due,
    due,
    0,
    doneUntil,
  ]);
  for (const chunk of inChunks(rows))
    await insertNewRows(sql, "nf_timer", [...KEY, "due", "run_at", "attempts", "done_until"], chunk);
}

/** What a timer runs. */
export type TimerKind = Pick<TimerKey, "resource" | "transition">;

/** One operation's timers, in all tenants, for which `hasBegun`. */
export function listBegunTimers(sql: Sql, { resource, transition }: TimerKind): Promise<StoredTimer[]> {
  return listTimersWhere(sql, "resource = ? AND transition = ? AND due = done_until", [resource, transition]);
}

/** Earliest first. */
export async function listDueTimers(
  sql: Sql,
  now: number,
  limit: number,
  tenant: string,
  except: readonly TimerKind[] = [],
): Promise<StoredTimer[]> {
  const others = " AND NOT (resource = ? AND transition = ?)".repeat(except.length);
  const names = except.flatMap(({ resource, transition }) => [resource, transition]);
  const clauses = `nf_tenant = ? AND run_at <= ?${others} ORDER BY run_at LIMIT ${COUNT}`;
  return await listTimersWhere(sql, clauses, [tenant, now, ...names, limit]);
}

const SCANNED_AT_ONCE = 200;

/** Steps from tenant to tenant along their index, and gives each with the time of its first timer. */
const WALK = `WITH RECURSIVE nf_walk (tenant, steps) AS (
    SELECT min(nf_tenant), 1 FROM nf_timer WHERE nf_tenant > ? UNION ALL
    SELECT (SELECT min(nf_tenant) FROM nf_timer WHERE nf_tenant > tenant), steps + 1
    FROM nf_walk WHERE tenant IS NOT NULL AND steps < ${SCANNED_AT_ONCE})
  SELECT tenant, (SELECT run_at FROM nf_timer WHERE (nf_tenant, run_at) >= (tenant, ${Number.MIN_SAFE_INTEGER})
    AND nf_tenant <= tenant ORDER BY nf_tenant, run_at LIMIT 1) FROM nf_walk WHERE tenant IS NOT NULL ORDER BY steps`;

/** The tenants that have a timer due, perhaps with repeats. One tenant's backlog costs no more than a page of it. */
export async function* listDueTenants(sql: Sql, now: number): AsyncGenerator<string> {
  const text = `SELECT nf_tenant FROM nf_timer WHERE run_at <= ? ORDER BY run_at LIMIT ${SCANNED_AT_ONCE}`;
  let rows = await sql.rows(text, [now]);
  yield* new Set(rows.flat() as string[]);
  for (let last = ""; rows.length === SCANNED_AT_ONCE; last = rows.at(-1)?.[0] as string) {
    rows = await sql.rows(WALK, [last]);
    for (const [tenant, first] of rows)
      if (first !== null && (first as number) <= now) yield tenant as string;
  }
}
