import { hash } from "node:crypto";
import { MENTION_HASH } from "../core/model/personal.js";
import { COUNT, type Dialect, type Sql } from "./database.js";
import { KeyedTable } from "./keyed-table.js";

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

/** In place of a reply that may have shown personal values, once those are erased. Its key stays used. */
export const ERASED = "";

/** Before a mention, in place of a caller. Such rows lead to the replies that may show that record, and end with them. */
const ABOUT = "$about ";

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

const REPLAYS = new KeyedTable("nf_replay", "key");
const KEY = ["nf_tenant", "caller", "key"];
const CONTENT = ["fingerprint", "record", "reply", "expires_at"];
const [FIND, PUT, DELETE] = [REPLAYS.select(CONTENT, KEY), REPLAYS.upsert(KEY, CONTENT), REPLAYS.delete(KEY)];

const ERASE = REPLAYS.update(["fingerprint", "reply"], KEY);

export async function findReplay(
  sql: Sql,
  { tenant, caller, key }: ReplayKey,
  now: number,
): Promise<Replay | undefined> {
  const [row] = await FIND.rows(sql, [tenant, caller, key]);
  if (row === undefined || (row[3] as number) <= now) return undefined;
  return { fingerprint: row[0], record: row[1], reply: sql.vault.open(row[2] as string) } as Replay;
}

/** `about` has the mentions of the records whose personal values it may show. */
export async function putReplay(
  sql: Sql,
  { tenant, caller, key }: ReplayKey,
  replay: Replay,
  expiresAt: number,
  about: Iterable<string> = [],
): Promise<void> {
  const { fingerprint, record, reply } = replay;
  for (const mention of about) {
    const pointer = JSON.stringify([caller, key]);
    await PUT.send(sql, [
      tenant,
      ABOUT + mention,
      hash("sha256", pointer, "base64url"),
      pointer,
      "",
      "",
      expiresAt,
    ]);
  }
  return PUT.send(sql, [tenant, caller, key, fingerprint, record, sql.vault.seal(reply), expiresAt]);
}

/** Gives the number erased. */
export async function eraseReplays(
  sql: Sql,
  tenant: string,
  mention: string,
  limit: number,
): Promise<number> {
  const text = `SELECT key, fingerprint FROM nf_replay WHERE nf_tenant = ? AND caller = ? LIMIT ${COUNT}`;
  const pointers = await sql.rows(text, [tenant, ABOUT + mention, limit]);
  for (const [key = null, pointer] of pointers) {
    // The fingerprint would confirm a guess at what was sent.
    await ERASE.send(sql, [
      "",
      sql.vault.seal(ERASED),
      tenant,
      ...(JSON.parse(pointer as string) as string[]),
    ]);
    await DELETE.send(sql, [tenant, ABOUT + mention, key]);
  }
  return pointers.length;
}

export async function renameMentions(sql: Sql, from: string, to: string): Promise<void> {
  const kept = ABOUT.length + MENTION_HASH + 1;
  await sql.run(
    `UPDATE nf_replay SET caller = substr(caller, 1, ${kept}) || ? WHERE caller LIKE '${ABOUT}%' AND substr(caller, ${kept + 1}) = ?`,
    [to, from],
  );
}

export function deleteReplay(sql: Sql, { tenant, caller, key }: ReplayKey): Promise<void> {
  return DELETE.send(sql, [tenant, caller, key]);
}

/** Gives all of one caller's records a new time to expire. */
export function keepReplays(sql: Sql, tenant: string, caller: string, expiresAt: number): Promise<void> {
  const text = "UPDATE nf_replay SET expires_at = ? WHERE nf_tenant = ? AND caller = ?";
  return sql.send(text, [expiresAt, tenant, caller]);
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
