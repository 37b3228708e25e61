import type { Engine } from "../../engine/engine.js";
import { fireTimer } from "../../engine/fire.js";
import type { Lane } from "../../../store/outbox.js";
import { listDueTimers, type StoredTimer } from "../../../store/timers.js";
import type { JobKind } from "../job.js";

const BATCH = 200;

interface DueTimers extends Lane {
  readonly timers: readonly StoredTimer[];
  /** For a clock that is ahead: the time up to which its timers fire one by one, with those that they set in turn. */
  readonly until?: number;
}

/** Runs the transitions whose time has come. Each tenant has one lane. */
export function timers(engine: Engine): JobKind<DueTimers> {
  const { reader } = engine.database;

  async function findNext(tenant: string, until: number): Promise<DueTimers | undefined> {
    const due = await listDueTimers(reader, until, 1, tenant);
    return due.length === 0 ? undefined : { tenant, name: "", timers: due, until };
  }

  return {
    name: "timers",
    pause: 100,
    width: BATCH,
    inRounds: true,
    async *findDue(now, only): AsyncGenerator<DueTimers> {
      if (only !== undefined) {
        const next = await findNext(only, now);
        if (next !== undefined) yield next;
        return;
      }
      const due = await listDueTimers(reader, now, BATCH);
      for (const tenant of new Set(due.map((timer) => timer.tenant)))
        yield { tenant, name: "", timers: due.filter((timer) => timer.tenant === tenant) };
    },
    async run({ tenant, timers: due, until }): Promise<DueTimers | undefined> {
      // Together, so that they share a commit. Each gives way to any earlier timer of a record that it meets.
      const outcomes = await Promise.allSettled(due.map((timer) => fireTimer(engine, timer)));
      for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
      return until === undefined ? undefined : findNext(tenant, until);
    },
  };
}
