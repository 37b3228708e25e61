import type { Engine } from "../engine/engine.js";
import { fireTimer } from "../engine/fire.js";
import { listDueTimers } from "../../store/timers.js";
import { Loop, type Worker } from "./loop.js";

const BATCH = 200;
const PAUSE_MS = 100;

/** Fires one tenant's due timers strictly in order, including those that they set in turn. */
export async function fireDueTimers(engine: Engine, tenant: string): Promise<void> {
  const now = engine.clock.now(tenant);
  for (;;) {
    const [timer] = await listDueTimers(engine.database.reader, now, 1, tenant);
    if (timer === undefined) return;
    await fireTimer(engine, timer);
  }
}

export function startTimers(engine: Engine): Worker {
  return new Loop("timers", PAUSE_MS, engine.observe, async () => {
    const due = await listDueTimers(engine.database.reader, Date.now(), BATCH);
    // Together, so that they share a commit. Each gives way to any earlier timer of a record that it meets.
    const outcomes = await Promise.allSettled(due.map((timer) => fireTimer(engine, timer)));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    for (const tenant of engine.clock.ahead()) await fireDueTimers(engine, tenant);
    return due.length > 0;
  });
}
