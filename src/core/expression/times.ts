// Times and durations in CEL. The library reads clocks in the host's zone, and adds negative fractions wrongly.
import { Duration } from "@marcbachmann/cel-js/evaluator";
import type { TimeFormat } from "../model/value.js";
import { fromIso8601 } from "../values/calendar.js";
import { Decimal } from "../values/decimal.js";
import { quote } from "../values/text.js";
import { dayOfYear } from "../values/time-pattern.js";
import { formatTime, isTime, parseTimeOrDate } from "../values/time.js";
import { CEL_TIMESTAMP } from "../values/types/cel-form.js";
import { findOffset } from "../values/zone.js";
import { Unfit, type Builtins } from "./builtin.js";

export const CEL_DURATION = "google.protobuf.Duration";

const SECOND = 1_000_000_000n;
const NANOSECONDS: Readonly<Record<string, bigint>> = {
  w: 604_800n * SECOND,
  d: 86_400n * SECOND,
  h: 3600n * SECOND,
  m: 60n * SECOND,
  s: SECOND,
  ms: 1_000_000n,
  us: 1000n,
  µs: 1000n,
  μs: 1000n,
  ns: 1n,
};
/** 10,000 years. */
const LONGEST = 315_576_000_000n * SECOND;
const TERM = /(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})([nuµμm]s|[wdhms])/gy;

function toTimestamp(milliseconds: number): Date {
  if (!isTime(milliseconds)) throw new Unfit("a time must be in the years 0000 to 9999");
  return new Date(milliseconds);
}

/** A sum may lie past the year 9999, which people write for "never", as long as nothing writes it out. */
export function showTimestamp(time: Date, format: TimeFormat): string | number {
  return formatTime(toTimestamp(time.getTime()).getTime(), format);
}

/** The fraction is never negative, as the library's operators take for granted. */
export function toDuration(nanoseconds: bigint): Duration {
  if (nanoseconds > LONGEST || nanoseconds < -LONGEST)
    throw new Unfit("a duration must be within 10,000 years");
  const fraction = ((nanoseconds % SECOND) + SECOND) % SECOND;
  return new Duration((nanoseconds - fraction) / SECOND, Number(fraction));
}

export function nanosecondsOf({ seconds, nanos }: Duration): bigint {
  return seconds * SECOND + BigInt(nanos);
}

export function formatDuration(duration: Duration): string {
  return `${new Decimal(nanosecondsOf(duration)).dividedBy(SECOND).toFixed()}s`;
}

function readDuration(text: string): Duration {
  // ISO 8601 is often written in full, with no years and no months.
  const unsigned = fromIso8601(text.replace(/(?<=^[+-]?P)(?:0Y)?(?:0M)?(?=.)/, "")).replace(/^[+-]/, "");
  let [total, length] = [new Decimal(0), 0];
  for (const [term, amount = "", unit = ""] of unsigned.matchAll(TERM)) {
    total = total.plus(new Decimal(amount).times(NANOSECONDS[unit] ?? 0));
    length += term.length;
  }
  if (unsigned !== "0" && (length === 0 || length < unsigned.length))
    throw new Unfit(`${quote(text)} is not a duration`);
  return toDuration(BigInt(total.truncated().toFixed()) * (text.startsWith("-") ? -1n : 1n));
}

function readTimestamp(text: string): Date {
  const time = parseTimeOrDate(text);
  if (time === undefined) throw new Unfit(`${quote(text)} is neither an RFC 3339 time nor a date`);
  return new Date(time);
}

/** A time whose reading in UTC is what a clock in `zone` shows. */
export function toWallClock(time: Date, zone: string): Date {
  const offset = findOffset(zone, time.getTime());
  if (offset === undefined) throw new Unfit(`${quote(zone)} is not a time zone`);
  return new Date(time.getTime() + offset);
}

export const TIME_PARTS: Readonly<Record<string, (time: Date) => number>> = {
  getFullYear: (time) => time.getUTCFullYear(),
  getMonth: (time) => time.getUTCMonth(),
  getDayOfYear: dayOfYear,
  getDate: (time) => time.getUTCDate(),
  getDayOfMonth: (time) => time.getUTCDate() - 1,
  getDayOfWeek: (time) => time.getUTCDay(),
  getHours: (time) => time.getUTCHours(),
  getMinutes: (time) => time.getUTCMinutes(),
  getSeconds: (time) => time.getUTCSeconds(),
  getMilliseconds: (time) => time.getUTCMilliseconds(),
};

const DURATION_PARTS = { getHours: "h", getMinutes: "m", getSeconds: "s", getMilliseconds: "ms" };

type Entry = [signature: string, run: Builtins[string]];

export const TIMES: Builtins = {
  [`timestamp(string): ${CEL_TIMESTAMP}`]: readTimestamp,
  [`timestamp(int): ${CEL_TIMESTAMP}`]: (seconds: bigint) => toTimestamp(Number(seconds) * 1000),
  [`timestamp(double): ${CEL_TIMESTAMP}`]: (seconds: number) => toTimestamp(Math.trunc(seconds * 1000)),
  [`timestamp(${CEL_TIMESTAMP}): ${CEL_TIMESTAMP}`]: (time: Date) => time,
  [`duration(string): ${CEL_DURATION}`]: readDuration,
  ...Object.fromEntries([
    ...Object.entries(TIME_PARTS).flatMap(([name, read]): Entry[] => [
      [`${CEL_TIMESTAMP}.${name}(): int`, (time: Date) => BigInt(read(time))],
      [
        `${CEL_TIMESTAMP}.${name}(string): int`,
        (time: Date, zone: string) => BigInt(read(toWallClock(time, zone))),
      ],
    ]),
    ...Object.entries(DURATION_PARTS).map(([name, unit]): Entry => [
      `${CEL_DURATION}.${name}(): int`,
      (duration: Duration) => nanosecondsOf(duration) / (NANOSECONDS[unit] ?? 1n),
    ]),
  ]),
};
