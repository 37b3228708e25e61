// The times of a cron pattern. The library reads the pattern and counts on a clock that never changes, and
// `calendar.ts` says what that clock's times are in a zone, so that all schedules treat a change of clocks alike.
import { createRequire } from "node:module";
import type { Cron } from "croner";
import { messageOf } from "../model/errors.js";
import { once } from "../model/once.js";
import type { TenantSchedule } from "../model/resource.js";
import { fromWallClock } from "./calendar.js";
import { findOffset } from "./zone.js";

const MINUTE = 60_000;
/** Clocks change by no more than this. */
const LARGEST_CHANGE = 180 * MINUTE;
const EVERY_HOUR = /^\s*(?:@hourly|\S+\s+(?:\*|\*\/1|0-23)\s)/i;

function compile(pattern: string): Cron {
  // Most specs have no cron.
  const library = createRequire(import.meta.url)("croner") as { Cron: typeof Cron };
  return new library.Cron(pattern, { mode: "5-part", utcOffset: 0 });
}

const compiled = once(({ cron }: TenantSchedule) => compile(cron));

/** Why a pattern cannot be used, if it cannot. */
export function findCronProblem(pattern: string): string | undefined {
  // The library would take text with a colon for a single date.
  if (!/^(?:@\w+|[^\s:]+(?:\s+[^\s:]+){4})$/.test(pattern.trim())) return "it must have five parts";
  try {
    return compile(pattern).nextRun(new Date("2000-01-01")) === null ? "its date never comes" : undefined;
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: |\.$/g, "");
  }
}

/** The first run that is later than `after`. */
export function findNextCron(schedule: TenantSchedule, after: number): number {
  const { cron, zone } = schedule;
  const following = (shown: number): number => {
    const next = compiled(schedule).nextRun(new Date(shown));
    if (next === null) throw new Error(`The cron pattern "${cron}" has no more runs.`);
    return next.getTime();
  };
  const offsetAt = (time: number): number => findOffset(zone, time) ?? 0;
  // A time that the clocks have just skipped is still to come.
  let shown = following(after + Math.min(offsetAt(after), offsetAt(after - LARGEST_CHANGE)));
  while (fromWallClock(shown, zone) <= after) shown = following(shown);
  const first = fromWallClock(shown, zone);
  if (!EVERY_HOUR.test(cron)) return first;
  // What runs every hour also runs in the one that the clocks repeat.
  const offset = offsetAt(after + LARGEST_CHANGE);
  let again = following(after + offset) - offset;
  while (again < first && offsetAt(again) !== offset) again = following(again + offset) - offset;
  return Math.min(first, again);
}

/** All tenants and all their missed runs ask the same. */
const lastAnswers = new WeakMap<TenantSchedule, { readonly question: string; readonly oldest: number }>();

/** The first of the last `most` runs that are due by `now`, if the one at `due` is older than that. */
export function findOldestKeptCron(
  schedule: TenantSchedule,
  due: number,
  now: number,
  most: number,
): number | undefined {
  if (now - due < most * MINUTE) return undefined;
  const minute = Math.floor(now / MINUTE);
  const question = `${most} by ${minute}`;
  let known = lastAnswers.get(schedule);
  if (known?.question !== question) {
    const shown = new Date(minute * MINUTE + 1000 + (findOffset(schedule.zone, now) ?? 0));
    const oldest = compiled(schedule).previousRuns(most, shown)[most - 1];
    known = {
      question,
      oldest: oldest === undefined ? -Infinity : fromWallClock(oldest.getTime(), schedule.zone),
    };
    lastAnswers.set(schedule, known);
  }
  return known.oldest > due ? known.oldest : undefined;
}
