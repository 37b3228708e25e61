// Where a record's schedule stands after a change of the spec, which makes no run of the past fall due.
import type { Lookup } from "../../core/expression/lookup.js";
import { evaluateSeries } from "../../core/expression/series.js";
import type { Resource } from "../../core/model/resource.js";
import type { Recurring } from "../../core/model/schedule.js";
import type { Values } from "../../core/model/value.js";
import { findNext, indexAt, timeAt, type Progress } from "../../core/values/series.js";
import { hasBegun, NEVER, progressOf, type StoredTimer } from "../../store/timers.js";

/** Runs that were due already are still owed. */
export function owedAfter(due: number | undefined, now: number): number {
  return Math.min(now, (due ?? Infinity) - 1);
}

/** What a record's timer is to be. It has none without `due`. */
export function planSchedule(
  resource: Resource,
  { schedule }: Recurring,
  values: Values,
  lookup: Lookup,
  stored: StoredTimer | undefined,
  now: number,
): Progress {
  const series = evaluateSeries(resource, schedule, values, lookup);
  if (stored !== undefined && hasBegun(stored)) return stored;
  const { due, doneUntil } = progressOf(stored);
  if (series === undefined) return doneUntil === undefined ? {} : { due: NEVER, doneUntil };
  const last = indexAt(series, owedAfter(due, now));
  const isOwn = doneUntil !== undefined && series.start <= doneUntil;
  if (isOwn || last < 0) return { due: findNext(series, { due, doneUntil }, now), doneUntil };
  return { due: timeAt(series, last + 1), doneUntil: timeAt(series, last) };
}
