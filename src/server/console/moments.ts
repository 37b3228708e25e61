// Dates and times as people type them. The page reads them by this too.

const MOMENT =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d{1,3}))?)?\s*(?:Z|UTC|([+-]\d\d:\d\d))?)?$/i;

export const DAY = 86_400_000;

export interface Moment {
  readonly start: number;
  /** The milliseconds that it stands for: a day, a minute, a second or one. */
  readonly span: number;
}

/** In UTC, unless it has an offset. Nothing for what is malformed, or in no calendar. */
export function readMoment(text: string): Moment | undefined {
  const [, date, time, seconds, fraction, zone = "Z"] = MOMENT.exec(text.trim()) ?? [];
  const local = `${date}T${time ?? "00:00"}:${seconds ?? "00"}.${(fraction ?? "").padEnd(3, "0")}`;
  const start = Date.parse(local + zone);
  // `Date` would take 31 February for a day in March.
  if (Number.isNaN(start) || new Date(`${local}Z`).toISOString() !== `${local}Z`) return undefined;
  return { start, span: time === undefined ? DAY : seconds === undefined ? 60_000 : fraction ? 1 : 1000 };
}
