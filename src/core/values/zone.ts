const OFFSET = /^([+-]?)([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$/;

// Only real zones are kept, under one spelling, so this stays small.
const formats = new Map<string, Intl.DateTimeFormat>();

function parseOffset(text: string): number | undefined {
  const [, sign, hours, minutes, seconds = "0"] = OFFSET.exec(text) ?? [];
  if (sign === undefined) return undefined;
  return (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

function findFormat(zone: string): Intl.DateTimeFormat | undefined {
  // Later versions of Node also take offsets of other forms, which would make a spec depend on its host.
  if (!/^[A-Za-z][\w/+-]*$/.test(zone)) return undefined;
  const timeZone = zone.toLowerCase();
  try {
    if (!formats.has(timeZone))
      formats.set(timeZone, new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }));
    return formats.get(timeZone);
  } catch {
    return undefined;
  }
}

/** How many milliseconds a zone, such as `Europe/Berlin` or `+05:30`, is ahead of UTC at a time. Nothing if there is no such zone. */
export function findOffset(zone: string, time: number): number | undefined {
  const shown = findFormat(zone)?.format(time).split("GMT")[1];
  return shown === "" ? 0 : parseOffset(shown ?? zone);
}

export function isZone(text: string): boolean {
  return isFixedZone(text) || findFormat(text) !== undefined;
}

/** Whether a zone is written as an offset. */
export function isFixedZone(zone: string): boolean {
  return OFFSET.test(zone);
}

export const ZONE_HINT = "Write a name such as 'Europe/Berlin', or an offset such as '+05:30'.";
