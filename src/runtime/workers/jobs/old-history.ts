import type { Resource } from "../../../core/model/resource.js";
import { dropEntries, listOldEntries, listTenantsWith } from "../../../store/old-history.js";
import type { Lane } from "../../../store/outbox.js";
import type { Engine } from "../../engine/engine.js";
import type { JobKind } from "../job.js";
import { inIntervals, PAUSE_MS } from "./retention.js";

interface Sweep extends Lane {
  readonly history: Resource;
}

/** Drops the entries of histories that are kept only for a time. A turn is one small commit. */
export function oldHistory({ database, clock, model }: Engine): JobKind<Sweep> | undefined {
  const finders = [...model.resources.values()].flatMap((history) =>
    history.keep === undefined
      ? []
      : {
          history,
          findTenants: inIntervals(clock, history.keep, () => listTenantsWith(database.reader, history)),
        },
  );
  if (finders.length === 0) return undefined;
  return {
    name: "retention of history",
    pause: PAUSE_MS,
    width: 1,
    inRounds: true,
    async *findDue(now, only): AsyncGenerator<Sweep> {
      for (const { history, findTenants } of finders)
        for await (const tenant of findTenants(now, only)) yield { tenant, name: history.name, history };
    },
    async run(sweep, turn): Promise<Sweep | undefined> {
      const { tenant, history } = sweep;
      turn.due = false;
      const old = await listOldEntries(
        database.reader,
        history,
        tenant,
        clock.now(tenant) - (history.keep ?? 0),
      );
      // A clock that moved meanwhile has been noted as swept, so no later look would come for it.
      if (old.length === 0) return turn.due ? sweep : undefined;
      await database.write((sql) => dropEntries(sql, history, tenant, old), tenant);
      return sweep;
    },
  };
}
