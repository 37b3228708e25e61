// What the runtime remembers of a subscription, whatever shape its resource has. The table is made with the outbox.
import type { Sql } from "./database.js";

const OF_SUBSCRIPTION = "nf_tenant = ? AND subscription = ?";

export async function keepPreviousSecret(
  sql: Sql,
  tenant: string,
  subscription: string,
  secret: string,
  until: number,
): Promise<void> {
  await sql.send(
    `INSERT INTO nf_receiver (nf_tenant, subscription, previous_secret, previous_until) VALUES (?, ?, ?, ?)
     ON CONFLICT (nf_tenant, subscription)
     DO UPDATE SET previous_secret = excluded.previous_secret, previous_until = excluded.previous_until`,
    [tenant, subscription, sql.vault.seal(secret), until],
  );
}

export async function findPreviousSecret(
  sql: Sql,
  tenant: string,
  subscription: string,
  now: number,
): Promise<string | undefined> {
  const text = `SELECT previous_secret FROM nf_receiver WHERE ${OF_SUBSCRIPTION} AND previous_until > ?`;
  const [row] = await sql.rows(text, [tenant, subscription, now]);
  return row && sql.vault.open(row[0] as string);
}

/** Gives the time of the first failure since the last success. */
export async function noteFailing(
  sql: Sql,
  tenant: string,
  subscription: string,
  now: number,
): Promise<number> {
  const [row] = await sql.returning(
    `INSERT INTO nf_receiver (nf_tenant, subscription, failing_since) VALUES (?, ?, ?)
     ON CONFLICT (nf_tenant, subscription)
     DO UPDATE SET failing_since = coalesce(nf_receiver.failing_since, excluded.failing_since)
     RETURNING failing_since`,
    [tenant, subscription, now],
  );
  return row?.[0] as number;
}

export async function clearFailing(sql: Sql, tenant: string, subscription: string): Promise<void> {
  const text = `UPDATE nf_receiver SET failing_since = NULL WHERE ${OF_SUBSCRIPTION} AND failing_since IS NOT NULL`;
  await sql.send(text, [tenant, subscription]);
}

export async function forgetReceiver(sql: Sql, tenant: string, subscription: string): Promise<void> {
  await sql.send(`DELETE FROM nf_receiver WHERE ${OF_SUBSCRIPTION}`, [tenant, subscription]);
}
