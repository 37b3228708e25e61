// Fires one timer: for the worker whose turn it is, or for a write that finds it overdue.
import type { Clock } from "../../core/model/clock.js";
import { Unavailable } from "../../core/model/errors.js";
import type { Observation, Observer } from "../../core/model/observation.js";
import type { Database } from "../../store/database.js";
import { putTimer, takeTimer, type StoredTimer } from "../../store/timers.js";
import { applyStep } from "./apply.js";
import { completeInput } from "./effects.js";
import { explainFailure, Unmet } from "./objections.js";
import { Tries } from "./overdue.js";
import { parseId } from "./replay.js";
import { findRetryTime } from "./retry.js";
import type { Work } from "./work.js";

const RETRIES = [1000, 10_000, 60_000, 600_000, 3_600_000];

type Report = Extract<Observation, { kind: "timer" }>;

/** What firing needs of the engine, whose own writes fire timers. */
interface Host {
  readonly database: Database;
  readonly clock: Clock;
  readonly observe: Observer;
  writeAt<T>(tenant: string, due: number, task: (work: Work) => Promise<T>, tries: Tries): Promise<T>;
}

export function reportTimer(timer: StoredTimer, outcome: Report["outcome"], reason?: string): Report {
  const { tenant, resource, transition, record } = timer;
  const operation = `${resource}.${transition}`;
  return { kind: "timer", tenant, operation, record, outcome, ...(reason !== undefined && { reason }) };
}

/** It is taken in its transition's own commit, so it needs no lease to fire only once. Tells whether it ran. */
async function runTransition(work: Work, timer: StoredTimer): Promise<boolean> {
  const { model, sql, records } = work;
  const operation = model.operations.get(`${timer.resource}.${timer.transition}`);
  const resource = model.resources.get(timer.resource);
  if (!(await takeTimer(sql, timer)) || operation?.transition?.timer === undefined) return false;
  const target = resource && (await records.get(resource, parseId(resource, timer.record)));
  if (target === undefined) return false;
  await applyStep(work, { operation, target, fields: {}, extra: completeInput(operation, {}), depth: 0 });
  return true;
}

/** A timer whose `require` is false is dropped. Any other is put off, and in the end parked. */
async function noteFailure(host: Host, timer: StoredTimer, error: unknown): Promise<void> {
  const { tenant, attempts } = timer;
  const dropped = error instanceof Unmet;
  const runAt = findRetryTime(RETRIES, attempts, host.clock.now(tenant));
  const reason = explainFailure(error, timer.resource);
  await host.database.write(async (sql) => {
    if ((await takeTimer(sql, timer)) && !dropped)
      await putTimer(sql, { ...timer, runAt, attempts: attempts + 1, error: reason });
  }, tenant);
  host.observe(reportTimer(timer, dropped ? "dropped" : runAt === undefined ? "parked" : "retrying", reason));
}

/**
 * Runs a timer's transition, unless the timer has changed since it was read, and tells whether it is gone. A
 * failure is stored with the timer, unless it is `early`: writes that try it ahead of its turn use up no retries.
 */
export async function fireTimer(
  host: Host,
  timer: StoredTimer,
  tries = new Tries(),
  early = false,
): Promise<boolean> {
  try {
    if (await host.writeAt(timer.tenant, timer.due, (work) => runTransition(work, timer), tries))
      host.observe(reportTimer(timer, "fired"));
    return true;
  } catch (error) {
    if (error instanceof Unavailable) throw error;
    if (!early || error instanceof Unmet) await noteFailure(host, timer, error);
    return error instanceof Unmet;
  }
}
