// Keeps the timer of each schedule at its next run.
import { evaluateSeries, refuseScheduled } from "../../core/expression/series.js";
import { idOf, type Operation, type Resource, type StoredRecord } from "../../core/model/resource.js";
import { listRecurring, MOST_MISSED_RUNS, type Recurring } from "../../core/model/schedule.js";
import { mayBeTrashed } from "../../core/model/trash.js";
import type { Values } from "../../core/model/value.js";
import { findNextCron, findOldestKeptCron } from "../../core/values/cron.js";
import { findNext, findOldestKept, indexAt, timeAt, type Series } from "../../core/values/series.js";
import {
  deleteTimer,
  hasBegun,
  listTimersOf,
  NEVER,
  progressOf,
  putTimer,
  type StoredTimer,
  type TimerKey,
} from "../../store/timers.js";
import { parseId } from "./call.js";
import { isGone } from "./family.js";
import type { Change, Work } from "./work.js";

function findSeries(
  { records }: Work,
  resource: Resource,
  { schedule }: Recurring,
  values: Values,
): Promise<Series | undefined> {
  return records.resolve(() => evaluateSeries(resource, schedule, values, records));
}

/** Without a next run it rests, and remembers how far it has come. */
function setTimer(
  { sql }: Work,
  { tenant, resource, record, transition }: TimerKey,
  due = NEVER,
  doneUntil?: number,
): Promise<void> {
  const key = { tenant, resource, record, transition };
  return due === NEVER && doneUntil === undefined
    ? deleteTimer(sql, key)
    : putTimer(sql, { ...key, due, runAt: due, attempts: 0, doneUntil });
}

/** Follows a change to anything that a record's schedule reads. */
export async function moveSchedule(
  work: Work,
  resource: Resource,
  action: Recurring,
  values: Values,
): Promise<void> {
  const { sql, tenant, now, records } = work;
  const key = {
    tenant,
    resource: resource.name,
    record: String(idOf(resource, values)),
    transition: action.name,
  };
  const series = await findSeries(work, resource, action, values);
  const stored = (await listTimersOf(sql, tenant, key.resource, key.record)).find(
    ({ transition }) => transition === action.name,
  );
  // The end of that run finds the next.
  if (stored !== undefined && hasBegun(stored)) return;
  const progress = progressOf(stored);
  const due = series && findNext(series, progress, now);
  if (due === progress.due) return;
  if (
    series &&
    due !== undefined &&
    due < (progress.due ?? NEVER) &&
    findOldestKept(series, due, now, MOST_MISSED_RUNS) !== undefined
  ) {
    const detail = `is too long ago: more than ${MOST_MISSED_RUNS} runs of ${action.name} would be due at once`;
    throw refuseScheduled(resource, action.schedule.start, detail);
  }
  if (due === undefined || due > now) records.overdue?.release(key);
  await setTimer(work, key, due, progress.doneUntil);
}

export async function endSchedules(
  { sql, tenant, records }: Work,
  { resource, before = {} }: Change,
): Promise<void> {
  for (const { name } of listRecurring(resource)) {
    const key = { tenant, resource: resource.name, record: String(idOf(resource, before)), transition: name };
    records.overdue?.release(key);
    await deleteTimer(sql, key);
  }
}

/** For a timer that has come due on a deleted record, which may yet be restored. */
export function suspendTimer({ sql }: Work, resource: Resource, timer: StoredTimer): Promise<void> {
  return mayBeTrashed(resource)
    ? putTimer(sql, { ...timer, runAt: NEVER, attempts: 0, error: undefined })
    : deleteTimer(sql, timer);
}

/** A transition fires at once. A schedule leaves out the runs of the time between. */
export async function resumeTimer(
  work: Work,
  resource: Resource,
  values: Values,
  timer: StoredTimer,
): Promise<void> {
  const { sql, now } = work;
  const action = listRecurring(resource).find(({ name }) => name === timer.transition);
  if (action === undefined || hasBegun(timer))
    return await putTimer(sql, { ...timer, due: action ? timer.due : now, runAt: now });
  const series = await findSeries(work, resource, action, values);
  const last = series && indexAt(series, now);
  if (series === undefined || last === undefined) return await setTimer(work, timer, NEVER, now);
  await setTimer(work, timer, timeAt(series, last + 1), last < 0 ? timer.doneUntil : timeAt(series, last));
}

/** The run that a timer stands for. */
export interface Run {
  /** Absent for an action of the service. */
  readonly target?: StoredRecord;
  /** Where the timer is too far behind by `now`: the first run that is still made up for. */
  findResumption(now: number): number | undefined;
  /** Counts the runs before `due` as done. By default that is this one alone. */
  pass(due?: number): Promise<void>;
}

/** Nothing, and the timer goes, if its record has. */
export async function findRun(
  work: Work,
  operation: Operation,
  timer: StoredTimer,
): Promise<Run | undefined> {
  const { schedule } = operation;
  if (schedule?.kind === "cron")
    return {
      findResumption: (now) => findOldestKeptCron(schedule, timer.due, now, MOST_MISSED_RUNS),
      pass: (due = findNextCron(schedule, timer.due)) => setTimer(work, timer, due),
    };
  const { records } = work;
  const resource = work.model.resources.get(timer.resource);
  const target = schedule && resource && (await records.get(resource, parseId(resource, timer.record)));
  if (!resource || !target || (await records.resolve(() => isGone(records, resource, target.values)))) {
    await (resource && target ? suspendTimer(work, resource, timer) : deleteTimer(work.sql, timer));
    return undefined;
  }
  const series = await findSeries(work, resource, operation as Recurring, target.values);
  return {
    target,
    findResumption: (now) => series && findOldestKept(series, timer.due, now, MOST_MISSED_RUNS),
    pass: (due = series && findNext(series, { doneUntil: timer.due }, timer.due)) =>
      setTimer(work, timer, due, timer.due),
  };
}
