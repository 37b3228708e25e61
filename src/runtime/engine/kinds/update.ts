import { creatorOf } from "../../../core/model/operations.js";
import { isTrashed } from "../../../core/model/trash.js";
import type { Id } from "../../../core/model/value.js";
import { checkCaller } from "../access.js";
import type { Echo, RecordCall, RecordResult } from "../call.js";
import { selectKey, selectRecord } from "../selection.js";
import type { Work } from "../work.js";
import { changeRecord } from "./change.js";
import { createAt } from "./create.js";

/** Where clients supply ids, a replacement of a record that is missing creates it. */
export async function updateRecord(work: Work, call: RecordCall, echo?: Echo): Promise<RecordResult> {
  const { selection, replace = false, revisions } = call;
  const { resource } = selection;
  const create = creatorOf(resource);
  if (replace && resource.id.kind === "client" && create !== undefined && revisions === undefined) {
    const key = (await selectKey(work, selection)) ?? {};
    const id = key[resource.id.field] as Id | undefined;
    const stored = id === undefined ? undefined : await work.records.get(resource, id);
    // One in the trash has the id, and the refusal is to say so.
    if (id !== undefined && (stored === undefined || isTrashed(resource, stored.values))) {
      checkCaller(work.model, work.actor, create, work.now);
      const made = await createAt(work, { ...call, operation: create, replace: false }, key);
      // The route must find what it has made.
      if (selection.condition !== undefined) await selectRecord(work, selection);
      return made;
    }
  }
  return await changeRecord(work, call, echo);
}
