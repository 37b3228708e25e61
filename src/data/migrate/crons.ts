// Brings each tenant's cron timers in line with the model.
import { SERVICE } from "../../core/model/resource.js";
import { listCrons, type Cron } from "../../core/model/schedule.js";
import { findNextCron } from "../../core/values/cron.js";
import { countRows } from "../../store/bulk.js";
import { TENANT_TABLE } from "../../store/catalogue.js";
import { listTenants } from "../../store/tenants.js";
import { deleteEveryTimer, insertTimers, listTenantsTimers, putTimer } from "../../store/timers.js";
import type { Pass } from "./pass.js";
import { owedAfter } from "./schedules.js";
import type { CronRule } from "./schema.js";
import type { Step } from "./steps.js";

const TENANTS_AT_ONCE = 500;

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
