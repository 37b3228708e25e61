// Keeps each record's stored timers in step with its states.
import { evaluateValue } from "../../core/expression/evaluate.js";
import { once } from "../../core/model/once.js";
import { idOf, type Resource, type State, type Timer, type Transition } from "../../core/model/resource.js";
import { TIMESTAMP, type Values } from "../../core/model/value.js";
import { isTrashed, isTrashedAlone, PURGE_AT } from "../../core/model/trash.js";
import { choreOf, deleteTimer, listTimersOf, PURGE, putTimer } from "../../store/timers.js";
import { endSchedules, resumeTimer } from "./schedules.js";
import type { Change, Work } from "./work.js";

async function findDue(work: Work, timer: Timer, values: Values): Promise<number | undefined> {
  if (timer.kind === "after") return work.now + timer.milliseconds;
  return await work.records.resolve(
    () => evaluateValue(timer.time, TIMESTAMP, { self: values }, work.records) as number | undefined,
  );
}

function storeTimer(
  { sql, tenant, now, records }: Work,
  resource: string,
  record: string,
  transition: string,
  due: number | undefined,
): Promise<void> {
  if (due === undefined || due > now) records.overdue?.release({ tenant, resource, record, transition });
  return due === undefined
    ? deleteTimer(sql, { tenant, resource, record, transition })
    : putTimer(sql, { tenant, resource, record, transition, due, runAt: due, attempts: 0 });
}

const listTransitions = once(({ states }: Resource) => states.flatMap(({ transitions }) => transitions));

function waitsFor({ field, from }: Transition, values: Values | undefined): values is Values {
  return values !== undefined && from.includes(values[field] as State);
}

function enters({ operation, before }: Change, { field }: Transition): boolean {
  return before === undefined || operation.transition?.field === field;
}

function mayMove(change: Change, transition: Transition): boolean {
  const { timer } = transition;
  if (timer === undefined) return false;
  if (!waitsFor(transition, change.after)) return waitsFor(transition, change.before);
  return timer.kind !== "after" || enters(change, transition);
}

/** In the trash, a record's timers stay as they are. Those that come due meanwhile wait, and fire on its return. */
async function followTrash(work: Work, { resource, before, after }: Change): Promise<void> {
  const { sql, tenant, now } = work;
  const id = idOf(resource, after ?? before ?? {});
  const [purge, due] = [choreOf(PURGE, tenant, resource.name, id), after?.[PURGE_AT] as number];
  if (isTrashedAlone(resource, after) !== isTrashedAlone(resource, before))
    await (isTrashedAlone(resource, after)
      ? putTimer(sql, { ...purge, due, runAt: due, attempts: 0 })
      : deleteTimer(sql, purge));
  if (after === undefined || isTrashed(resource, after)) return;
  for (const timer of await listTimersOf(sql, tenant, resource.name, String(id)))
    if (timer.due <= now) await resumeTimer(work, resource, after, timer);
}

export async function scheduleTimers(work: Work, change: Change): Promise<void> {
  const { resource, operation, before, after } = change;
  if (isTrashed(resource, before) || isTrashed(resource, after)) {
    await followTrash(work, change);
    if (after !== undefined) return;
  }
  if (after === undefined) await endSchedules(work, change);
  for (const transition of listTransitions(resource)) {
    if (!mayMove(change, transition)) continue;
    const { name } = transition;
    const timer = transition.timer as Timer;
    const waits = waitsFor(transition, after);
    let due = waits ? await findDue(work, timer, after) : undefined;
    const stays = waits && !enters(change, transition) && waitsFor(transition, before);
    if (stays && due === (await findDue(work, timer, before))) continue;
    // A transition back into its own state would otherwise fire for ever at a time that has passed.
    if (due !== undefined && due <= work.now) due = operation.name === name ? undefined : work.now;
    await storeTimer(work, resource.name, String(idOf(resource, after ?? before ?? {})), name, due);
  }
}

/** Brings an `at` timer up to date after a change to another record that it reads. */
export async function moveTimer(
  work: Work,
  resource: Resource,
  { name, field, from, timer }: Transition,
  values: Values,
): Promise<void> {
  if (timer === undefined || !from.includes(values[field] as State)) return;
  const id = idOf(resource, values);
  const time = await findDue(work, timer, values);
  const stored = (await listTimersOf(work.sql, work.tenant, resource.name, String(id))).find(
    ({ transition }) => transition === name,
  );
  if (time === stored?.due) return;
  const ran = work.changes.some(
    ({ operation, after }) => operation.transition?.timer === timer && after?.[resource.id.field] === id,
  );
  const due = time === undefined || time > work.now ? time : ran ? undefined : work.now;
  await storeTimer(work, resource.name, String(id), name, due);
}
