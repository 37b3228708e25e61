// Fires one timer: for the worker whose turn it is, or for a write that finds it overdue.
import type { Clock } from "../../core/model/clock.js";
import { Unavailable } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import type { Observation, Observer } from "../../core/model/observation.js";
import { bareOperation } from "../../core/model/resource.js";
import type { Database } from "../../store/database.js";
import {
  deleteTimer,
  isUnchanged,
  putTimer,
  REMOVAL,
  subjectOf,
  type StoredTimer,
} from "../../store/timers.js";
import type { Actor, Renderer, TimerCall } from "./call.js";
import { explainFailure, Unmet } from "./objections.js";
import { Tries } from "./overdue.js";
import { findRetryTime } from "./retry.js";

const RETRIES = [1000, 10_000, 60_000, 600_000, 3_600_000];

type Report = Extract<Observation, { kind: "timer" }>;

/** What firing needs of the engine, whose own writes fire timers. */
export interface Host {
  readonly model: Model;
  readonly database: Database;
  readonly clock: Clock;
  readonly observe: Observer;
  system(tenant: string): Actor;
  execute(
    actor: Actor,
    call: TimerCall,
    renderer: Renderer<boolean, boolean>,
    tries: Tries,
  ): Promise<boolean>;
}

export function reportTimer(timer: StoredTimer, outcome: Report["outcome"], reason?: string): Report {
  const [{ tenant, record }, { resource, transition }] = [timer, subjectOf(timer)];
  const operation = `${resource}.${transition}`;
  return { kind: "timer", tenant, operation, record, outcome, ...(reason !== undefined && { reason }) };
}

/** A timer whose `require` is false is dropped. Any other is put off, and in the end parked, unless it is a removal. */
async function noteFailure(host: Host, timer: StoredTimer, error: unknown): Promise<void> {
  const { tenant, attempts } = timer;
  const isRemoval = timer.resource === REMOVAL;
  const dropped = error instanceof Unmet && !isRemoval;
  const runAt = findRetryTime(
    RETRIES,
    isRemoval ? Math.min(attempts, RETRIES.length - 1) : attempts,
    host.clock.now(tenant),
  );
  const reason = explainFailure(error, subjectOf(timer).resource);
  await host.database.write(async (sql) => {
    if (!(await isUnchanged(sql, timer))) return;
    await (dropped
      ? deleteTimer(sql, timer)
      : putTimer(sql, { ...timer, runAt, attempts: attempts + 1, error: reason }));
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
  const { tenant, resource, transition } = timer;
  // The spec may have lost the transition since the timer was set.
  const known = host.model.operations.get(`${resource}.${transition}`);
  const operation =
    known?.transition === undefined ? bareOperation(resource, "transition", transition) : known;
  try {
    if (
      await host.execute(
        host.system(tenant),
        { output: "firing", operation, timer },
        { render: (fired) => fired },
        tries,
      )
    )
      host.observe(reportTimer(timer, "fired"));
    return true;
  } catch (error) {
    if (error instanceof Unavailable) throw error;
    if (!early || error instanceof Unmet) await noteFailure(host, timer, error);
    return error instanceof Unmet;
  }
}
