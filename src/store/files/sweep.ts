// Removes the bytes that nothing points to. Any node may, and twice does no harm.
import type { Database } from "../database.js";
import { isHeld } from "./holds.js";
import { forgetFiles, takeUnused, type Entry } from "./ledger.js";
import type { FileStore } from "./store.js";

export const REMOVED_AT_ONCE = 32;
/** How long those that are spared wait for the next look. */
const SPARED_MS = 5000;

/** Passes over any that has come into use. `scope` is that of the commits which could use them. */
export async function removeUnused(
  database: Database,
  store: FileStore,
  scope: string,
  entries: readonly Entry[],
  isSpared?: () => boolean,
): Promise<void> {
  const keys = entries.map(({ key }) => key);
  const taken = await database.write(async (sql) => {
    const now = Date.now();
    const spared = isSpared?.() === true || (await isHeld(sql));
    const moved = await takeUnused(sql, keys, now, spared ? now + SPARED_MS : undefined);
    return spared ? [] : entries.filter(({ key }) => moved.includes(key));
  }, scope);
  const outcomes = await Promise.allSettled(taken.map(({ key, size }) => store.remove(key, size === null)));
  const gone = taken.filter((_, at) => outcomes[at]?.status === "fulfilled").map(({ key }) => key);
  if (gone.length > 0) await database.write((sql) => forgetFiles(sql, gone), scope);
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}
