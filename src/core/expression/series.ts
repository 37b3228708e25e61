import { refuseInput, UnfitValue } from "../model/errors.js";
import type { RecordSchedule, Resource } from "../model/resource.js";
import { STRING, type Expression, type Values } from "../model/value.js";
import { fromWallClock } from "../values/calendar.js";
import { EVERY, parseEvery, type Series } from "../values/series.js";
import { parseTimeOrDate } from "../values/time.js";
import { isZone } from "../values/zone.js";
import { evaluateValue } from "./evaluate.js";
import type { Lookup } from "./lookup.js";

/** Blames the record's own field where the expression is no more than that. */
export function refuseScheduled(
  resource: Resource,
  part: string | Expression | undefined,
  detail: string,
): Error {
  if (typeof part !== "object") return refuseInput([{ path: [], code: "schedule", detail }], resource.name);
  const [root, name = "", deeper] = part.path ?? [];
  return root === "self" && deeper === undefined && resource.fields.has(name)
    ? refuseInput([{ path: [name], code: "schedule", detail }], resource.name)
    : new UnfitValue(part, `the result ${detail}`);
}

/** Nothing where the record has no start or no period. */
export function evaluateSeries(
  resource: Resource,
  schedule: RecordSchedule,
  self: Values,
  lookup: Lookup,
): Series | undefined {
  const textOf = (part: string | Expression): string | undefined =>
    typeof part === "string" ? part : (evaluateValue(part, STRING, { self }, lookup) as string | undefined);
  const zone = textOf(schedule.zone) ?? "UTC";
  if (!isZone(zone))
    throw refuseScheduled(resource, schedule.zone, "must be a time zone such as Europe/Berlin or +05:30");
  const first =
    schedule.start === undefined
      ? self[resource.createdField]
      : evaluateValue(schedule.start, schedule.start.type, { self }, lookup);
  const period = first === undefined ? undefined : textOf(schedule.every);
  if (period === undefined) return undefined;
  const every = parseEvery(period);
  if (every === undefined) throw refuseScheduled(resource, schedule.every, `must be ${EVERY}`);
  if (typeof first === "number") return { start: first, every, zone };
  const text = typeof first === "string" ? first : "";
  const time = parseTimeOrDate(text);
  if (time === undefined) throw refuseScheduled(resource, schedule.start, "must be a time or a date");
  return { start: text.length === 10 ? fromWallClock(time, zone) : time, every, zone };
}
