import { DIRECTORY } from "../../../core/model/accounts.js";
import { mustGet } from "../../../core/model/model.js";
import type { Id } from "../../../core/model/value.js";
import { isPersonal } from "../../../core/model/personal.js";
import type { Sql } from "../../../store/database.js";
import { listIds, UNMETERED } from "../../../store/find.js";
import type { Lane } from "../../../store/outbox.js";
import { deleteRecord } from "../../../store/records.js";
import { choreOf, insertTimers, SCRUB } from "../../../store/timers.js";
import type { Engine } from "../../engine/engine.js";
import type { JobKind } from "../job.js";

const BATCH = 500;

/** Drops the sessions, links, counts and unused accounts that have expired. They stopped counting when they did. */
export function lapsed({ database, clock, model }: Engine): JobKind | undefined {
  const names = [...model.resources.values()].filter(({ lapses }) => lapses).map(({ name }) => name);
  if (names.length === 0) return undefined;
  const list = (sql: Sql, name: string, limit: number): Promise<Id[]> => {
    const expired = { op: "lte", field: "expires_at", value: clock.now(DIRECTORY) } as const;
    return listIds(
      { sql, tenant: DIRECTORY, meter: UNMETERED },
      mustGet(model.resources, name),
      expired,
      limit,
    );
  };

  return {
    name: "retention of accounts",
    pause: 10_000,
    width: 1,
    async *findDue(_, tenant): AsyncGenerator<Lane> {
      for (const name of tenant === undefined ? names : [])
        if ((await list(database.reader, name, 1)).length > 0) yield { tenant: DIRECTORY, name };
    },
    run: (lane): Promise<Lane | undefined> =>
      database.write(async (sql) => {
        const ids = await list(sql, lane.name, BATCH);
        const [resource, due] = [mustGet(model.resources, lane.name), clock.now(DIRECTORY)];
        for (const id of ids) await deleteRecord(sql, resource, DIRECTORY, id);
        if (isPersonal(resource))
          await insertTimers(
            sql,
            ids.map((id) => ({ ...choreOf(SCRUB, DIRECTORY, lane.name, id), due })),
          );
        return ids.length === BATCH ? lane : undefined;
      }, DIRECTORY),
  };
}
