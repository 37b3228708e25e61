import { once } from "../model/once.js";
import { idOf, type Resource, type State, type StoredRecord } from "../model/resource.js";
import type { Values } from "../model/value.js";
import type { Sql } from "../store/database.js";
import { listTimersOf, type StoredTimer } from "../store/timers.js";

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

export const hasTimers = once(({ states }: Resource) =>
  states.some(({ transitions }) => transitions.some(({ timer }) => timer !== undefined)),
);
