import { isDeleted } from "../../../core/model/tenants.js";
import { statusesOf } from "../../auth/statuses.js";
import type { Engine } from "../../engine/engine.js";
import { findInCode } from "../../engine/fire-code.js";
import { fireTimer } from "../../engine/fire.js";
import type { Lane } from "../../../store/outbox.js";
import { listDueTenants, listDueTimers } from "../../../store/timers.js";
import type { JobKind } from "../job.js";
import { CodeRuns } from "./code-runs.js";

/** How many of a tenant's timers fire in a turn. Its own requests wait behind no more than these. */
const BATCH = 100;

interface DueTimers extends Lane {
  /** For a clock that is ahead: the time up to which its timers fire one by one, with those that they set in turn. */
  readonly until?: number;
}

/** Runs the transitions and schedules whose time has come. Each tenant has one lane. */
export function timers(engine: Engine): JobKind<DueTimers> {
  const { database, model } = engine;
  const runs = new CodeRuns(engine);
  const inCode = [...model.operations.values()]
    .filter(({ code, schedule }) => code !== undefined && schedule !== undefined)
    .map(({ resource, name }) => ({ resource, transition: name }));
  return {
    name: "timers",
    pause: 100,
    width: 256,
    async *findDue(now, only): AsyncGenerator<DueTimers> {
      if (only === undefined)
        for await (const tenant of listDueTenants(database.reader, now)) yield { tenant, name: "" };
      else if ((await listDueTimers(database.reader, now, 1, only)).length > 0)
        yield { tenant: only, name: "", until: now };
    },
    async run(lane): Promise<DueTimers | undefined> {
      const { tenant, until } = lane;
      if (isDeleted(await statusesOf(engine).of(tenant))) return undefined;
      const due = await listDueTimers(
        database.reader,
        until ?? Date.now(),
        until === undefined ? BATCH : 1,
        tenant,
        // Or a backlog of code that has to wait would hide all timers behind it.
        runs.hasRoom(tenant) ? [] : inCode,
      );
      // Together, so that they share a commit. Each gives way to any earlier timer of a record that it meets.
      const started = due.flatMap((timer): Promise<unknown> | [] => {
        const action = findInCode(model, timer);
        if (action === undefined) return fireTimer(engine, timer);
        return runs.hasRoom(tenant) ? runs.start(action, timer) : [];
      });
      const outcomes = await Promise.allSettled(started);
      for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
      return started.length === 0 ? undefined : lane;
    },
    finish: () => runs.finish(),
  };
}
