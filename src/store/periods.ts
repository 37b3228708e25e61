// Groups times by the periods of a zone's calendar, in the same way on both databases. The calendar is worked out
// here, a year at a time, and the statement only compares and divides integers.
import { LRUCache } from "lru-cache";
import type { PeriodUnit } from "../core/model/report.js";
import { addPeriod, listClockChanges, startOf, UNITS } from "../core/values/calendar.js";
import { findOffset } from "../core/values/zone.js";

const DAY = 86_400_000;
/** It need not be the calendar's. */
const YEAR = 365 * DAY;
/** Whole weeks that make every time positive, as both databases round a quotient towards zero. */
const LEAD = 200_000 * 7 * DAY;
/** Time counts from a Thursday. */
const MONDAY = 3 * DAY;
/** Keys below this are no periods. Each is a year whose calendar the statement lacked. */
const UNKNOWN = -1_000_000_000_000_000;

/** From this time on, the key is this SQL, in which `#` stands for the time. */
type Stretch = readonly [from: number, key: string];

export function yearOf(time: number): number {
  return Math.floor((time + LEAD) / YEAR);
}

/** The year to add, if the key stands for one. */
export function findUnknown(key: number): number | undefined {
  return key < UNKNOWN ? UNKNOWN - 1 - key : undefined;
}

/** A key is the start of its period: of an hour in real time, and otherwise its date, as midnight in UTC. */
function listStretches(unit: PeriodUnit, zone: string, year: number): Stretch[] {
  const [from, to] = [year * YEAR - LEAD, (year + 1) * YEAR - LEAD];
  const period = UNITS[unit];
  const offsetAt = (time: number): number => findOffset(zone, time) ?? 0;
  if (period.months === 0) {
    const length = period.days * DAY + period.milliseconds;
    return [from, ...listClockChanges(from, to, zone)].map((start) => {
      const shift = LEAD + MONDAY + offsetAt(start);
      return [start, `(# + ${shift}) / ${length} * ${length} - ${period.days > 0 ? LEAD + MONDAY : shift}`];
    });
  }
  const stretches: Stretch[] = [];
  for (
    let start = startOf(from, unit, zone);
    start < to;
    start = startOf(addPeriod(start, period, zone), unit, zone)
  )
    stretches.push([Math.max(from, start), String(Math.floor((start + offsetAt(start)) / DAY) * DAY)]);
  return stretches;
}

const calendars = new LRUCache<string, Stretch[]>({ max: 20_000 });

/** It may take milliseconds the first time. */
export function learnYear(unit: PeriodUnit, zone: string, year: number): Stretch[] {
  const name = `${unit} ${zone} ${year}`;
  let stretches = calendars.get(name);
  if (stretches === undefined) calendars.set(name, (stretches = listStretches(unit, zone, year)));
  return stretches;
}

function bisect(stretches: readonly Stretch[]): string {
  const half = stretches.length >> 1;
  const [from, key] = stretches[half] as Stretch;
  if (half === 0) return key;
  return `CASE WHEN # < ${from} THEN ${bisect(stretches.slice(0, half))} ELSE ${bisect(stretches.slice(half))} END`;
}

/** SQL for the key of `time`, which is a column. It is NULL if that is. */
export function printPeriod(
  time: string,
  unit: PeriodUnit,
  zone: string,
  years: ReadonlySet<number>,
): string {
  const unknown = `${UNKNOWN - 1} - (# + ${LEAD}) / ${YEAR}`;
  const stretches = [...years]
    .toSorted((a, b) => a - b)
    .flatMap((year): Stretch[] => [
      ...learnYear(unit, zone, year),
      ...(years.has(year + 1) ? [] : [[(year + 1) * YEAR - LEAD, unknown] as const]),
    ]);
  const all: Stretch[] = [[-Infinity, unknown], ...stretches];
  return bisect(all.filter(([, key], at) => key !== all[at - 1]?.[1])).replaceAll("#", time);
}
