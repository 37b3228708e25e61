import type { Engine } from "../../runtime/engine/engine.js";
import { fireTimer } from "../../runtime/engine/fire.js";
import { Refusal } from "../../core/model/errors.js";
import { listTimersOf, operationOf, subjectOf, type StoredTimer, type TimerKey } from "../../store/timers.js";
import type { TimerView } from "./types.js";
import { showTime } from "./values.js";

export function showTimer(timer: StoredTimer): TimerView {
  const { record, due, runAt, attempts, error } = timer;
  return {
    ...subjectOf(timer),
    operation: operationOf(timer),
    record,
    due: showTime(due),
    parked: runAt === undefined,
    attempts,
    error,
  };
}

/** Fires a parked timer once more. If it fails again, it stays parked, and this says why. */
export async function retryTimer(engine: Engine, key: TimerKey): Promise<void> {
  const find = async (): Promise<StoredTimer | undefined> =>
    (await listTimersOf(engine.database.reader, key.tenant, key.resource, key.record)).find(
      ({ transition, runAt }) => transition === key.transition && runAt === undefined,
    );
  const timer = await find();
  if (timer === undefined) throw new Refusal("not_found", "There is no such parked timer.");
  await fireTimer(engine, timer);
  const left = await find();
  if (left !== undefined) throw new Refusal("invalid_state", `It failed again: ${left.error ?? ""}`);
}
