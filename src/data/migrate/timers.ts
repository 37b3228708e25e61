// Brings the timers of stored records in line with the model.
import { evaluateValue } from "../../core/expression/evaluate.js";
import { messageOf } from "../../core/model/errors.js";
import { statesOf, type State, type Transition } from "../../core/model/resource.js";
import { TIMESTAMP } from "../../core/model/value.js";
import type { Sql } from "../../store/database.js";
import { deleteTimers, insertTimers, listTimersOfMany } from "../../store/timers.js";
import type { ResourceChange } from "./changes.js";
import { MEND, type Problem } from "./convert.js";
import type { Migrated, View } from "./pass.js";

/** From transition to due time. */
type Dues = ReadonlyMap<string, number>;

/** One timer that is set, moved or, without `due`, removed. */
export interface TimerEdit {
  readonly record: Migrated;
  readonly transition: string;
  readonly due?: number;
  readonly existed: boolean;
  readonly problem?: Problem;
}

async function readDues(
  sql: Sql,
  change: ResourceChange,
  view: View,
  records: Migrated[],
): Promise<Map<string, Dues>> {
  const dues = new Map<string, Map<string, number>>();
  if (change.stored.timers.length === 0) return dues;
  const ids = records.map(({ id }) => String(id));
  for (const { record, transition, due } of await listTimersOfMany(
    sql,
    view.tenant,
    change.stored.resource.name,
    ids,
  ))
    dues.set(record, (dues.get(record) ?? new Map<string, number>()).set(transition, due));
  return dues;
}

/** When a record entered its state: exactly, if a timer has counted from then, and otherwise no earlier than it did. */
function findEntry(
  { stored, fields }: ResourceChange,
  field: string,
  { old }: Migrated,
  dues: Dues,
  now: number,
): number {
  const source = fields.find((change) => change.field.name === field)?.source?.name;
  for (const { name, after, field: counted } of stored.timers) {
    const due = dues.get(name);
    if (counted === source && after !== undefined && due !== undefined) return due - after;
  }
  const { updatedField } = stored.resource;
  return source === undefined || updatedField === undefined ? now : (old[updatedField] as number);
}

function findDue(
  change: ResourceChange,
  transition: Transition,
  record: Migrated,
  dues: Dues,
  view: View,
): number | undefined {
  const { name, field, from, to, timer } = transition;
  if (timer === undefined || !from.includes(record.values[field] as State)) return undefined;
  const { now } = view;
  const had = dues.get(name);
  const rule = change.stored.timers.find((stored) => stored.name === name);
  const waited = rule?.from.includes(String(record.old[rule.field] as State)) === true;
  if (timer.kind === "after") {
    if (!waited || rule.after === undefined)
      return Math.max(now, findEntry(change, field, record, dues, now) + timer.milliseconds);
    // One that a false `require` has dropped stays dropped.
    if (had === undefined || rule.after === timer.milliseconds) return had;
    return Math.max(now, had - rule.after + timer.milliseconds);
  }
  const due = evaluateValue(timer.time, TIMESTAMP, { self: record.values }, view.migrated) as
    | number
    | undefined;
  if (due === undefined || due > now) return due;
  if (had !== undefined) return Math.min(had, now);
  // Its time has passed and it is gone, so it has run or been dropped, and must not run again.
  return waited && (rule.at === timer.time.source || statesOf(to).some((state) => from.includes(state)))
    ? undefined
    : now;
}

export async function planTimers(
  sql: Sql,
  change: ResourceChange,
  view: View,
  records: Migrated[],
): Promise<TimerEdit[]> {
  const stored = await readDues(sql, change, view, records);
  const timed = change.resource.states.flatMap(({ transitions }) => transitions).filter(({ timer }) => timer);
  const edits = await view.records.resolveEach(records, (record) => {
    const dues = stored.get(String(record.id)) ?? new Map<string, number>();
    const removed = [...dues.keys()].filter((name) => !timed.some((transition) => transition.name === name));
    const found: TimerEdit[] = removed.map((transition) => ({ record, transition, existed: true }));
    for (const transition of timed) {
      const edit = { record, transition: transition.name, existed: dues.has(transition.name) };
      try {
        const due = findDue(change, transition, record, dues, view);
        if (due !== dues.get(transition.name)) found.push({ ...edit, due });
      } catch (error) {
        const place = `${change.resource.name}.${transition.name}`;
        const what = `would fail the timer's "at" (${messageOf(error)})`;
        found.push({
          ...edit,
          problem: { kind: "breach", place, what, remedy: `${MEND}, or correct "at".` },
        });
      }
    }
    return found;
  });
  return edits.flat();
}

/** They are written under the resource's stored name, as the tables are renamed last. */
export async function writeTimers(
  sql: Sql,
  change: ResourceChange,
  { tenant }: View,
  edits: TimerEdit[],
): Promise<void> {
  const resource = change.stored.resource.name;
  for (const transition of new Set(edits.map((edit) => edit.transition))) {
    const ids = edits
      .filter((edit) => edit.existed && edit.transition === transition)
      .map(({ record }) => String(record.id));
    if (ids.length > 0) await deleteTimers(sql, { tenant, resource, transition }, ids);
  }
  const timers = edits.flatMap(({ record, transition, due }) =>
    due === undefined ? [] : { tenant, resource, record: String(record.id), transition, due },
  );
  await insertTimers(sql, timers);
}
