// What deleting a record does to the records that point to it.
import { TooCostly } from "../../core/model/errors.js";
import { isList } from "../../core/model/json.js";
import { bareOperation, cascadeOf, standardOperation } from "../../core/model/operations.js";
import { idOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { isTrashed, untrashed } from "../../core/model/trash.js";
import { listDependents, type Pointer } from "../../core/model/family.js";
import { blameEffect, checkRoom, toStep } from "./nested.js";
import { isTooMuch, postpone } from "./postpone.js";
import { findReferrers } from "./referrers.js";
import type { Perform, Step } from "./step.js";
import type { Work } from "./work.js";

/** The step that deletes `target`, or takes `id` out of its field. */
export function toRelease(
  { source, field }: Pointer,
  id: Id,
  target: StoredRecord,
  cause: Pick<Step, "depth" | "deleting" | "trashing">,
): Step {
  const { name, onDelete } = field;
  // A resource that has removed the operation still follows its `onDelete`. One in the trash has been deleted already.
  const operation = isTrashed(source, target.values)
    ? onDelete === "cascade"
      ? standardOperation(source, "purge")
      : bareOperation(source.name, "update")
    : cascadeOf(source, onDelete === "cascade" ? onDelete : "unset");
  const held = target.values[name];
  const fields: Values =
    onDelete === "cascade" ? {} : { [name]: isList(held) ? held.filter((item) => item !== id) : undefined };
  return { ...toStep(operation, target, cause.depth), ...cause, fields };
}

/** Runs while the record still exists, so that their own rules and effects can read it. */
export async function releaseReferrers(
  work: Work,
  resource: Resource,
  record: StoredRecord,
  step: Step,
  trashing: boolean,
  perform: Perform,
): Promise<void> {
  const { model, records } = work;
  const id = idOf(resource, record.values);
  const pointers = listDependents(model.resources, resource, trashing);
  if (pointers.length === 0) return;
  if (step.deleting === undefined && (await isTooMuch(work, resource, record, trashing)))
    return postpone(work, resource, record, trashing);
  const deleting = (step.deleting ?? new Set<string>()).add(`${resource.name} ${id}`);
  for (const pointer of pointers) {
    const { source, field } = pointer;
    const among = !trashing || untrashed(source);
    for (const referrer of await findReferrers(work, pointer, resource.name, id, among)) {
      const own = idOf(source, referrer.values);
      const target = deleting.has(`${source.name} ${own}`) ? undefined : await records.get(source, own);
      if (target === undefined || (trashing && isTrashed(source, target.values))) continue;
      checkRoom(work);
      await records.loadRemovals();
      if (records.isBeingRemoved(source, own)) {
        // It has been deleted already, so it is not changed again. But its parent must stay for as long as it does.
        if (field.onDelete === "cascade" && !trashing)
          throw new TooCostly(`would delete a ${source.name} that is still being removed`);
        continue;
      }
      const release = toRelease(pointer, id, target, { depth: step.depth || 1, deleting, trashing });
      await perform(work, release).catch((error: unknown) => {
        throw blameEffect(error, release.operation);
      });
    }
  }
}
