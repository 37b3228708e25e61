// The times of a record's schedule. Each is counted from the start, so that a short month shifts none after it.
import {
  addPeriod,
  countPeriods,
  multiplyPeriod,
  parsePeriod,
  usualLength,
  type Period,
} from "./calendar.js";

export interface Series {
  readonly start: number;
  readonly every: Period;
  readonly zone: string;
}

const DAY = 86_400_000;
/** Another zone can move a run from the 28th to the 1st. */
const WIDEST_SHIFT = 4 * DAY;
const LONGEST = 36_525 * DAY;

export const EVERY = "a number of days, weeks, months or years, such as 1d, 2w, 3mo or 1y, up to 100y";

export function parseEvery(text: string): Period | undefined {
  const period = parsePeriod(text);
  const length = period?.milliseconds === 0 ? usualLength(period) : 0;
  return length > 0 && length <= LONGEST ? period : undefined;
}

/** The first has the index 0. */
export function timeAt({ start, every, zone }: Series, index: number): number {
  return addPeriod(start, multiplyPeriod(every, index), zone);
}

/** Of the last run that is due by `time`, or -1. */
export function indexAt({ start, every, zone }: Series, time: number): number {
  return time < start ? -1 : countPeriods(start, time, every, zone);
}

/** The first of the last `most` runs that are due by `now`, if the one at `due` is older than that. */
export function findOldestKept(series: Series, due: number, now: number, most: number): number | undefined {
  if (now - due < (most * usualLength(series.every)) / 2) return undefined;
  const oldest = timeAt(series, Math.max(0, indexAt(series, now) - most + 1));
  return oldest > due ? oldest : undefined;
}

/** How far a schedule has come. */
export interface Progress {
  /** Of the run that is to come. */
  readonly due?: number;
  /** No run is owed up to this time. Absent until the first. */
  readonly doneUntil?: number;
}

/** The next run by a series, which need not be the one that the progress was made by. Asked again, it says the same. */
export function findNext(series: Series, { due, doneUntil }: Progress, now: number): number {
  if (doneUntil === undefined || series.start >= doneUntil + DAY) return series.start;
  // Times as close as this are one run, moved to another hour or zone. It is neither repeated nor lost.
  const shift = Math.min(WIDEST_SHIFT, usualLength(series.every) / 2);
  const next = timeAt(
    series,
    indexAt(series, Math.max(doneUntil + shift, Math.min(now, (due ?? Infinity) - 1))) + 1,
  );
  if (due === undefined) return next;
  const moved = timeAt(series, indexAt(series, Math.max(doneUntil, due - shift)) + 1);
  return moved <= due + shift ? Math.min(moved, next) : next;
}
