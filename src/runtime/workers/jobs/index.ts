// The table of durable jobs.
import type { Engine } from "../../engine/engine.js";
import type { Transports } from "../courier.js";
import type { JobKind } from "../job.js";
import type { Worker } from "../loop.js";
import { Scheduler } from "../scheduler.js";
import { deletedTenants } from "./deleted-tenants.js";
import { deliveries } from "./deliveries.js";
import { lapsed } from "./lapsed.js";
import { oldEvents } from "./old-events.js";
import { oldHistory } from "./old-history.js";
import { oldReplays } from "./old-replays.js";
import { timers } from "./timers.js";
import { unusedFiles } from "./unused-files.js";

/** Each gives nothing to a service that can have no such job. */
const JOB_KINDS: readonly ((engine: Engine, transports?: Transports) => JobKind | undefined)[] = [
  timers,
  deliveries,
  oldEvents,
  oldHistory,
  oldReplays,
  lapsed,
  deletedTenants,
  unusedFiles,
];

/** A service without events has no `transports`. */
export function startJobs(engine: Engine, transports?: Transports): Worker {
  const kinds = JOB_KINDS.flatMap((create) => create(engine, transports) ?? []);
  const schedulers = kinds.map((kind) => new Scheduler(engine, kind));
  return {
    async stop(): Promise<void> {
      await Promise.all(schedulers.map((one) => one.stop()));
    },
  };
}
