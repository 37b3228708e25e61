// Brings the timers of stored records in line with the model.
import { evaluateValue } from "../../core/expression/evaluate.js";
import { statesOf, type State, type Transition } from "../../core/model/resource.js";
import { listRecurring } from "../../core/model/schedule.js";
import { TIMESTAMP } from "../../core/model/value.js";
import { explainFailure } from "../../runtime/engine/objections.js";
import type { Progress } from "../../core/values/series.js";
import type { Sql } from "../../store/database.js";
import { deleteTimers, insertTimers, listTimersOfMany, type StoredTimer } from "../../store/timers.js";
import type { ResourceChange } from "./changes.js";
import { MEND, type Problem } from "./convert.js";
import type { Migrated, Pass, View } from "./pass.js";
import { findFormerNames, planSchedule } from "./schedules.js";

/** One record's timers, by what they run. */
type Dues = ReadonlyMap<string, StoredTimer>;

/** One timer that is set, moved or, without `due`, removed. */
export interface TimerEdit extends Progress {
  readonly record: Migrated;
  readonly transition: string;
  readonly existed: boolean;
  readonly problem?: Problem;
}

async function readDues(
  sql: Sql,
  change: ResourceChange,
  view: View,
  records: Migrated[],
): Promise<Map<string, Dues>> {
  const dues = new Map<string, Map<string, StoredTimer>>();
  if (change.stored.timers.length === 0) return dues;
  const ids = records.map(({ id }) => String(id));
  for (const timer of await listTimersOfMany(sql, view.tenant, change.stored.resource.name, ids))
    dues.set(
      timer.record,
      (dues.get(timer.record) ?? new Map<string, StoredTimer>()).set(timer.transition, timer),
    );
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
    const due = dues.get(name)?.due;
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
  const had = dues.get(name)?.due;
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
  pass: Pass,
  change: ResourceChange,
  view: View,
  records: Migrated[],
): Promise<TimerEdit[]> {
  const { resource } = change;
  const stored = await readDues(pass.sql, change, view, records);
  const now = pass.nowOf(view.tenant);
  const former = findFormerNames(change);
  const planners = [
    ...resource.states
      .flatMap(({ transitions }) => transitions)
      .filter(({ timer }) => timer)
      .map((transition) => ({
        name: transition.name,
        key: "at",
        plan: (record: Migrated, dues: Dues): Progress => ({
          due: findDue(change, transition, record, dues, view),
        }),
      })),
    ...listRecurring(resource).map((action) => ({
      name: action.name,
      key: "schedule",
      plan: ({ values }: Migrated, dues: Dues): Progress =>
        planSchedule(
          resource,
          action,
          values,
          view.migrated,
          dues.get(former.get(action.name) ?? action.name),
          now,
        ),
    })),
  ];
  const edits = await view.records.resolveEach(records, (record) => {
    const dues = stored.get(String(record.id)) ?? new Map<string, StoredTimer>();
    const removed = [...dues.keys()].filter((name) => !planners.some((planner) => planner.name === name));
    const found: TimerEdit[] = removed.map((transition) => ({ record, transition, existed: true }));
    for (const { name, key, plan } of planners) {
      const edit = { record, transition: name, existed: dues.has(name) };
      try {
        const { due, doneUntil } = plan(record, dues);
        if (due !== dues.get(name)?.due) found.push({ ...edit, due, doneUntil });
      } catch (error) {
        const place = `${resource.name}.${name}`;
        const what = `would fail the timer's "${key}" (${explainFailure(error, resource.name)})`;
        found.push({
          ...edit,
          problem: { kind: "breach", place, what, remedy: `${MEND}, or correct "${key}".` },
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
  const timers = edits.flatMap(({ record, transition, due, doneUntil }) =>
    due === undefined ? [] : { tenant, resource, record: String(record.id), transition, due, doneUntil },
  );
  await insertTimers(sql, timers);
}
