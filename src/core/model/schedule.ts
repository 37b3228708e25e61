// Finds the actions that run by themselves.
import type { Model } from "./model.js";
import { once } from "./once.js";
import type { Operation, RecordSchedule, Resource, TenantSchedule } from "./resource.js";
import type { Expression } from "./value.js";

/** How many missed runs of one schedule are made up for. */
export const MOST_MISSED_RUNS = 1000;

export type Recurring = Operation & { readonly schedule: RecordSchedule };
export type Cron = Operation & { readonly schedule: TenantSchedule };

/** Those that run for each record of a resource. */
export const listRecurring = once(({ operations }: Resource): readonly Recurring[] =>
  [...operations.values()].filter(
    (operation): operation is Recurring => operation.schedule?.kind === "every",
  ),
);

/** Those that run for each tenant. */
export const listCrons = once(({ operations }: Model): readonly Cron[] =>
  [...operations.values()].filter((operation): operation is Cron => operation.schedule?.kind === "cron"),
);

/** Whether a timer or a schedule runs it, so that no caller is meant to. */
export function runsByItself({ transition, schedule }: Operation): boolean {
  return (transition?.timer ?? schedule) !== undefined;
}

/** In words, as in `every 1mo from self.starts_at, in Europe/Berlin`. `show` writes each part. */
export function saySchedule(
  schedule: RecordSchedule | TenantSchedule,
  show: (source: string) => string,
): string {
  const say = (part: string | Expression): string => show(typeof part === "string" ? part : part.source);
  const times =
    schedule.kind === "cron"
      ? `at the cron times ${say(schedule.cron)}`
      : `every ${say(schedule.every)} from ${schedule.start === undefined ? "its creation" : say(schedule.start)}`;
  return `${times}, in ${say(schedule.zone)}`;
}
