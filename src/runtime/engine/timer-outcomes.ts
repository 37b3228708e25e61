// What becomes of a timer that has been tried, and how that is told.
import type { Clock } from "../../core/model/clock.js";
import type { Model } from "../../core/model/model.js";
import type { Observation, Observer } from "../../core/model/observation.js";
import type { Operation } from "../../core/model/resource.js";
import { TenantDeleted } from "../../core/model/tenants.js";
import type { Database } from "../../store/database.js";
import {
  deleteTimer,
  isUnchanged,
  operationOf,
  putTimer,
  CHORES,
  subjectOf,
  type StoredTimer,
  type TimerKey,
} from "../../store/timers.js";
import type { Actor, Call, Output, Renderer, Results } from "./call.js";
import { explainFailure, Unmet } from "./objections.js";
import type { Tries } from "./overdue.js";
import { findRetryTime } from "./retry.js";
import type { Work } from "./work.js";

const RETRIES = [1000, 10_000, 60_000, 600_000, 3_600_000];

type Report = Extract<Observation, { kind: "timer" }>;

/** What firing needs of the engine, whose own writes fire timers. */
export interface Host {
  readonly model: Model;
  readonly database: Database;
  readonly clock: Clock;
  readonly observe: Observer;
  system(tenant: string): Actor;
  execute<O extends Output, T>(
    actor: Actor,
    call: Call<O>,
    renderer: Renderer<Results[O], T>,
    tries?: Tries,
  ): Promise<T>;
  commit<T>(actor: Actor, task: (work: Work) => Promise<T>, due?: number): Promise<T>;
}

/** Nothing for a chore, or if the spec has lost it since the timer was set. */
export function findOperation({ operations }: Model, timer: TimerKey): Operation | undefined {
  return CHORES.has(timer.resource) ? undefined : operations.get(operationOf(timer));
}

export function reportTimer(timer: StoredTimer, outcome: Report["outcome"], reason?: string): Report {
  const [{ tenant, record }, operation] = [timer, operationOf(timer)];
  return { kind: "timer", tenant, operation, record, outcome, ...(reason !== undefined && { reason }) };
}

/**
 * A transition whose `require` is false is dropped. Any other timer is put off, and in the end parked. A chore
 * or a schedule never is, as more work waits behind it.
 */
export async function noteFailure(host: Host, timer: StoredTimer, error: unknown): Promise<void> {
  if (error instanceof TenantDeleted) return;
  const { tenant, attempts } = timer;
  const isSchedule = findOperation(host.model, timer)?.schedule !== undefined;
  const persists = isSchedule || CHORES.has(timer.resource);
  const dropped = error instanceof Unmet && !persists;
  const runAt = findRetryTime(
    RETRIES,
    persists ? Math.min(attempts, RETRIES.length - 1) : attempts,
    host.clock.now(tenant),
  );
  const reason = explainFailure(error, subjectOf(timer).resource);
  await host.database.write(async (sql) => {
    if (!(await isUnchanged(sql, timer))) return;
    await (dropped
      ? deleteTimer(sql, timer)
      : putTimer(sql, { ...timer, runAt, attempts: attempts + 1, error: reason }));
  }, tenant);
  const waiting = isSchedule && attempts >= RETRIES.length - 1 ? "stuck" : "retrying";
  host.observe(reportTimer(timer, dropped ? "dropped" : runAt === undefined ? "parked" : waiting, reason));
}
