// Times on the calendar of a zone, which is UTC unless one is passed.
import {
  addPeriod,
  countPeriods,
  findUnit,
  fromWallClock,
  multiplyPeriod,
  parsePeriod,
  startOf,
  UNITS,
  type Period,
  type Unit,
} from "../values/calendar.js";
import { quote } from "../values/text.js";
import { findTimePatternProblem, writeByPattern } from "../values/time-pattern.js";
import { parseTimeOrDate } from "../values/time.js";
import { CEL_TIMESTAMP as TIME } from "../values/types/cel-form.js";
import { isZone } from "../values/zone.js";
import { pay, payForText } from "./budget.js";
import { Unfit, type Builtins } from "./builtin.js";
import { showTimestamp, toWallClock } from "./times.js";

/** What one calculation on a calendar costs, in turns of a loop. */
const COST = 50;

function readUnit(text: string): Unit {
  const unit = findUnit(text);
  if (unit === undefined) throw new Unfit(`${quote(text)} is not a unit of time`);
  return unit;
}

function readPeriod(text: string): Period {
  const period = parsePeriod(text);
  if (period === undefined) throw new Unfit(`${quote(text)} is not a period`);
  return period;
}

function inZone(zone: string, calculate: () => number): number {
  pay(COST);
  if (!isZone(zone)) throw new Unfit(`${quote(zone)} is not a time zone`);
  try {
    const result = calculate();
    if (!Number.isNaN(new Date(result).getTime())) return result;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  throw new Unfit("a time is out of range");
}

function add(time: Date, period: Period, zone = "UTC"): Date {
  return new Date(inZone(zone, () => addPeriod(time.getTime(), period, zone)));
}

function addUnits(time: Date, count: bigint, unit: string, zone?: string): Date {
  return add(time, multiplyPeriod(UNITS[readUnit(unit)], Number(count)), zone);
}

function start(time: Date, unit: string, zone = "UTC"): Date {
  return new Date(inZone(zone, () => startOf(time.getTime(), readUnit(unit), zone)));
}

function until(from: Date, to: Date, unit: string, zone = "UTC"): bigint {
  return BigInt(inZone(zone, () => countPeriods(from.getTime(), to.getTime(), UNITS[readUnit(unit)], zone)));
}

/** Like any time that is written out, the one on the wall must lie in the years 0000 to 9999. */
function showOnWall(time: Date, zone: string): string {
  return String(showTimestamp(toWallClock(time, zone), "rfc3339"));
}

function format(time: Date, pattern: string, zone = "UTC"): string {
  // No directive gives more than five times its own length.
  payForText(5 * pattern.length);
  const problem = findTimePatternProblem(pattern);
  if (problem !== undefined) throw new Unfit(`the pattern ${quote(pattern)} ${problem}`);
  showOnWall(time, zone);
  return writeByPattern(time.getTime(), pattern, zone);
}

/** A date, or a date and a time without an offset, as if it were in UTC. */
export function parseWallClock(text: string): number | undefined {
  const rest = text.length <= 10 ? "" : text.length === 16 ? ":00Z" : "Z";
  return parseTimeOrDate(text + rest);
}

function readWallClock(text: string, zone: string): Date {
  const shown = parseWallClock(text);
  if (shown === undefined) throw new Unfit(`${quote(text)} is neither a date nor a time without an offset`);
  return new Date(inZone(zone, () => fromWallClock(shown, zone)));
}

/** The same function with and without a zone as its last parameter. */
function withZone(opening: string, result: string, run: Builtins[string]): Builtins {
  return { [`${TIME}.${opening}): ${result}`]: run, [`${TIME}.${opening}, string): ${result}`]: run };
}

export const CALENDAR: Builtins = {
  ...withZone("add(string", TIME, (time: Date, period: string, zone?: string) =>
    add(time, readPeriod(period), zone),
  ),
  ...withZone("add(int, string", TIME, addUnits),
  ...withZone("startOf(string", TIME, start),
  ...withZone(`until(${TIME}, string`, "int", until),
  ...withZone("format(string", "string", format),
  [`date(${TIME}): string`]: (time: Date) => String(showTimestamp(time, "rfc3339")).slice(0, 10),
  [`date(${TIME}, string): string`]: (time: Date, zone: string) => showOnWall(time, zone).slice(0, 10),
  [`timestamp(string, string): ${TIME}`]: readWallClock,
};
