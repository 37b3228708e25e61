// Takes records out of the trash, with all that went there with them.
import { Refusal } from "../../core/model/errors.js";
import { isDeletedAlong, listParents } from "../../core/model/family.js";
import { mustGet } from "../../core/model/model.js";
import { standardOperation } from "../../core/model/operations.js";
import { allOf, not, type Condition } from "../../core/model/query.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import {
  isTrashed,
  isTrashedAlone,
  pointingToTrash,
  PURGE_AT,
  trashed,
  TRASHED_AT,
  trashedAlone,
} from "../../core/model/trash.js";
import type { Id, Values } from "../../core/model/value.js";
import { listIds } from "../../store/find.js";
import { RESTORE } from "../../store/timers.js";
import { descend } from "./descend.js";
import { isGone, isRemoved } from "./family.js";
import { blameEffect, toStep } from "./nested.js";
import { listRefs } from "./refs.js";
import type { Perform } from "./step.js";
import type { Work } from "./work.js";

export function withoutMarks({ trash }: Resource, values: Values): Values {
  return { ...values, [TRASHED_AT]: undefined, ...(trash !== undefined && { [PURGE_AT]: undefined }) };
}

/** The records that went with a parent, and whose parents are all back. */
function toRestorable({ model: { resources } }: Work, resource: Resource): Condition {
  const parents = listParents(resource).map(({ name, to }) =>
    not(pointingToTrash(name, mustGet(resources, to))),
  );
  return allOf([trashed(resource), not(trashedAlone(resource)), ...parents]);
}

export async function isRestorable(work: Work, resource: Resource, id: Id): Promise<boolean> {
  const where = allOf([{ op: "eq", field: resource.id.field, value: id }, toRestorable(work, resource)]);
  return (await listIds(work, resource, where, 1)).length > 0;
}

/** Whether nothing keeps it in the trash any more: neither it nor a record above it was deleted by itself. */
function isReturning(records: Work["records"], resource: Resource, values: Values): boolean {
  const line = new Map([[values, resource]]);
  for (const [record, own] of line) {
    if (isTrashedAlone(own, record) || isRemoved(records, own, record)) return false;
    for (const { name, to } of isTrashed(own, record) ? listParents(own) : []) {
      const parent = record[name] === undefined ? undefined : records.find(to, record[name] as Id);
      if (parent !== undefined) line.set(parent, mustGet(records.resources, to));
    }
  }
  return true;
}

/** Refuses a record that would point to a deleted one. Run it in `resolve`. */
function checkTargets(
  { model: { resources }, records }: Work,
  resource: Resource,
  values: Values,
  depth: number,
): void {
  const refs = [...resource.fields.values()]
    .filter(({ onDelete }) => onDelete !== "unset")
    .flatMap(({ name, type, onDelete }) =>
      listRefs(type, values[name], [name]).map((ref) => ({ ...ref, onDelete })),
    );
  records.each(refs, ({ to, id, path, onDelete }) => {
    const [target, found] = [mustGet(resources, to), records.find(to, id)];
    if (found === undefined || !isGone(records, target, found)) return;
    // It may be of the same family, and have its turn later.
    if ((depth > 0 || onDelete !== "cascade") && isReturning(records, target, found)) return;
    const message = `The ${String(path[0])} of ${depth > 0 ? "a" : "this"} ${resource.name} is deleted too. Restore that first.`;
    throw new Refusal("invalid_state", message, { resource: resource.name });
  });
}

/** For a record that has just come back. */
export async function restoreBelow(
  work: Work,
  resource: Resource,
  values: Values,
  depth: number,
  perform: Perform,
): Promise<void> {
  await descend(work, resource, idOf(resource, values), {
    chore: RESTORE,
    among: ({ source, field }) => isDeletedAlong(field) && toRestorable(work, source),
    async visit(source, record) {
      // It may have come back by another of its parents.
      if (!isTrashed(source, record.values)) return;
      const step = toStep(standardOperation(source, "restore"), record, depth || 1);
      await perform(work, step).catch((error: unknown) => Promise.reject(blameEffect(error, step.operation)));
    },
  });
  await work.records.resolve(() => checkTargets(work, resource, values, depth));
}
