import { MOST_MISSED_RUNS } from "../../../core/model/schedule.js";
import { toRfc3339 } from "../../../core/values/time.js";
import { hasBegun, isUnchanged, type StoredTimer } from "../../../store/timers.js";
import { applyStep } from "../apply.js";
import type { Firing, TimerCall } from "../call.js";
import { completeInput } from "../nested.js";
import { explainFailure, Unmet } from "../objections.js";
import { findRun, type Run } from "../schedules.js";
import type { Work } from "../work.js";

/** Gives up the runs that are too far behind by `now`, if there are any. */
export async function lapse(run: Run, timer: StoredTimer, now: number): Promise<Firing> {
  const due = hasBegun(timer) ? undefined : run.findResumption(now);
  if (due === undefined) return undefined;
  await run.pass(due);
  const reason = `More than ${MOST_MISSED_RUNS} runs were missed. Those from ${toRfc3339(timer.due)} until before ${toRfc3339(due)} do not happen.`;
  return { outcome: "lapsed", reason };
}

/** The timer moves on in the run's own commit, so it needs no lease to run only once. */
export async function runSchedule(work: Work, { operation, timer, present }: TimerCall): Promise<Firing> {
  const run = (await isUnchanged(work.sql, timer)) ? await findRun(work, operation, timer) : undefined;
  const lapsed = run && (await lapse(run, timer, present));
  if (run === undefined || lapsed !== undefined) return lapsed;
  // First, as the action may change what its schedule reads.
  await run.pass();
  try {
    await applyStep(work, {
      operation,
      target: run.target,
      fields: {},
      extra: completeInput(operation, {}),
      depth: 0,
    });
    return { outcome: "fired" };
  } catch (error) {
    // Its own `require` is judged before anything changes.
    if (error instanceof Unmet)
      return { outcome: "skipped", reason: explainFailure(error, operation.resource) };
    throw error;
  }
}
