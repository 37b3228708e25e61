import type { Sql } from "./database.js";
import { NEVER } from "./timers.js";

/** The state of one queue of stored work, over all tenants and nodes. */
export interface Backlog {
  /** All that will be tried, now or later. */
  readonly waiting: number;
  /** Those whose time has come. */
  readonly due: number;
  /** Given up, and kept for an operator to see. */
  readonly parked: number;
  /** Milliseconds since the oldest due one fell due. */
  readonly age: number;
}

export const QUEUES = { deliveries: "nf_outbox", timers: "nf_timer" } as const;
export type Queue = keyof typeof QUEUES;

/** One step in an index, however long the queue is. */
export async function readBacklogAge(sql: Sql, queue: Queue, now: number): Promise<number> {
  const [row] = await sql.rows(`SELECT min(run_at) FROM ${QUEUES[queue]} WHERE run_at <= ?`, [now]);
  return now - Number(row?.[0] ?? now);
}

export async function readBacklog(sql: Sql, queue: Queue, now: number): Promise<Backlog> {
  const count = (where: string): string => `(SELECT count(*) FROM ${QUEUES[queue]} WHERE run_at ${where})`;
  const [row = []] = await sql.rows(`SELECT ${count(`< ${NEVER}`)}, ${count("<= ?")}, ${count("IS NULL")}`, [
    now,
  ]);
  const [waiting = 0, due = 0, parked = 0] = row.map(Number);
  return { waiting, due, parked, age: await readBacklogAge(sql, queue, now) };
}

/** When the first of a tenant's jobs is to run, in any queue. */
export async function findNextRun(sql: Sql, tenant: string): Promise<number | undefined> {
  const waiting = Object.values(QUEUES).map((table) => `SELECT run_at FROM ${table} WHERE nf_tenant = ?`);
  const text = `SELECT min(run_at) FROM (${waiting.join(" UNION ALL ")}) AS waiting`;
  const [row] = await sql.rows(
    text,
    waiting.map(() => tenant),
  );
  return (row?.[0] ?? undefined) as number | undefined;
}
