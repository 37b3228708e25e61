import type { Engine } from "../../runtime/engine/engine.js";
import { fireTimer } from "../../runtime/engine/fire.js";
import { Refusal } from "../../core/model/errors.js";
import { listTimers } from "../../store/overview.js";
import {
  CHORES,
  ERASE,
  listTimersOf,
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
  return (await listTimers(engine.database.reader, tenant, stuck, limit)).map(showTimer);
}

export async function listRecordTimers(
  engine: Engine,
  tenant: string,
  resource: string,
  record: string,
): Promise<TimerView[]> {
  const { reader } = engine.database;
  const timers = await listTimersOf(reader, tenant, resource, record);
  for (const chore of CHORES.keys())
    timers.push(
      ...(await listTimersOf(reader, tenant, chore, record)).filter(
        ({ transition }) => transition === resource,
      ),
    );
  return timers.filter(({ due }) => due !== NEVER).map(showTimer);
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
