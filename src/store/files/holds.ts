// While a backup or an export copies files, none is removed.
import { randomUUID } from "node:crypto";
import type { Database, Sql } from "../database.js";
import { deleteMeta, listMeta, writeMeta } from "../format.js";

/** In `nf_meta`, before a random name. The value is when the hold lapses. */
const HOLD = "files held ";
/** Long, as a backup cannot renew it while SQLite copies the database. */
const LASTS_MS = 3_600_000;
const RENEW_MS = 60_000;

export async function isHeld(sql: Sql): Promise<boolean> {
  return [...(await listMeta(sql, HOLD)).values()].some((until) => Number(until) > Date.now());
}

/** What is in use at any moment after `task` has begun stays until it has ended. */
export async function withHold<T>(database: Database, task: () => Promise<T>): Promise<T> {
  const key = HOLD + randomUUID();
  const renew = (): Promise<void> =>
    database.write((sql) => writeMeta(sql, key, String(Date.now() + LASTS_MS)), HOLD);
  await renew();
  const renewing = setInterval(() => void renew().catch(() => undefined), RENEW_MS);
  try {
    return await task();
  } finally {
    clearInterval(renewing);
    await database.write((sql) => deleteMeta(sql, key), HOLD).catch(() => undefined);
  }
}
