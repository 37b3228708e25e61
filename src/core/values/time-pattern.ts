// Writes a time by a pattern in the style of strftime. Names are English, whatever the host's language.
import { findOffset } from "./zone.js";

const DAY = 86_400_000;
const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

export function dayOfYear(time: Date): number {
  return (time.getTime() - new Date(time).setUTCMonth(0, 1)) / DAY;
}

/** ISO 8601 gives a week to the year that has its Thursday. */
function thursdayOf(time: Date): Date {
  return new Date(time.getTime() + (4 - (time.getUTCDay() || 7)) * DAY);
}

function showOffset(offset: number, separator: string): string {
  const minutes = Math.trunc(Math.abs(offset) / 60_000);
  const parts = [Math.trunc(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, "0"));
  return (offset < 0 ? "-" : "+") + parts.join(separator);
}

/** Each reads a time whose UTC is the zone's wall clock. */
const NUMBERS: Readonly<Record<string, readonly [width: number, read: (shown: Date) => number]>> = {
  Y: [4, (shown) => shown.getUTCFullYear()],
  y: [2, (shown) => shown.getUTCFullYear() % 100],
  q: [1, (shown) => Math.trunc(shown.getUTCMonth() / 3) + 1],
  m: [2, (shown) => shown.getUTCMonth() + 1],
  d: [2, (shown) => shown.getUTCDate()],
  j: [3, (shown) => dayOfYear(shown) + 1],
  G: [4, (shown) => thursdayOf(shown).getUTCFullYear()],
  V: [2, (shown) => Math.trunc(dayOfYear(thursdayOf(shown)) / 7) + 1],
  u: [1, (shown) => shown.getUTCDay() || 7],
  H: [2, (shown) => shown.getUTCHours()],
  I: [2, (shown) => shown.getUTCHours() % 12 || 12],
  M: [2, (shown) => shown.getUTCMinutes()],
  S: [2, (shown) => shown.getUTCSeconds()],
  L: [3, (shown) => shown.getUTCMilliseconds()],
};

type Writer = (shown: Date, offset: number) => string;

export const DIRECTIVES: ReadonlyMap<string, Writer> = new Map<string, Writer>([
  ...Object.entries(NUMBERS).flatMap(([letter, [width, read]]): [string, Writer][] => [
    [`%${letter}`, (shown) => String(read(shown)).padStart(width, "0")],
    [`%-${letter}`, (shown) => String(read(shown))],
  ]),
  ["%B", (shown) => MONTHS[shown.getUTCMonth()] ?? ""],
  ["%b", (shown) => MONTHS[shown.getUTCMonth()]?.slice(0, 3) ?? ""],
  ["%A", (shown) => WEEKDAYS[shown.getUTCDay()] ?? ""],
  ["%a", (shown) => WEEKDAYS[shown.getUTCDay()]?.slice(0, 3) ?? ""],
  ["%p", (shown) => (shown.getUTCHours() < 12 ? "AM" : "PM")],
  ["%F", (shown) => shown.toISOString().slice(0, 10)],
  ["%T", (shown) => shown.toISOString().slice(11, 19)],
  ["%z", (_, offset) => showOffset(offset, "")],
  ["%:z", (_, offset) => showOffset(offset, ":")],
  ["%%", () => "%"],
]);

const DIRECTIVE = /%[-:]?.?/gsu;

/** Why a pattern cannot be used, if it cannot. One without any directive was written in another style. */
export function findTimePatternProblem(pattern: string): string | undefined {
  const used = pattern.match(DIRECTIVE);
  if (used === null) return "has no directive";
  const unknown = used.find((directive) => !DIRECTIVES.has(directive));
  return unknown === undefined ? undefined : `has the unknown directive "${unknown}"`;
}

export function writeByPattern(time: number, pattern: string, zone: string): string {
  const offset = findOffset(zone, time) ?? 0;
  const shown = new Date(time + offset);
  return pattern.replace(DIRECTIVE, (directive) => DIRECTIVES.get(directive)?.(shown, offset) ?? directive);
}
