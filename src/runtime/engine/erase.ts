// Erases the records that cascade from an erased one.
import { isErasedAlong } from "../../core/model/family.js";
import { standardOperation } from "../../core/model/operations.js";
import { isPersonal, reachesPersonal } from "../../core/model/personal.js";
import { idOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import { ERASE } from "../../store/timers.js";
import { descend } from "./descend.js";
import { blameEffect, toStep } from "./nested.js";
import type { Perform } from "./step.js";
import type { Work } from "./work.js";

/** It passes through a record that has nothing personal, to those below. */
export async function eraseRecord(
  work: Work,
  resource: Resource,
  record: StoredRecord,
  depth: number,
  perform: Perform,
): Promise<void> {
  const id = idOf(resource, record.values);
  if (!isPersonal(resource)) return await eraseBelow(work, resource, id, depth, perform);
  const step = toStep(standardOperation(resource, "erase"), record, depth);
  await perform(work, step).catch((error: unknown) => Promise.reject(blameEffect(error, step.operation)));
}

export async function eraseBelow(
  work: Work,
  resource: Resource,
  id: Id,
  depth: number,
  perform: Perform,
): Promise<void> {
  const { descended, model } = work;
  descended.add(`${resource.name} ${id}`);
  await descend(work, resource, id, {
    chore: ERASE,
    among: (pointer) => isErasedAlong(pointer.field) && reachesPersonal(model.resources, pointer),
    async visit(source, record) {
      if (!descended.has(`${source.name} ${idOf(source, record.values)}`))
        await eraseRecord(work, source, record, depth || 1, perform);
    },
  });
}
