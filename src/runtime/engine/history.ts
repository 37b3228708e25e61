import { CHANGES_FIELD, SUBJECT_FIELD, TIME_FIELD } from "../../core/model/history.js";
import { mustGet } from "../../core/model/model.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import { isSecret, type Values } from "../../core/model/value.js";
import { insertRecord } from "../../store/records.js";
import { createId } from "../../core/values/random.js";
import { authorOf } from "./call.js";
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
  const record = after ?? before ?? {};
  // A schedule may run at a time before its record was made. Such an entry would count as an earlier record's.
  const time = Math.max(work.now, record[resource.createdField] as number);
  const values = {
    id: createId(history.id.prefix),
    [SUBJECT_FIELD]: idOf(resource, record),
    operation: operation.id,
    actor: authorOf(work.actor).id,
    request_id: work.actor.requestId,
    [CHANGES_FIELD]: changes,
    [TIME_FIELD]: time,
  };
  return insertRecord(work.sql, history, work.tenant, { seq: 0, revision: 1, values });
}
