// Goes on from a record to those that cascade from it: in this commit while that has room, and then by timers.
import { listPointers, type Pointer } from "../../core/model/family.js";
import { allOf, type Condition } from "../../core/model/query.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import { listIds, UNMETERED } from "../../store/find.js";
import { choreOf, insertTimers } from "../../store/timers.js";
import { pointingTo } from "./referrers.js";
import type { Work } from "./work.js";

export interface Descent {
  /** Takes on a record that there is no room for. */
  readonly chore: string;
  /** The records that it goes on to, of those that point by this field. */
  readonly among: (pointer: Pointer) => Condition;
  readonly visit: (resource: Resource, record: StoredRecord) => Promise<unknown>;
}

/** Other writes wait for the commit, and effects need room in it too. */
const MOST_AT_ONCE = 2000;

function hasRoom({ changes, tries }: Work): boolean {
  return changes.length < (tries.batch ?? (tries.postponing ? 0 : MOST_AT_ONCE));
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
    const where = allOf([pointingTo(field, resource.name, [id]), among(pointer)]);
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
