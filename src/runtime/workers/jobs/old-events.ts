import { EVENT_RESOURCE } from "../../../core/model/resource.js";
import { keepsPersonal } from "../../../core/model/personal.js";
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
import { inIntervals, PAUSE_MS } from "./retention.js";

interface Sweep extends Lane {
  /** The position of the last event that it has dropped or spared. */
  readonly after: number;
}

/** Drops finished deliveries, and then old events. A turn is one small commit, so that requests never wait long. */
export function oldEvents({ database, clock, model }: Engine): JobKind<Sweep> | undefined {
  const { keep } = model.events;
  if (!model.resources.has(EVENT_RESOURCE)) return undefined;
  const shortest = Math.min(keep.events, keep.deliveries);
  const findTenants = inIntervals(clock, shortest, () => listLoggingTenants(database.reader));

  return {
    name: "retention of events",
    pause: PAUSE_MS,
    width: 1,
    inRounds: true,
    async *findDue(now, only): AsyncGenerator<Sweep> {
      for await (const tenant of findTenants(now, only)) yield { tenant, name: "", after: 0 };
    },
    async run(sweep, turn): Promise<Sweep | undefined> {
      const { tenant, after } = sweep;
      turn.due = false;
      const now = clock.now(tenant);
      if (after === 0) {
        const finished = await listOldDeliveries(database.reader, tenant, Math.max(0, now - keep.deliveries));
        if (finished.length > 0) {
          await database.write((sql) => dropDeliveries(sql, tenant, finished), tenant);
          return sweep;
        }
      }
      const old = await listOldEvents(database.reader, tenant, Math.max(0, now - keep.events), after);
      // A clock that moved meanwhile has been noted as swept, so no later look would come for it.
      if (old.length === 0) return turn.due ? { ...sweep, after: 0 } : undefined;
      await database.write((sql) => dropEvents(sql, tenant, old, keepsPersonal(model.resources)), tenant);
      return { ...sweep, after: old.at(-1) ?? after };
    },
  };
}
