// A database remembers which keys have sealed its secrets, so that a wrong key is noticed at start.
import { SetupError } from "../core/model/errors.js";
import type { Sql } from "./database.js";
import { readMeta, writeMeta } from "./format.js";
import { KEY_VARIABLE, type Vault } from "./vault.js";

export const VAULT_MARK = "vault";

/** Refuses a vault that could not open all that `source` holds. */
export function checkKeys(vault: Vault, keyIds: readonly string[], source: string): void {
  const missing = keyIds.filter((id) => !vault.holds(id));
  if (missing.length === 0) return;
  const advice =
    vault.keyId === undefined
      ? `${KEY_VARIABLE} is not set. Set it to that key`
      : `${KEY_VARIABLE} does not hold that key. To change keys, give the new one, a comma and the old one`;
  throw new SetupError(
    `${source} has secrets that are encrypted under key ${missing.join(" and ")}, and ${advice}. Nothing was changed.`,
  );
}

export async function readKeyIds(sql: Sql): Promise<string[]> {
  return (await readMeta(sql, VAULT_MARK))?.split(",") ?? [];
}

/** Checks the vault against the database, and notes the key that seals from now on. */
export async function claimVault(sql: Sql, vault: Vault, database: string): Promise<void> {
  const keyIds = await readKeyIds(sql);
  checkKeys(vault, keyIds, database);
  if (vault.keyId !== undefined && !keyIds.includes(vault.keyId))
    await writeMeta(sql, VAULT_MARK, [...keyIds, vault.keyId].join(","));
}
