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

export function hasTimers({ states }: Resource): boolean {
  return states.some(({ transitions }) => transitions.some(({ timer }) => timer !== undefined));
}
