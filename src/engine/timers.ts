// Keeps each record's stored timers in step with its states.
import { evaluateValue } from "../expression/evaluate.js";
import { idOf, type Resource, type StoredRecord, type Timer } from "../model/resource.js";
import { TIMESTAMP, type Values } from "../model/value.js";
import type { Sql } from "../store/database.js";
import { deleteTimer, listTimersOf, putTimer, type StoredTimer } from "../store/timers.js";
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
      const waited = before !== undefined && from.includes(before[field] as string);
      const waits = after !== undefined && from.includes(after[field] as string);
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
        : putTimer(work.sql, { ...key, due, runAt: due, attempts: 0 }));
    }
  }
}

/** Stops a transaction that met a record whose timer should have fired already. */
export class OverdueTimer extends Error {
  readonly timer: StoredTimer;

  constructor(timer: StoredTimer) {
    super("A timer is overdue.");
    this.timer = timer;
  }
}

function mayHaveTimers(resource: Resource, values: Values): boolean {
  return resource.states.some(({ field, transitions }) =>
    transitions.some(({ timer, from }) => timer !== undefined && from.includes(values[field] as string)),
  );
}

async function throwIfOverdue(timers: Promise<StoredTimer[]>, by: number): Promise<void> {
  const [earliest] = (await timers)
    .filter(({ runAt = Infinity }) => runAt <= by)
    .toSorted((a, b) => a.due - b.due);
  if (earliest !== undefined) throw new OverdueTimer(earliest);
}

/** Throws `OverdueTimer` if one of the record's timers was to run by the time `by`. */
export function checkNoneOverdue(
  sql: Sql,
  tenant: string,
  resource: Resource,
  { values }: StoredRecord,
  by: number,
): Promise<void> | undefined {
  if (!mayHaveTimers(resource, values)) return undefined;
  return throwIfOverdue(listTimersOf(sql, tenant, resource.name, String(idOf(resource, values))), by);
}
