import type { Engine } from "../../engine/engine.js";
import type { Lane } from "../../../store/outbox.js";
import { deleteExpiredReplays, hasExpiredReplays } from "../../../store/replays.js";
import type { JobKind } from "../job.js";

const BATCH = 500;
const EVERYONE: Lane = { tenant: "", name: "" };

/** Deletes the idempotency records that have expired by the real clock, and so for every tenant. */
export function oldReplays({ database }: Engine): JobKind {
  return {
    name: "idempotency retention",
    pause: 10_000,
    width: 1,
    async *findDue(now, tenant): AsyncGenerator<Lane> {
      if (tenant === undefined && (await hasExpiredReplays(database.reader, now))) yield EVERYONE;
    },
    async run(lane): Promise<Lane | undefined> {
      const deleted = await database.write((sql) => deleteExpiredReplays(sql, Date.now(), BATCH), "$replays");
      return deleted === BATCH ? lane : undefined;
    },
  };
}
