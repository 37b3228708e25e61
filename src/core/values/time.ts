import type { Json } from "../model/json.js";
import type { TimeFormat } from "../model/value.js";

const RFC_3339 =
  /^(\d{4}-\d\d-\d\d)[Tt ]([01]\d|2[0-3]):([0-5]\d):([0-5]\d)(?:\.(\d+))?([Zz]|[+-]\d\d:\d\d)$/;
const RFC_2822 = /^(?:[A-Z][a-z]{2}, )?(\d\d?) ([A-Z][a-z]{2}) (\d{4}) (\d\d:\d\d:\d\d) (GMT|[+-]\d{4})$/;
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const EARLIEST = Date.parse("0000-01-01T00:00:00Z");
export const LATEST = Date.parse("9999-12-31T23:59:59.999Z");

export const TIME_EXAMPLES: Readonly<Record<TimeFormat, string>> = {
  rfc3339: "an RFC 3339 time such as 2030-01-31T09:30:00Z",
  "rfc3339-seconds": "an RFC 3339 time such as 2030-01-31T09:30:00Z",
  rfc2822: "an RFC 2822 time such as Thu, 31 Jan 2030 09:30:00 +0000",
  unix: "a whole number of seconds since 1970",
  "unix-ms": "a whole number of milliseconds since 1970",
};

/** Whether every format can write this time. */
export function isTime(milliseconds: number): boolean {
  return Number.isInteger(milliseconds) && milliseconds >= EARLIEST && milliseconds <= LATEST;
}

export function isDate(text: string): boolean {
  if (!/^\d{4}-\d\d-\d\d$/.test(text)) return false;
  const time = Date.parse(text);
  // Date.parse rolls 30 February over into March.
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(text);
}

function parseRfc3339(text: string): number {
  const [, date = "", hour, minute, second, fraction = "", zone = ""] = RFC_3339.exec(text) ?? [];
  if (!isDate(date)) return NaN;
  return Date.parse(
    `${date}T${hour}:${minute}:${second}.${fraction.padEnd(3, "0").slice(0, 3)}${zone.toUpperCase()}`,
  );
}

function parseRfc2822(text: string): number {
  const [, day = "", month = "", year, time, zone = ""] = RFC_2822.exec(text) ?? [];
  const date = `${year}-${String(MONTHS.indexOf(month) + 1).padStart(2, "0")}-${day.padStart(2, "0")}`;
  return parseRfc3339(`${date}T${time}${zone === "GMT" ? "Z" : `${zone.slice(0, 3)}:${zone.slice(3)}`}`);
}

export function isNumericTime(format: TimeFormat): boolean {
  return format === "unix" || format === "unix-ms";
}

export function parseTime(value: Json | undefined, format: TimeFormat): number | undefined {
  let time = NaN;
  if (isNumericTime(format)) {
    if (typeof value === "number" && Number.isInteger(value)) time = format === "unix" ? value * 1000 : value;
  } else if (typeof value === "string") {
    time = format === "rfc2822" ? parseRfc2822(value) : parseRfc3339(value);
  }
  return isTime(time) ? time : undefined;
}

/** Reads an RFC 3339 time, or a date as its first moment in UTC. */
export function parseTimeOrDate(text: string): number | undefined {
  return isDate(text) ? Date.parse(text) : parseTime(text, "rfc3339");
}

const DAY = 86_400_000;
/** Days since 1970 with their text, such as `2030-01-31T`. Each has the place that its last 12 bits give. */
const dates = Array.from({ length: 4096 }, () => ({ day: NaN, text: "" }));
const TWO_DIGITS = Array.from({ length: 60 }, (_, number) => String(number).padStart(2, "0"));
const FRACTIONS = Array.from({ length: 1000 }, (_, number) => `.${String(number).padStart(3, "0")}Z`);

/** What `Date#toISOString` gives, in half its time. `bench/cpu.js` measures what that is worth. */
export function toRfc3339(milliseconds: number): string {
  if (!isTime(milliseconds)) return new Date(milliseconds).toISOString();
  const day = Math.floor(milliseconds / DAY);
  let date = dates[day & 4095];
  if (date?.day !== day)
    dates[day & 4095] = date = { day, text: new Date(milliseconds).toISOString().slice(0, 11) };
  const rest = milliseconds - day * DAY;
  const hours = TWO_DIGITS[Math.floor(rest / 3_600_000)];
  const minutes = TWO_DIGITS[Math.floor(rest / 60_000) % 60];
  const seconds = TWO_DIGITS[Math.floor(rest / 1000) % 60];
  return `${date.text}${hours}:${minutes}:${seconds}${FRACTIONS[rest % 1000]}`;
}

export function formatTime(milliseconds: number, format: TimeFormat): string | number {
  switch (format) {
    case "rfc3339":
      return toRfc3339(milliseconds);
    case "rfc3339-seconds":
      return `${toRfc3339(milliseconds).slice(0, 19)}Z`;
    case "rfc2822":
      return new Date(milliseconds).toUTCString().replace("GMT", "+0000");
    case "unix":
      return Math.floor(milliseconds / 1000);
    case "unix-ms":
      return milliseconds;
  }
}

/** The smallest step that a format shows, in milliseconds. */
export function resolutionOf(format: TimeFormat): number {
  return format === "rfc3339" || format === "unix-ms" ? 1 : 1000;
}
