// Arithmetic on the calendar of a time zone. Times are Unix milliseconds, and a zone is one that `isZone` accepts.
import { createRequire } from "node:module";
import type { Temporal } from "temporal-polyfill";
import { findOffset, isFixedZone } from "./zone.js";

/** Months and days are counted on the calendar. Milliseconds pass, whatever the clocks do. */
export interface Period {
  readonly months: number;
  readonly days: number;
  readonly milliseconds: number;
}

const NONE: Period = { months: 0, days: 0, milliseconds: 0 };

export const UNITS = {
  year: { ...NONE, months: 12 },
  quarter: { ...NONE, months: 3 },
  month: { ...NONE, months: 1 },
  week: { ...NONE, days: 7 },
  day: { ...NONE, days: 1 },
  hour: { ...NONE, milliseconds: 3_600_000 },
  minute: { ...NONE, milliseconds: 60_000 },
  second: { ...NONE, milliseconds: 1000 },
} as const;

export type Unit = keyof typeof UNITS;

/** Takes the plural too. */
export function findUnit(text: string): Unit | undefined {
  const name = text.replace(/s$/, "");
  return Object.hasOwn(UNITS, name) ? (name as Unit) : undefined;
}

const SYMBOLS: Readonly<Record<string, Period>> = {
  y: UNITS.year,
  mo: UNITS.month,
  w: UNITS.week,
  d: UNITS.day,
  h: UNITS.hour,
  m: UNITS.minute,
  s: UNITS.second,
  ms: { ...NONE, milliseconds: 1 },
};
const TERM = /(\d{1,15}(?:\.\d{1,9})?) ?(mo|ms|[ywdhms]) ?/gy;
const ISO_AMOUNT = String.raw`(\d{1,30}(?:[.,]\d{1,30})?)`;
const ISO_8601 = new RegExp(
  "^P(?!$)(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?!$)(?:#H)?(?:#M)?(?:#S)?)?$".replaceAll("#", ISO_AMOUNT),
);
const ISO_SYMBOLS = ["y", "mo", "w", "d", "h", "m", "s"];

/** `P1MT12H` as `1mo12h`, with its sign. Other text stays as it is. */
export function fromIso8601(text: string): string {
  const sign = /^[+-]?/.exec(text)?.[0] ?? "";
  const amounts: (string | undefined)[] | undefined = ISO_8601.exec(text.slice(sign.length))?.slice(1);
  const terms = amounts?.map((amount, at) => amount?.replace(",", ".").concat(ISO_SYMBOLS[at] ?? "") ?? "");
  return terms === undefined ? text : sign + terms.join("");
}

export function multiplyPeriod({ months, days, milliseconds }: Period, count: number): Period {
  return { months: months * count, days: days * count, milliseconds: milliseconds * count };
}

/** Reads `1mo`, `-1y6mo`, `1d12h` or `P1M`. Half a month or day means nothing on a calendar. */
export function parsePeriod(written: string): Period | undefined {
  const text = fromIso8601(written);
  const unsigned = text.replace(/^[+-]/, "");
  let [months, days, milliseconds, length] = [0, 0, 0, 0];
  for (const [term, amount, symbol = ""] of unsigned.matchAll(TERM)) {
    const part = multiplyPeriod(SYMBOLS[symbol] ?? NONE, Number(amount));
    months += part.months;
    days += part.days;
    milliseconds += Math.round(part.milliseconds);
    length += term.length;
  }
  if (length === 0 || length < unsigned.length || !Number.isInteger(months) || !Number.isInteger(days))
    return undefined;
  return multiplyPeriod({ months, days, milliseconds }, text.startsWith("-") ? -1 : 1);
}

let library: typeof Temporal | undefined;

function toZoned(time: number, zone: string): Temporal.ZonedDateTime {
  // Most specs count on no calendar, and the library is slow to load.
  library ??= (createRequire(import.meta.url)("temporal-polyfill") as { Temporal: typeof Temporal }).Temporal;
  return library.Instant.fromEpochMilliseconds(time).toZonedDateTimeISO(zone);
}

/** Moves a time on a zone's calendar. A fixed offset is applied here, as the library reads fewer forms of it. */
function move(
  time: number,
  zone: string,
  change: (zoned: Temporal.ZonedDateTime) => Temporal.ZonedDateTime,
): number {
  if (!isFixedZone(zone)) return change(toZoned(time, zone)).epochMilliseconds;
  const offset = findOffset(zone, time) ?? 0;
  return change(toZoned(time + offset, "UTC")).epochMilliseconds - offset;
}

/**
 * A day that the month lacks becomes its last. A time that the clocks skip comes that much later, and one that they
 * repeat is the first. Throws a `RangeError` some 270,000 years from now.
 */
export function addPeriod(time: number, { months, days, milliseconds }: Period, zone: string): number {
  const moved = months === 0 && days === 0 ? time : move(time, zone, (zoned) => zoned.add({ months, days }));
  return moved + milliseconds;
}

const DAY = 86_400_000;
const USUAL_MONTH = (365.2425 / 12) * DAY;

/** In milliseconds, on average. */
export function usualLength({ months, days, milliseconds }: Period): number {
  return months * USUAL_MONTH + days * DAY + milliseconds;
}

/** How many whole periods lie between two times, counted from `from`. Negative if `to` is earlier. */
export function countPeriods(from: number, to: number, period: Period, zone: string): number {
  const step = to < from ? -1 : 1;
  const fits = (count: number): boolean =>
    step * (to - addPeriod(from, multiplyPeriod(period, count), zone)) >= 0;
  let count = Math.trunc((to - from) / usualLength(period));
  while (!fits(count)) count -= step;
  while (fits(count + step)) count += step;
  return count + 0;
}

/** The first moment of the unit in which a time lies. A week starts on Monday. */
export function startOf(time: number, unit: Unit, zone: string): number {
  const { months, days, milliseconds } = UNITS[unit];
  if (milliseconds > 0) {
    const shown = time + (findOffset(zone, time) ?? 0);
    return time - (((shown % milliseconds) + milliseconds) % milliseconds);
  }
  return move(time, zone, (zoned) => {
    const date = zoned.toPlainDate();
    const first =
      months > 0
        ? date.with({ month: date.month - ((date.month - 1) % months), day: 1 })
        : date.subtract({ days: (date.dayOfWeek - 1) % days });
    return first.toZonedDateTime(zoned.timeZoneId);
  });
}

/** The times after `from` and before `to` at which a zone's clocks are set. */
export function listClockChanges(from: number, to: number, zone: string): number[] {
  const changes: number[] = [];
  let next = isFixedZone(zone) ? null : toZoned(from, zone).getTimeZoneTransition("next");
  for (; next !== null && next.epochMilliseconds < to; next = next.getTimeZoneTransition("next"))
    changes.push(next.epochMilliseconds);
  return changes;
}

/** The time at which a zone's clocks show what those of UTC do at `shown`. */
export function fromWallClock(shown: number, zone: string): number {
  if (isFixedZone(zone)) return shown - (findOffset(zone, shown) ?? 0);
  return toZoned(shown, "UTC").toPlainDateTime().toZonedDateTime(zone).epochMilliseconds;
}
