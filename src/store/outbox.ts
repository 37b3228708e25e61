// The queue of deliveries that have not succeeded. What happened to each is in the $delivery resource.
import { COUNT, placeholders, type Cell, type Dialect, type Sql } from "./database.js";
import { KeyedTable } from "./keyed-table.js";

/** The deliveries of one tenant to one receiver. Each lane moves at its own pace. */
export interface Lane {
  readonly tenant: string;
  readonly name: string;
}

export interface Queued {
  /** The id of a $delivery. */
  readonly id: string;
  /** Failures since it was queued or replayed. */
  readonly failures: number;
  /** On the tenant's clock. */
  readonly runAt: number;
}

export const LEASE_MS = 20_000;

/** Leases go by the database's clock, which all nodes share. */
const DATABASE_NOW = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)";
const UNLEASED = `(leased_until IS NULL OR leased_until < ${DATABASE_NOW})`;
const SCANNED_AT_ONCE = 200;

export function outboxTables({ types: { text, integer }, tableOptions, name }: Dialect): string[] {
  const options = `${tableOptions}${name === "sqlite" ? ", WITHOUT ROWID" : ""}`;
  return [
    // A row without run_at is parked.
    `CREATE TABLE nf_outbox (
      nf_tenant ${text} NOT NULL, delivery ${text} NOT NULL, lane ${text} NOT NULL, failures ${integer} NOT NULL,
      run_at ${integer}, leased_by ${text}, leased_until ${integer},
      PRIMARY KEY (nf_tenant, delivery)
    )${options}`,
    "CREATE INDEX nf_outbox_run_at ON nf_outbox (run_at)",
    "CREATE INDEX nf_outbox_lane ON nf_outbox (nf_tenant, lane, run_at) WHERE run_at IS NOT NULL",
    `CREATE TABLE nf_receiver (
      nf_tenant ${text} NOT NULL, subscription ${text} NOT NULL, failing_since ${integer},
      previous_secret ${text}, previous_until ${integer},
      PRIMARY KEY (nf_tenant, subscription)
    )${options}`,
  ];
}

/** One SQLite file has one sender, which knows what it has in hand; so a restart has no lease to wait for. */
export function usesLeases(sql: Sql): boolean {
  return sql.dialect.severalNodes;
}

const ENQUEUE = new KeyedTable("nf_outbox", "delivery").upsert(
  ["nf_tenant", "delivery"],
  ["lane", "failures", "run_at"],
  { failures: "0", run_at: "excluded.run_at" },
);

/** Queues a delivery, or starts a queued one afresh. */
export function enqueueDelivery(sql: Sql, lane: Lane, id: string, now: number): Promise<void> {
  return ENQUEUE.send(sql, [lane.tenant, id, lane.name, 0, now]);
}

export async function dropDelivery(sql: Sql, tenant: string, id: string): Promise<void> {
  await sql.send("DELETE FROM nf_outbox WHERE nf_tenant = ? AND delivery = ?", [tenant, id]);
}

/** Steps from lane to lane along the index, so that a lane's backlog costs no more than one page of it. */
async function walkLanes(sql: Sql, now: number, tenant?: string): Promise<Lane[]> {
  const lanes: Lane[] = [];
  const after =
    tenant === undefined
      ? "(nf_tenant, lane, run_at) > (?, ?, ?)"
      : "nf_tenant = ? AND (lane, run_at) > (?, ?)";
  const text = `SELECT nf_tenant, lane, run_at FROM nf_outbox WHERE ${after} AND run_at IS NOT NULL
    ORDER BY nf_tenant, lane, run_at LIMIT ${SCANNED_AT_ONCE}`;
  for (let last: Lane = { tenant: tenant ?? "", name: "" }; ;) {
    const rows = await sql.rows(text, [last.tenant, last.name, Number.MAX_SAFE_INTEGER]);
    for (const [owner, name, runAt] of rows) {
      if (owner === last.tenant && name === last.name) continue;
      last = { tenant: owner as string, name: name as string };
      if ((runAt as number) <= now) lanes.push(last);
    }
    if (rows.length < SCANNED_AT_ONCE) return lanes;
  }
}

/** The lanes in which something is due, perhaps with repeats; of one tenant, or of all. */
export async function listDueLanes(sql: Sql, now: number, tenant?: string): Promise<Lane[]> {
  if (tenant !== undefined) return walkLanes(sql, now, tenant);
  const text = `SELECT nf_tenant, lane FROM nf_outbox WHERE run_at <= ? ORDER BY run_at LIMIT ${SCANNED_AT_ONCE}`;
  const rows = await sql.rows(text, [now]);
  if (rows.length === SCANNED_AT_ONCE) return walkLanes(sql, now);
  return rows.map(([owner, name]) => ({ tenant: owner as string, name: name as string }));
}

const DUE = "FROM nf_outbox WHERE nf_tenant = ? AND lane = ? AND run_at <= ?";

function decode([id, failures, runAt]: readonly Cell[]): Queued {
  return { id, failures, runAt } as Queued;
}

/** What is due in a lane and not leased, earliest first. */
export async function listDue(sql: Sql, lane: Lane, now: number, limit: number): Promise<Queued[]> {
  const free = usesLeases(sql) ? `AND ${UNLEASED}` : "";
  const text = `SELECT delivery, failures, run_at ${DUE} ${free} ORDER BY run_at LIMIT ${COUNT}`;
  return (await sql.rows(text, [lane.tenant, lane.name, now, limit])).map(decode);
}

/** The same, and takes it from the other nodes. PostgreSQL only. */
export async function leaseDue(
  sql: Sql,
  lane: Lane,
  now: number,
  limit: number,
  node: string,
): Promise<Queued[]> {
  const text = `UPDATE nf_outbox SET leased_by = ?, leased_until = ${DATABASE_NOW} + ${LEASE_MS}
    WHERE ctid = ANY (ARRAY(SELECT ctid ${DUE} AND ${UNLEASED} ORDER BY run_at LIMIT ? FOR UPDATE SKIP LOCKED))
    RETURNING delivery, failures, run_at`;
  const leased = (await sql.returning(text, [node, lane.tenant, lane.name, now, limit])).map(decode);
  return leased.toSorted((a, b) => a.runAt - b.runAt);
}

/** Renews or gives up the leases that this node still has on some deliveries. PostgreSQL only. */
export async function changeLeases(
  sql: Sql,
  tenant: string,
  ids: readonly string[],
  node: string,
  change: "renew" | "release",
): Promise<void> {
  const held = `nf_tenant = ? AND leased_by = ? AND leased_until IS NOT NULL AND delivery IN (${placeholders(ids.length)})`;
  // A renewal passes over rows whose outcome is being stored. To wait for them could end in a deadlock.
  const text =
    change === "renew"
      ? `UPDATE nf_outbox SET leased_until = ${DATABASE_NOW} + ${LEASE_MS}
         WHERE ctid = ANY (ARRAY(SELECT ctid FROM nf_outbox WHERE ${held} FOR UPDATE SKIP LOCKED))`
      : `UPDATE nf_outbox SET leased_until = NULL WHERE ${held}`;
  await sql.send(text, [tenant, node, ...ids]);
}

/** Those of `taken` that nobody has replayed, canceled or settled since they were read. */
export async function listUnchanged(
  sql: Sql,
  tenant: string,
  taken: readonly Queued[],
): Promise<Set<string>> {
  const rows = await sql.rows(
    `SELECT delivery, failures, run_at FROM nf_outbox WHERE nf_tenant = ? AND delivery IN (${placeholders(taken.length)})`,
    [tenant, ...taken.map(({ id }) => id)],
  );
  const stored = new Set(rows.map((row) => row.join()));
  return new Set(
    taken.filter(({ id, failures, runAt }) => stored.has([id, failures, runAt].join())).map(({ id }) => id),
  );
}

/** Counts a failure. Without `retryAt`, the delivery is parked. */
export async function failDelivery(sql: Sql, tenant: string, id: string, retryAt?: number): Promise<void> {
  await sql.send(
    "UPDATE nf_outbox SET failures = failures + 1, run_at = ?, leased_until = NULL WHERE nf_tenant = ? AND delivery = ?",
    [retryAt ?? null, tenant, id],
  );
}
