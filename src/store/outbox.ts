import type { Dialect, Row, Sql } from "./database.js";

/** One event on its way to one destination. */
export interface Delivery {
  readonly seq: number;
  readonly tenant: string;
  readonly event: string;
  /** The id of the subscription. */
  readonly destination: string;
  readonly attempts: number;
}

export function outboxTables({ types: { text, integer }, sequence, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_outbox (
      nf_seq ${sequence(true)}, nf_tenant ${text} NOT NULL, event ${text} NOT NULL, destination ${text} NOT NULL,
      attempts ${integer} NOT NULL, run_at ${integer}, error ${text}
    )${tableOptions}`,
    "CREATE INDEX nf_outbox_run_at ON nf_outbox (run_at)",
  ];
}

export async function enqueueDelivery(
  sql: Sql,
  tenant: string,
  event: string,
  destination: string,
  now: number,
): Promise<void> {
  const text =
    "INSERT INTO nf_outbox (nf_tenant, event, destination, attempts, run_at) VALUES (?, ?, ?, 0, ?)";
  await sql.run(text, [tenant, event, destination, now]);
}

function decode([seq, tenant, event, destination, attempts]: Row): Delivery {
  return { seq, tenant, event, destination, attempts } as Delivery;
}

/** Earliest first; of one tenant, or of all. */
export async function listDueDeliveries(
  sql: Sql,
  now: number,
  limit: number,
  tenant?: string,
): Promise<Delivery[]> {
  const text = `SELECT nf_seq, nf_tenant, event, destination, attempts FROM nf_outbox
    WHERE run_at <= ?${tenant === undefined ? "" : " AND nf_tenant = ?"} ORDER BY run_at LIMIT ?`;
  return (await sql.rows(text, tenant === undefined ? [now, limit] : [now, tenant, limit])).map(decode);
}

export async function finishDelivery(sql: Sql, delivery: Delivery): Promise<void> {
  await sql.run("DELETE FROM nf_outbox WHERE nf_seq = ?", [delivery.seq]);
}

/** Without `retryAt`, the delivery is given up and stays for an operator to see. */
export async function failDelivery(
  sql: Sql,
  delivery: Delivery,
  error: string,
  retryAt?: number,
): Promise<void> {
  const text = "UPDATE nf_outbox SET attempts = attempts + 1, run_at = ?, error = ? WHERE nf_seq = ?";
  await sql.run(text, [retryAt ?? null, error, delivery.seq]);
}
