import type { Engine } from "../../runtime/engine/engine.js";
import { fireTimer } from "../../runtime/engine/fire.js";
import { Refusal } from "../../core/model/errors.js";
import { COUNT, placeholders } from "../../store/database.js";
import { listTimers } from "../../store/overview.js";
import {
  CHORES,
  ERASE,
  listTimersOf,
  listTimersWhere,
  NEVER,
  operationOf,
  PURGE,
  REMOVAL,
  RESTORE,
  SCRUB,
  subjectOf,
  type StoredTimer,
  type TimerKey,
} from "../../store/timers.js";
import type { TimerView } from "./types.js";
import { showTime } from "./values.js";

const WORDS: ReadonlyMap<string, string> = new Map([
  [REMOVAL, "Finish deleting"],
  [PURGE, "Purge from the trash"],
  [RESTORE, "Restore with its parent"],
  [ERASE, "Erase with its parent"],
  [SCRUB, "Erase copies of personal values"],
]);

const CHORES_OF_TENANT = `nf_tenant = ? AND resource IN (${placeholders(CHORES.size)})`;

function showTimer(timer: StoredTimer): TimerView {
  const { resource, record, due, runAt, attempts, error } = timer;
  const words = WORDS.get(resource);
  return {
    ...subjectOf(timer),
    operation: operationOf(timer),
    chore: words === undefined ? undefined : { name: resource, words },
    record,
    due: showTime(due),
    parked: runAt === undefined,
    attempts,
    error,
  };
}

/** A chore is never parked, so one that has failed counts as well. */
function isStuck({ resource, runAt, attempts }: StoredTimer): boolean {
  return runAt === undefined || (CHORES.has(resource) && attempts > 0);
}

/** Those that wait, or those that are stuck; earliest first. */
export async function listTenantTimers(
  engine: Engine,
  tenant: string,
  stuck: boolean,
  limit: number,
): Promise<TimerView[]> {
  const { reader } = engine.database;
  const timers = await listTimers(reader, tenant, stuck, limit);
  if (!stuck) return timers.map(showTimer);
  const clauses = `${CHORES_OF_TENANT} AND attempts > 0 ORDER BY due LIMIT ${COUNT}`;
  const failing = await listTimersWhere(reader, clauses, [tenant, ...CHORES.keys(), limit]);
  return [...timers, ...failing].toSorted((a, b) => a.due - b.due).map(showTimer);
}

export async function listRecordTimers(
  engine: Engine,
  tenant: string,
  resource: string,
  record: string,
): Promise<TimerView[]> {
  const { reader } = engine.database;
  const own = await listTimersOf(reader, tenant, resource, record);
  const clauses = `${CHORES_OF_TENANT} AND record = ? AND transition = ?`;
  const chores = await listTimersWhere(reader, clauses, [tenant, ...CHORES.keys(), record, resource]);
  return [...own, ...chores].filter(({ due }) => due !== NEVER).map(showTimer);
}

/** Fires a stuck timer once more. If it fails again, it stays stuck, and this says why. */
export async function retryTimer(engine: Engine, key: TimerKey): Promise<void> {
  const find = async (): Promise<StoredTimer | undefined> =>
    (await listTimersOf(engine.database.reader, key.tenant, key.resource, key.record)).find(
      (timer) => timer.transition === key.transition && isStuck(timer),
    );
  const timer = await find();
  if (timer === undefined) throw new Refusal("not_found", "There is no such parked timer.");
  await fireTimer(engine, timer);
  const left = await find();
  if (left !== undefined) throw new Refusal("invalid_state", `It failed again: ${left.error ?? ""}`);
}
