// The timers by which the runtime finishes its own work on a record.
import { mustGet } from "../../../core/model/model.js";
import { standardOperation } from "../../../core/model/operations.js";
import { isTrashedAlone } from "../../../core/model/trash.js";
import {
  deleteTimer,
  ERASE,
  PURGE,
  REMOVAL,
  RESTORE,
  SCRUB,
  type StoredTimer,
} from "../../../store/timers.js";
import { applyStep } from "../apply.js";
import { parseId } from "../call.js";
import { eraseRecord } from "../erase.js";
import { toStep } from "../nested.js";
import { isRestorable } from "../restore.js";
import { scrubSome } from "../scrub.js";
import type { Work } from "../work.js";
import { findBatchSize, removeSome } from "./removal.js";

/** Tells whether the chore has ended. */
export async function runChore(work: Work, timer: StoredTimer): Promise<boolean> {
  if (timer.resource === REMOVAL) return await removeSome(work, timer);
  const resource = mustGet(work.model.resources, timer.transition);
  const id = parseId(resource, timer.record);
  if (timer.resource === SCRUB) return await scrubSome(work, resource, id, timer);
  const target = await work.records.get(resource, id);
  await deleteTimer(work.sql, timer);
  if (target === undefined) return true;
  if (timer.resource === PURGE) {
    if (isTrashedAlone(resource, target.values))
      await applyStep(work, toStep(standardOperation(resource, "purge"), target, 1));
    return true;
  }
  work.tries.batch ??= await findBatchSize(work);
  if (timer.resource === RESTORE && (await isRestorable(work, resource, id)))
    await applyStep(work, toStep(standardOperation(resource, "restore"), target, 1));
  if (timer.resource === ERASE) await eraseRecord(work, resource, target, 1, applyStep);
  return true;
}
