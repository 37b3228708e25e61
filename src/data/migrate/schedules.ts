// Brings the timers of schedules in line with the model. A change of the spec makes no run of the past fall due.
import { evaluateSeries } from "../../core/expression/series.js";
import type { Lookup } from "../../core/expression/lookup.js";
import { SERVICE, type Resource } from "../../core/model/resource.js";
import { listCrons, type Cron, type Recurring } from "../../core/model/schedule.js";
import type { Values } from "../../core/model/value.js";
import { findNextCron } from "../../core/values/cron.js";
import { findNext, indexAt, timeAt, type Progress } from "../../core/values/series.js";
import { countRows } from "../../store/bulk.js";
import { TENANT_TABLE } from "../../store/catalogue.js";
import { listTenants } from "../../store/tenants.js";
import {
  deleteEveryTimer,
  hasBegun,
  insertTimers,
  listTenantsTimers,
  NEVER,
  progressOf,
  putTimer,
  type StoredTimer,
} from "../../store/timers.js";
import type { Pass } from "./pass.js";
import type { CronRule } from "./schema.js";
import type { Step } from "./steps.js";

const TENANTS_AT_ONCE = 500;

/** Runs that were due already are still owed. */
function owedAfter(due: number | undefined, now: number): number {
  return Math.min(now, (due ?? Infinity) - 1);
}

/** What a record's timer is to be. It has none without `due`. */
export function planSchedule(
  resource: Resource,
  { schedule }: Recurring,
  values: Values,
  lookup: Lookup,
  stored: StoredTimer | undefined,
  now: number,
): Progress {
  const series = evaluateSeries(resource, schedule, values, lookup);
  if (stored !== undefined && hasBegun(stored)) return stored;
  const { due, doneUntil } = progressOf(stored);
  if (series === undefined) return doneUntil === undefined ? {} : { due: NEVER, doneUntil };
  const last = indexAt(series, owedAfter(due, now));
  const isOwn = doneUntil !== undefined && series.start <= doneUntil;
  if (isOwn || last < 0) return { due: findNext(series, { due, doneUntil }, now), doneUntil };
  return { due: timeAt(series, last + 1), doneUntil: timeAt(series, last) };
}

export interface CronChange {
  readonly verb: "start" | "change" | "end";
  readonly name: string;
}

export function compareCrons(stored: readonly CronRule[], wanted: readonly CronRule[]): CronChange[] {
  const ended = stored.filter(({ name }) => !wanted.some((rule) => rule.name === name));
  return [
    ...ended.map(({ name }): CronChange => ({ verb: "end", name })),
    ...wanted.flatMap(({ name, cron, zone }): CronChange[] => {
      const old = stored.find((rule) => rule.name === name);
      return old?.cron === cron && old.zone === zone ? [] : [{ verb: old ? "change" : "start", name }];
    }),
  ];
}

export async function listCronSteps({ sql }: Pass, crons: readonly CronChange[]): Promise<Step[]> {
  const rows = crons.length === 0 ? 0 : await countRows(sql, TENANT_TABLE);
  return crons.map(({ verb, name }) => ({ text: `${verb} the schedule of ${name} for each tenant`, rows }));
}

async function setCrons(
  pass: Pass,
  { resource, name, schedule }: Cron,
  tenants: readonly string[],
): Promise<void> {
  const { sql } = pass;
  const subject = { resource, record: "", transition: name };
  const dues = new Map(
    (await listTenantsTimers(sql, subject, tenants)).map(({ tenant, due }) => [tenant, due]),
  );
  const timers = tenants.map((tenant) => {
    const due = findNextCron(schedule, owedAfter(dues.get(tenant), pass.nowOf(tenant)));
    return { ...subject, tenant, due, runAt: due, attempts: 0 };
  });
  await insertTimers(sql, timers);
  for (const timer of timers)
    if ((dues.get(timer.tenant) ?? timer.due) !== timer.due) await putTimer(sql, timer);
}

export async function applyCrons(pass: Pass, crons: readonly CronChange[]): Promise<void> {
  const { sql, changes } = pass;
  for (const { name } of crons) {
    const action = listCrons(changes.model).find((one) => one.name === name);
    if (action === undefined) await deleteEveryTimer(sql, { resource: SERVICE.name, transition: name });
    for (let last: string | undefined = ""; action !== undefined && last !== undefined;) {
      const tenants = await listTenants(sql, TENANTS_AT_ONCE, last);
      if (tenants.length > 0) await setCrons(pass, action, tenants);
      last = tenants.at(-1);
    }
  }
}
