import { idOf, type Resource, type State, type StoredRecord } from "../model/resource.js";
import type { Id, Values } from "../model/value.js";
import type { Sql } from "../store/database.js";
import { findRecord } from "../store/records.js";
import { findNextRun, listTimersOf, type StoredTimer } from "../store/timers.js";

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
    transitions.some(({ timer, from }) => timer !== undefined && from.includes(values[field] as State)),
  );
}

function throwIfOverdue(timers: readonly StoredTimer[], by: number): void {
  const [earliest] = timers.filter(({ runAt = Infinity }) => runAt <= by).toSorted((a, b) => a.due - b.due);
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
  const id = String(idOf(resource, values));
  return listTimersOf(sql, tenant, resource.name, id).then((timers) => throwIfOverdue(timers, by));
}

/** Finds a record and makes the same check. Both are asked for at once, which saves PostgreSQL a round trip. */
export function findUnlessOverdue(
  sql: Sql,
  tenant: string,
  resource: Resource,
  id: Id,
  by: number,
): Promise<StoredRecord | undefined> {
  return Promise.all([
    findRecord(sql, resource, tenant, id),
    findNextRun(sql, tenant, resource.name, String(id)),
  ]).then(([record, nextRun]) =>
    record === undefined || nextRun > by
      ? record
      : (checkNoneOverdue(sql, tenant, resource, record, by)?.then(() => record) ?? record),
  );
}

export function hasTimers({ states }: Resource): boolean {
  return states.some(({ transitions }) => transitions.some(({ timer }) => timer !== undefined));
}
