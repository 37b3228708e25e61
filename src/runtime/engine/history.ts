import { CHANGES_FIELD, SUBJECT_FIELD, TIME_FIELD } from "../../core/model/history.js";
import { mustGet } from "../../core/model/model.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import { isSecret, type Values } from "../../core/model/value.js";
import { insertRecord } from "../../store/records.js";
import { createId } from "../../core/values/random.js";
import type { Change, Work } from "./work.js";

/** Adds an entry for a change. Of a secret, it keeps only that it changed. */
export function writeHistory(
  work: Work,
  history: Resource,
  { resource, operation, before, after, changed }: Change,
): Promise<void> {
  const changes: Record<string, Values> = {};
  for (const name of changed) {
    const field = mustGet(resource.fields, name);
    if (field.role === "data" || field.role === "state")
      changes[name] = isSecret(field) ? {} : { from: before?.[name], to: after?.[name] };
  }
  const values = {
    id: createId(history.id.prefix),
    [SUBJECT_FIELD]: idOf(resource, after ?? before ?? {}),
    operation: operation.id,
    actor: work.actor.caller.id,
    request_id: work.actor.requestId,
    [CHANGES_FIELD]: changes,
    [TIME_FIELD]: work.now,
  };
  return insertRecord(work.sql, history, work.tenant, { seq: 0, revision: 1, values });
}
