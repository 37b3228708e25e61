import type { Sql } from "./database.js";

export interface KeyHolder {
  readonly tenant: string;
  readonly subject: string;
}

/** While a stream is open, ended keys are looked for every second. */
export function endedKeyIndexes(): string[] {
  return ["CREATE INDEX nf_key_ends_at ON nf_key (ends_at) WHERE ends_at IS NOT NULL"];
}

/** Those who have a key that stopped working after `since`, and by `now`. */
export async function listHoldersOfEndedKeys(sql: Sql, since: number, now: number): Promise<KeyHolder[]> {
  const text = "SELECT DISTINCT nf_tenant, subject FROM nf_key WHERE ends_at > ? AND ends_at <= ?";
  const rows = await sql.rows(text, [since, now]);
  return rows.map(([tenant, subject]) => ({ tenant: tenant as string, subject: subject as string }));
}
