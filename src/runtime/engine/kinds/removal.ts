// Removes the rows of a deleted record's family, some in each commit, and at last its own.
import { mustGet } from "../../../core/model/model.js";
import { allOf, not } from "../../../core/model/query.js";
import { idOf, type Resource, type StoredRecord } from "../../../core/model/resource.js";
import type { Id } from "../../../core/model/value.js";
import { findPage } from "../../../store/find.js";
import { countMatches } from "../../../store/pages.js";
import { deleteRecord } from "../../../store/records.js";
import { deleteRemoval, putRemoval, type StoredTimer } from "../../../store/timers.js";
import { applyStep } from "../apply.js";
import { parseId } from "../call.js";
import { toRelease } from "../cascade.js";
import { isDependent, listPointers } from "../family.js";
import { pointingTo } from "../referrers.js";
import { settle } from "../settle.js";
import type { Work } from "../work.js";

/** What one commit takes on. */
const BATCH = { changes: 100, deliveries: 500, bytes: 1024 * 1024 } as const;

async function findBatchSize({ model, sql, tenant }: Work): Promise<number> {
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
  await settle(work, [{ resource, before: values, changed: [] }]);
}

/** Clears what depends on the last record of `path`, deepest first. Tells whether nothing is left. */
async function prune(work: Work, path: readonly (readonly [Resource, Id])[], size: number): Promise<boolean> {
  const { records, model, meter } = work;
  const [resource, id] = path.at(-1) as [Resource, Id];
  const bytes = Math.min(BATCH.bytes, model.limits.reply / 8);
  const isFull = (): boolean =>
    work.changes.length >= size || (work.changes.length > 0 && meter.bytes > bytes);
  for (const pointer of listPointers(model.resources, resource).filter(isDependent)) {
    const { source, field } = pointer;
    // Records may point to each other in a circle.
    const above = path.flatMap(([one, own]) => (one === source ? [own] : []));
    const where = allOf([
      pointingTo(field, resource.name, [id]),
      above.length === 0 || not({ op: "in", field: source.id.field, values: above }),
    ]);
    for (let hasMore = true; hasMore;) {
      if (isFull()) return false;
      const query = { where, order: { field: source.createdField, descending: false }, limit: size };
      const page = await findPage(work, source, query, bytes);
      records.adopt(source, page.records);
      hasMore = page.hasMore;
      for (const { values } of page.records) {
        const own = idOf(source, values);
        if (isFull()) return false;
        if (field.onDelete === "cascade" && !(await prune(work, [...path, [source, own]], size)))
          return false;
        const target = await records.get(source, own);
        if (target === undefined) continue;
        if (field.onDelete === "cascade" && records.isBeingRemoved(source, own)) {
          await dropRow(work, source, target);
          continue;
        }
        const step = toRelease(
          pointer,
          id,
          target,
          1,
          new Set(path.map(([one, its]) => `${one.name} ${its}`)),
        );
        // They were held to it when the deletion was asked for.
        await applyStep(work, { ...step, operation: { ...step.operation, require: [] } });
      }
    }
  }
  return true;
}

/** Tells whether the removal has ended. */
export async function removeSome(work: Work, timer: StoredTimer): Promise<boolean> {
  const { sql, tenant, records } = work;
  const resource = mustGet(work.model.resources, timer.transition);
  const id = parseId(resource, timer.record);
  await records.loadRemovals();
  if (!(await prune(work, [[resource, id]], await findBatchSize(work)))) {
    await putRemoval(sql, tenant, resource.name, id, work.now);
    return false;
  }
  const root = await records.get(resource, id);
  await (root === undefined ? deleteRemoval(sql, tenant, resource.name, id) : dropRow(work, resource, root));
  return true;
}
