import type { Engine } from "../engine/engine.js";
import {
  dropDeliveries,
  dropEvents,
  listLoggingTenants,
  listOldDeliveries,
  listOldEvents,
} from "../../store/event-log.js";
import { Loop, type Worker } from "./loop.js";

const PAUSE_MS = 1000;
const LONGEST_INTERVAL_MS = 600_000;

/** Drops old events and finished deliveries in small commits, so that requests never wait long. */
export function startEventRetention(engine: Engine): Worker {
  const { database, clock } = engine;
  const { keep } = engine.model.events;
  const interval = Math.min(LONGEST_INTERVAL_MS, keep.events / 2, keep.deliveries / 2);
  let stopping = false;
  let sweptAt = 0;
  /** When each tenant whose clock runs ahead was last swept, on that clock. */
  let ahead = new Map<string, number>();

  async function sweep(tenant: string): Promise<void> {
    const now = clock.now(tenant);
    for (;;) {
      if (stopping) return;
      const old = await listOldDeliveries(database.reader, tenant, Math.max(0, now - keep.deliveries));
      if (old.length === 0) break;
      await database.write((sql) => dropDeliveries(sql, tenant, old), tenant);
    }
    for (let after = 0; ;) {
      if (stopping) return;
      const old = await listOldEvents(database.reader, tenant, Math.max(0, now - keep.events), after);
      if (old.length === 0) return;
      await database.write((sql) => dropEvents(sql, tenant, old), tenant);
      after = old.at(-1) ?? after;
    }
  }

  const loop = new Loop("retention of events", PAUSE_MS, engine.observe, async () => {
    if (Date.now() - sweptAt >= interval) {
      sweptAt = Date.now();
      for await (const tenant of listLoggingTenants(database.reader)) {
        if (stopping) break;
        await sweep(tenant);
        await new Promise((resolve) => setImmediate(resolve));
      }
    }
    ahead = new Map([...clock.ahead()].map((tenant) => [tenant, ahead.get(tenant) ?? 0]));
    for (const [tenant, last] of ahead) {
      if (clock.now(tenant) - last < interval) continue;
      ahead.set(tenant, clock.now(tenant));
      await sweep(tenant);
    }
    return false;
  });
  return {
    stop(): Promise<void> {
      stopping = true;
      return loop.stop();
    },
  };
}
