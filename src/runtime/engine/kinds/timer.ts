import { deleteTimer, isUnchanged, CHORES } from "../../../store/timers.js";
import { applyStep } from "../apply.js";
import { parseId, type Firing, type TimerCall } from "../call.js";
import { isGone } from "../family.js";
import { completeInput } from "../nested.js";
import type { Work } from "../work.js";
import { suspendTimer } from "../schedules.js";
import { runChore } from "./chores.js";

/** The timer is taken in its transition's own commit, so it needs no lease to fire only once. */
export async function runTimer(work: Work, { operation, timer }: TimerCall): Promise<Firing> {
  const resource = work.model.resources.get(timer.resource);
  if (!(await isUnchanged(work.sql, timer))) return undefined;
  if (CHORES.has(timer.resource)) return (await runChore(work, timer)) ? { outcome: "fired" } : undefined;
  const known = operation.transition?.timer === undefined ? undefined : resource;
  const target = known && (await work.records.get(known, parseId(known, timer.record)));
  const { records } = work;
  const gone = known && target && (await records.resolve(() => isGone(records, known, target.values)));
  // After the reads, so that a batch can hold it back.
  await (gone === true && known ? suspendTimer(work, known, timer) : deleteTimer(work.sql, timer));
  if (target === undefined || gone === true) return undefined;
  await applyStep(work, { operation, target, fields: {}, extra: completeInput(operation, {}), depth: 0 });
  return { outcome: "fired" };
}
