// Brings each tenant's cron timers in line with the model.
import { SERVICE } from "../../core/model/resource.js";
import { listCrons, type Cron } from "../../core/model/schedule.js";
import { findNextCron } from "../../core/values/cron.js";
import { countRows } from "../../store/bulk.js";
import { TENANT_TABLE } from "../../store/catalogue.js";
import { listTenants } from "../../store/tenants.js";
import {
  deleteEveryTimer,
  hasBegun,
  insertTimers,
  listTenantsTimers,
  putTimer,
  type TimerKind,
} from "../../store/timers.js";
import type { Pass } from "./pass.js";
import { matchRenamed, owedAfter } from "./schedules.js";
import type { CronRule } from "./schema.js";
import type { Step } from "./steps.js";

const TENANTS_AT_ONCE = 500;

export interface CronChange {
  readonly verb: "start" | "change" | "end";
  readonly name: string;
  /** The action whose runs it takes over. */
  readonly was?: string;
}

function timerOf(name: string): TimerKind {
  return { resource: SERVICE.name, transition: name };
}

export function listRenamedCrons(crons: readonly CronChange[]): TimerKind[] {
  return crons.flatMap(({ was }) => (was === undefined ? [] : timerOf(was)));
}

export function compareCrons(stored: readonly CronRule[], wanted: readonly CronRule[]): CronChange[] {
  const ended = stored.filter(({ name }) => !wanted.some((rule) => rule.name === name));
  const former = matchRenamed(stored, wanted, ({ cron, zone }) => [cron, zone]);
  return [
    ...wanted.flatMap(({ name, cron, zone }): CronChange[] => {
      const old = stored.find((rule) => rule.name === name);
      return old?.cron === cron && old.zone === zone
        ? []
        : [{ verb: old ? "change" : "start", name, was: former.get(name) }];
    }),
    ...ended.map(({ name }): CronChange => ({ verb: "end", name })),
  ];
}

export async function listCronSteps({ sql }: Pass, crons: readonly CronChange[]): Promise<Step[]> {
  const rows = crons.length === 0 ? 0 : await countRows(sql, TENANT_TABLE);
  return crons.map(({ verb, name }) => ({ text: `${verb} the schedule of ${name} for each tenant`, rows }));
}

async function setCrons(
  pass: Pass,
  { name, schedule }: Cron,
  was: string,
  tenants: readonly string[],
): Promise<void> {
  const { sql } = pass;
  const found = await listTenantsTimers(sql, { ...timerOf(was), record: "" }, tenants);
  const stored = new Map(found.map((timer) => [timer.tenant, timer]));
  const timers = tenants.map((tenant) => {
    const old = stored.get(tenant);
    // At another time, it would be another run.
    const due =
      old && hasBegun(old) ? old.due : findNextCron(schedule, owedAfter(old?.due, pass.nowOf(tenant)));
    return { ...timerOf(name), record: "", tenant, due, runAt: due, attempts: 0 };
  });
  await insertTimers(sql, timers);
  for (const timer of timers)
    if ((stored.get(timer.tenant) ?? timer).due !== timer.due) await putTimer(sql, timer);
}

export async function applyCrons(pass: Pass, crons: readonly CronChange[]): Promise<void> {
  const { sql, changes } = pass;
  for (const { name, was = name } of crons) {
    const action = listCrons(changes.model).find((one) => one.name === name);
    if (action === undefined) await deleteEveryTimer(sql, timerOf(name));
    for (let last: string | undefined = ""; action !== undefined && last !== undefined;) {
      const tenants = await listTenants(sql, TENANTS_AT_ONCE, last);
      if (tenants.length > 0) await setCrons(pass, action, was, tenants);
      last = tenants.at(-1);
    }
  }
}
