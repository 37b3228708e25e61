// Keeps each record's stored timers in step with its states.
import { evaluateValue } from "../expression/evaluate.js";
import { merge } from "../model/merge.js";
import { idOf, type Resource, type State, type Timer, type Transition } from "../model/resource.js";
import { TIMESTAMP, type Values } from "../model/value.js";
import { deleteTimer, listTimersOf, putTimer } from "../store/timers.js";
import type { Change, Work } from "./work.js";

function findDue(work: Work, timer: Timer, values: Values): Promise<number | undefined> | number {
  if (timer.kind === "after") return work.now + timer.milliseconds;
  return work.records.resolve(
    () => evaluateValue(timer.time, TIMESTAMP, { self: values }, work.records) as number | undefined,
  );
}

export async function scheduleTimers(
  work: Work,
  { resource, operation, before, after }: Change,
): Promise<void> {
  for (const { field, transitions } of resource.states) {
    const entered = before === undefined || operation.transition?.field === field;
    for (const { name, from, timer } of transitions) {
      const waited = before !== undefined && from.includes(before[field] as State);
      const waits = after !== undefined && from.includes(after[field] as State);
      if (timer === undefined || !(waited || waits)) continue;
      if (waits && !entered && timer.kind === "after") continue;
      let due = waits ? await findDue(work, timer, after) : undefined;
      if (waited && waits && !entered && due === (await findDue(work, timer, before))) continue;
      // A transition back into its own state would otherwise fire for ever at a time that has passed.
      if (due !== undefined && due <= work.now) due = operation.name === name ? undefined : work.now;
      const record = String(idOf(resource, after ?? before ?? {}));
      const key = { tenant: work.tenant, resource: resource.name, record, transition: name };
      await (due === undefined
        ? deleteTimer(work.sql, key)
        : putTimer(work.sql, merge(key, { due, runAt: due, attempts: 0 })));
    }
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
  const key = { tenant: work.tenant, resource: resource.name, record: String(id), transition: name };
  const time = await findDue(work, timer, values);
  const stored = (await listTimersOf(work.sql, key.tenant, key.resource, key.record)).find(
    ({ transition }) => transition === name,
  );
  if (time === stored?.due) return;
  const ran = work.changes.some(
    ({ operation, after }) => operation.transition?.timer === timer && after?.[resource.id.field] === id,
  );
  const due = time === undefined || time > work.now ? time : ran ? undefined : work.now;
  await (due === undefined
    ? deleteTimer(work.sql, key)
    : putTimer(work.sql, merge(key, { due, runAt: due, attempts: 0 })));
}
