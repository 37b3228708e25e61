// Where a schedule stands after a change of the spec, which makes no run of the past fall due.
import type { Lookup } from "../../core/expression/lookup.js";
import { evaluateSeries } from "../../core/expression/series.js";
import { isSame } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import { listRecurring, type Recurring } from "../../core/model/schedule.js";
import type { Values } from "../../core/model/value.js";
import { findNext, indexAt, timeAt, type Progress } from "../../core/values/series.js";
import type { Sql } from "../../store/database.js";
import {
  hasBegun,
  listBegunTimers,
  NEVER,
  operationOf,
  progressOf,
  type StoredTimer,
  type TimerKind,
} from "../../store/timers.js";
import { isRenamed, type ResourceChange } from "./changes.js";
import { Findings, type Finding } from "./findings.js";
import { listTimers } from "./schema.js";

/** The former name of each action that takes over from one which the spec has lost, and which had the same times. */
export function matchRenamed<Rule extends { readonly name: string }>(
  stored: readonly Rule[],
  wanted: readonly Rule[],
  timesOf: (rule: Rule) => readonly string[] | undefined,
): Map<string, string> {
  const listOnly = (rules: readonly Rule[], others: readonly Rule[]): Rule[] =>
    rules.filter((rule) => timesOf(rule) !== undefined && !others.some(({ name }) => name === rule.name));
  const lost = new Set(listOnly(stored, wanted));
  const renamed = new Map<string, string>();
  for (const rule of listOnly(wanted, stored)) {
    const former = [...lost].find((one) => isSame(timesOf(one), timesOf(rule)));
    if (former !== undefined && lost.delete(former)) renamed.set(rule.name, former.name);
  }
  return renamed;
}

export function findFormerNames({ stored, resource }: ResourceChange): Map<string, string> {
  return matchRenamed(stored.timers, listTimers(resource), ({ schedule }) => schedule);
}

/** The stored timers of the schedules whose operation gets another name. */
export function listRenamed(change: ResourceChange): TimerKind[] {
  const former = findFormerNames(change);
  return listRecurring(change.resource)
    .filter(({ name }) => former.has(name) || isRenamed(change))
    .map(({ name }) => ({ resource: change.stored.resource.name, transition: former.get(name) ?? name }));
}

/** What code has committed, and its key for other services, go by the operation's name. */
export async function surveyBegun(sql: Sql, renamed: readonly TimerKind[]): Promise<Finding[]> {
  const findings = new Findings();
  const what = "would start afresh under the new name, and repeat what its code has done so far";
  const remedy = "Let it finish under the previous spec.";
  for (const kind of renamed)
    for (const timer of await listBegunTimers(sql, kind))
      findings.note(
        [{ kind: "loss", place: operationOf(timer), what, remedy }],
        timer.record || timer.tenant,
        "run",
      );
  return findings.list();
}

/** Runs that were due already are still owed. */
export function owedAfter(due: number | undefined, now: number): number {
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
