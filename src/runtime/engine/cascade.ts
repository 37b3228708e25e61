// What deleting a record does to the records that point to it.
import { TooCostly } from "../../core/model/errors.js";
import { isList } from "../../core/model/json.js";
import { cascadeOf } from "../../core/model/operations.js";
import { idOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { isDependent, listPointers, type Pointer } from "./family.js";
import { blameEffect, checkRoom, completeInput } from "./nested.js";
import { isTooMuch, postpone } from "./postpone.js";
import { findReferrers } from "./referrers.js";
import type { Perform, Step } from "./step.js";
import type { Work } from "./work.js";

/** The step that deletes `target`, or takes `id` out of its field. */
export function toRelease(
  { source, field }: Pointer,
  id: Id,
  target: StoredRecord,
  depth: number,
  deleting: Set<string>,
): Step {
  const { name, onDelete } = field;
  // A resource that has removed the operation still follows its `onDelete`.
  const operation = cascadeOf(source, onDelete === "cascade" ? onDelete : "unset");
  const held = target.values[name];
  const fields: Values =
    onDelete === "cascade" ? {} : { [name]: isList(held) ? held.filter((item) => item !== id) : undefined };
  return { operation, target, fields, extra: completeInput(operation, {}), depth, deleting };
}

/** Runs while the record still exists, so that their own rules and effects can read it. */
export async function releaseReferrers(
  work: Work,
  resource: Resource,
  record: StoredRecord,
  step: Step,
  perform: Perform,
): Promise<void> {
  const { model, records } = work;
  const id = idOf(resource, record.values);
  const pointers = listPointers(model.resources, resource).filter(isDependent);
  if (pointers.length === 0) return;
  if (step.deleting === undefined && (await isTooMuch(work, resource, record)))
    return postpone(work, resource, record);
  const deleting = (step.deleting ?? new Set<string>()).add(`${resource.name} ${id}`);
  for (const pointer of pointers) {
    const { source, field } = pointer;
    for (const referrer of await findReferrers(work, source, field, resource.name, id)) {
      const own = idOf(source, referrer.values);
      const target = deleting.has(`${source.name} ${own}`) ? undefined : await records.get(source, own);
      if (target === undefined) continue;
      checkRoom(work);
      await records.loadRemovals();
      if (records.isBeingRemoved(source, own)) {
        // It has been deleted already, so it is not changed again. But its parent must stay for as long as it does.
        if (field.onDelete === "cascade")
          throw new TooCostly(`would delete a ${source.name} that is still being removed`);
        continue;
      }
      const release = toRelease(pointer, id, target, step.depth || 1, deleting);
      await perform(work, release).catch((error: unknown) => {
        throw blameEffect(error, release.operation);
      });
    }
  }
}
