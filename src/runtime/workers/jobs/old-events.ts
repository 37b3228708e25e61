import { EVENT_RESOURCE } from "../../../core/model/resource.js";
import type { Engine } from "../../engine/engine.js";
import {
  dropDeliveries,
  dropEvents,
  listLoggingTenants,
  listOldDeliveries,
  listOldEvents,
} from "../../../store/event-log.js";
import type { Lane } from "../../../store/outbox.js";
import type { JobKind } from "../job.js";

const PAUSE_MS = 1000;
const LONGEST_INTERVAL_MS = 600_000;

interface Sweep extends Lane {
  /** The position of the last event that it has dropped or spared. */
  readonly after: number;
}

/** Drops finished deliveries, and then old events. A turn is one small commit, so that requests never wait long. */
export function oldEvents({ database, clock, model }: Engine): JobKind<Sweep> | undefined {
  const { keep } = model.events;
  if (!model.resources.has(EVENT_RESOURCE)) return undefined;
  const interval = Math.max(PAUSE_MS, Math.min(LONGEST_INTERVAL_MS, keep.events / 2, keep.deliveries / 2));
  let sweptAt = 0;
  /** When each tenant whose clock runs ahead was last swept, on that clock. */
  let ahead = new Map<string, number>();

  return {
    name: "retention of events",
    pause: PAUSE_MS,
    width: 1,
    inRounds: true,
    async *findDue(now, only): AsyncGenerator<Sweep> {
      if (only !== undefined) {
        if (now - (ahead.get(only) ?? 0) >= interval) yield { tenant: only, name: "", after: 0 };
        return;
      }
      ahead = new Map([...clock.ahead()].map((tenant) => [tenant, ahead.get(tenant) ?? 0]));
      if (now - sweptAt < interval) return;
      sweptAt = now;
      for await (const tenant of listLoggingTenants(database.reader)) yield { tenant, name: "", after: 0 };
    },
    async run(sweep): Promise<Sweep | undefined> {
      const { tenant, after } = sweep;
      const now = clock.now(tenant);
      if (after === 0) {
        if (ahead.has(tenant)) ahead.set(tenant, now);
        const finished = await listOldDeliveries(database.reader, tenant, Math.max(0, now - keep.deliveries));
        if (finished.length > 0) {
          await database.write((sql) => dropDeliveries(sql, tenant, finished), tenant);
          return sweep;
        }
      }
      const old = await listOldEvents(database.reader, tenant, Math.max(0, now - keep.events), after);
      if (old.length === 0) return undefined;
      await database.write((sql) => dropEvents(sql, tenant, old), tenant);
      return { ...sweep, after: old.at(-1) ?? after };
    },
  };
}
