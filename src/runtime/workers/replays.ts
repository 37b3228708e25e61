import type { Engine } from "../engine/engine.js";
import { deleteExpiredReplays, hasExpiredReplays } from "../../store/replays.js";
import { Loop, type Worker } from "./loop.js";

const BATCH = 500;
const PAUSE_MS = 10_000;

/** Deletes idempotency records that have expired, in batches short enough not to hold up requests. */
export function startReplayRetention({ database, observe }: Engine): Worker {
  return new Loop("idempotency retention", PAUSE_MS, observe, async () => {
    // No tenant's clock is behind this one, so these have expired for all.
    const now = Date.now();
    if (!(await hasExpiredReplays(database.reader, now))) return false;
    return (await database.write((sql) => deleteExpiredReplays(sql, now, BATCH), "$replays")) === BATCH;
  });
}
