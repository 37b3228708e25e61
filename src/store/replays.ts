import type { Dialect, Sql } from "./database.js";

export interface ReplayKey {
  readonly tenant: string;
  readonly caller: string;
  readonly key: string;
}

/** What a repeat of a successful write gets. */
export interface Replay {
  /** Tells the same request from another one with the same key. */
  readonly fingerprint: string;
  /** The id of the record that the reply shows. */
  readonly record: string;
  /** Stored sealed, because it may show a secret. */
  readonly reply: string;
}

export function replayTables({ types: { text, integer }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_replay (
      nf_tenant ${text} NOT NULL, caller ${text} NOT NULL, key ${text} NOT NULL, fingerprint ${text} NOT NULL,
      record ${text} NOT NULL, reply ${text} NOT NULL, expires_at ${integer} NOT NULL,
      PRIMARY KEY (nf_tenant, caller, key)
    )${tableOptions}`,
    "CREATE INDEX nf_replay_expires_at ON nf_replay (expires_at)",
  ];
}

export async function findReplay(
  sql: Sql,
  { tenant, caller, key }: ReplayKey,
  now: number,
): Promise<Replay | undefined> {
  const [row] = await sql.rows(
    "SELECT fingerprint, record, reply, expires_at FROM nf_replay WHERE nf_tenant = ? AND caller = ? AND key = ?",
    [tenant, caller, key],
    { area: "nf_replay", key },
  );
  if (row === undefined || (row[3] as number) <= now) return undefined;
  return { fingerprint: row[0], record: row[1], reply: sql.vault.open(row[2] as string) } as Replay;
}

export function putReplay(
  sql: Sql,
  { tenant, caller, key }: ReplayKey,
  replay: Replay,
  expiresAt: number,
): Promise<void> {
  return sql.send(
    `INSERT INTO nf_replay (nf_tenant, caller, key, fingerprint, record, reply, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (nf_tenant, caller, key) DO UPDATE SET fingerprint = excluded.fingerprint, record = excluded.record,
       reply = excluded.reply, expires_at = excluded.expires_at`,
    [tenant, caller, key, replay.fingerprint, replay.record, sql.vault.seal(replay.reply), expiresAt],
    { area: "nf_replay", key },
  );
}

export function deleteReplay(sql: Sql, { tenant, caller, key }: ReplayKey): Promise<void> {
  const text = "DELETE FROM nf_replay WHERE nf_tenant = ? AND caller = ? AND key = ?";
  return sql.send(text, [tenant, caller, key], { area: "nf_replay", key });
}

export async function hasExpiredReplays(sql: Sql, now: number): Promise<boolean> {
  return (await sql.rows("SELECT 1 FROM nf_replay WHERE expires_at <= ? LIMIT 1", [now])).length > 0;
}

/** Gives the number deleted. The time is tested twice, because a key may be used anew between the two steps. */
export function deleteExpiredReplays(sql: Sql, now: number, limit: number): Promise<number> {
  return sql.run(
    `DELETE FROM nf_replay WHERE expires_at + 0 <= ? AND (nf_tenant, caller, key) IN
       (SELECT nf_tenant, caller, key FROM nf_replay WHERE expires_at <= ? ORDER BY expires_at LIMIT ?)`,
    [now, now, limit],
  );
}
