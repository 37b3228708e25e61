// Goes on from a record to those that cascade from it: in this commit while that has room, and then by timers.
import { listPointers, type Pointer } from "../../core/model/family.js";
import { allOf, type Condition } from "../../core/model/query.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import { listIds, UNMETERED } from "../../store/find.js";
import { choreOf, insertTimers } from "../../store/timers.js";
import { pointingTo } from "./referrers.js";
import { EFFECT_LIMITS } from "./step.js";
import type { Work } from "./work.js";

export interface Descent {
  /** Takes on a record that there is no room for. */
  readonly chore: string;
  readonly among: (pointer: Pointer) => Condition;
  readonly visit: (resource: Resource, record: StoredRecord) => Promise<unknown>;
}

/** Half of what a commit may hold is left for effects. */
function hasRoom({ changes, tries }: Work): boolean {
  return changes.length < (tries.batch ?? (tries.postponing ? 0 : EFFECT_LIMITS.changes / 2));
}

export async function descend(
  work: Work,
  resource: Resource,
  id: Id,
  { chore, among, visit }: Descent,
): Promise<void> {
  const { model, records, sql, tenant, now, tries } = work;
  for (const pointer of listPointers(model.resources, resource)) {
    const { source, field } = pointer;
    const where =
      field.onDelete === "cascade" && allOf([pointingTo(field, resource.name, [id]), among(pointer)]);
    const ids = await listIds(work, source, where, UNMETERED.room);
    tries.cascaded ||= ids.length > 0;
    let done = 0;
    for (const own of ids) {
      if (!hasRoom(work)) break;
      const record = await records.getAsStored(source, own);
      if (record !== undefined) await visit(source, record);
      done++;
    }
    await insertTimers(
      sql,
      ids.slice(done).map((own) => ({ ...choreOf(chore, tenant, source.name, own), due: now })),
    );
  }
}
