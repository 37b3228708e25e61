// Removes the rows of a deleted record's family, some in each commit, and at last its own. Or it takes them to the trash.
import { mustGet } from "../../../core/model/model.js";
import { allOf, not, type Condition } from "../../../core/model/query.js";
import { idOf, type Resource, type StoredRecord } from "../../../core/model/resource.js";
import type { Id } from "../../../core/model/value.js";
import { findPage, listIds } from "../../../store/find.js";
import { countMatches } from "../../../store/pages.js";
import { deleteRecord } from "../../../store/records.js";
import { deleteRemoval, putRemoval, type StoredTimer } from "../../../store/timers.js";
import { standardOperation } from "../../../core/model/operations.js";
import { applyStep } from "../apply.js";
import { parseId } from "../call.js";
import { toRelease } from "../cascade.js";
import { isTrashed, isTrashedAlone, untrashed } from "../../../core/model/trash.js";
import { isDependent, listDependents, listPointers, type Pointer } from "../../../core/model/family.js";
import { noteErased } from "../erased.js";
import { countUses } from "../files.js";
import { pointingTo } from "../referrers.js";
import { settle } from "../settle.js";
import type { Work } from "../work.js";

/** What one commit takes on. */
const BATCH = { changes: 100, deliveries: 500, bytes: 1024 * 1024 } as const;

export async function findBatchSize({ model, sql, tenant }: Work): Promise<number> {
  const { subscriptions } = model.events.webhooks;
  const resource = subscriptions && mustGet(model.resources, subscriptions.resource);
  const listeners = resource === undefined ? 0 : await countMatches(sql, resource, tenant, true);
  const deliveries = Math.min(BATCH.deliveries, model.limits.deliveries / 10);
  return Math.max(
    1,
    Math.floor(Math.min(BATCH.changes, model.limits.records / 10, deliveries / (listeners + 1))),
  );
}

/** Its deletion has been announced already. What it still counted in is judged without it now. */
async function dropRow(work: Work, resource: Resource, { values, seq }: StoredRecord): Promise<void> {
  const id = idOf(resource, values);
  await deleteRecord(work.sql, resource, work.tenant, id);
  await deleteRemoval(work.sql, work.tenant, resource.name, id);
  work.records.note(resource, id, undefined);
  work.totals.note({ resource, before: values, seq });
  await countUses(work, [{ resource, before: values }]);
  noteErased(work.erased, { resource, id, patient: true });
  await settle(work, [{ resource, before: values, changed: [] }]);
}

interface Batch {
  readonly size: number;
  readonly bytes: number;
  /** The records whose dependents are being cleared, by `RESOURCE ID`. */
  readonly path: Set<string>;
  readonly trashing: boolean;
}

function isFull({ changes, meter }: Work, { size, bytes }: Batch): boolean {
  return changes.length >= size || (changes.length > 0 && meter.bytes > bytes);
}

function hasDependents({ model }: Work, { source, field }: Pointer): boolean {
  return field.onDelete === "cascade" && listPointers(model.resources, source).some(isDependent);
}

/** Some that match. Those with dependents are loaded only once these have gone, however deep they go. */
async function listNext(
  work: Work,
  pointer: Pointer,
  where: Condition,
  { size, bytes }: Batch,
): Promise<Id[]> {
  const { source } = pointer;
  if (hasDependents(work, pointer)) return await listIds(work, source, where, size);
  const query = { where, order: { field: source.createdField, descending: false }, limit: size };
  const { records } = await findPage(work, source, query, bytes);
  work.records.adopt(source, records);
  return records.map(({ values }) => idOf(source, values));
}

/** Deletes the record `own`, or takes `id` out of its field. */
async function release(
  work: Work,
  pointer: Pointer,
  [resource, id]: readonly [Resource, Id],
  own: Id,
  { path, trashing }: Batch,
): Promise<void> {
  const { source, field } = pointer;
  const target = await work.records.getAsStored(source, own);
  if (target === undefined) return;
  if (field.onDelete === "cascade" && work.records.isBeingRemoved(source, own))
    return trashing ? undefined : await dropRow(work, source, target);
  const step = toRelease(pointer, id, target, { depth: 1, deleting: new Set(path), trashing });
  const cause = standardOperation(
    resource,
    !trashing && isTrashed(source, target.values) ? "purge" : "delete",
  );
  // They were held to it when the deletion was asked for.
  await applyStep(work, { ...step, cause, operation: { ...step.operation, require: [] } });
}

/** Clears what depends on a record, deepest first. Tells whether nothing is left. */
async function prune(work: Work, resource: Resource, id: Id, batch: Batch): Promise<boolean> {
  const { path, trashing } = batch;
  path.add(`${resource.name} ${id}`);
  await work.meter.breathe();
  for (const pointer of listDependents(work.model.resources, resource, trashing)) {
    const { source, field } = pointer;
    // Those that stay as they are, as where records point to each other in a circle.
    const passed: Id[] = [];
    for (;;) {
      if (isFull(work, batch)) return false;
      const where = allOf([
        pointingTo(field, resource.name, [id]),
        !trashing || untrashed(source),
        passed.length === 0 || not({ op: "in", field: source.id.field, values: passed }),
      ]);
      const next = await listNext(work, pointer, where, batch);
      if (next.length === 0) break;
      for (const own of next) {
        if (isFull(work, batch)) return false;
        const earlier = work.changes.length;
        if (!path.has(`${source.name} ${own}`)) {
          if (hasDependents(work, pointer) && !(await prune(work, source, own, batch))) return false;
          await release(work, pointer, [resource, id], own, batch);
        }
        if (work.changes.length === earlier) passed.push(own);
      }
    }
  }
  path.delete(`${resource.name} ${id}`);
  return true;
}

/** Tells whether the removal has ended. */
export async function removeSome(work: Work, timer: StoredTimer): Promise<boolean> {
  const { sql, tenant, records } = work;
  const resource = mustGet(work.model.resources, timer.transition);
  const id = parseId(resource, timer.record);
  await records.loadRemovals();
  records.isRemoving = true;
  const bytes = Math.min(BATCH.bytes, work.model.limits.reply / 8);
  const size = (work.tries.batch ??= await findBatchSize(work));
  const trashing = isTrashedAlone(resource, (await records.getAsStored(resource, id))?.values);
  if (!(await prune(work, resource, id, { size, bytes, path: new Set(), trashing }))) {
    await putRemoval(sql, tenant, resource.name, id, work.now);
    return false;
  }
  const root = await records.get(resource, id);
  await (root === undefined || trashing
    ? deleteRemoval(sql, tenant, resource.name, id)
    : dropRow(work, resource, root));
  return true;
}
