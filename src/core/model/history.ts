// How the entries of a history relate to the record that they are about.
import { allOf, type Condition } from "./query.js";
import type { Resource } from "./resource.js";
import { isTrashed, untrashed } from "./trash.js";
import type { Id, Values } from "./value.js";

/** The fields of an entry that hold the record's id, what changed, and when. */
export const SUBJECT_FIELD = "record";
export const CHANGES_FIELD = "changes";
export const TIME_FIELD = "created_at";

/** An id that a client chose may be used again after a delete, and the earlier entries are not the new record's. */
function reusesIds(subject: Resource): boolean {
  return subject.id.kind === "client";
}

/** The record that an entry is about, unless it has been deleted. */
export function findSubject(
  records: { find(resource: string, id: Id): Values | undefined },
  subject: Resource,
  entry: Values,
): Values | undefined {
  const record = records.find(subject.name, entry[SUBJECT_FIELD] as Id);
  if (isTrashed(subject, record)) return undefined;
  return reusesIds(subject) && Number(entry[TIME_FIELD]) < Number(record?.[subject.createdField])
    ? undefined
    : record;
}

/** The entries whose record exists and matches. */
export function entriesOf(subject: Resource, where: Condition): Condition {
  const created = { through: [{ field: SUBJECT_FIELD, resource: subject }], field: subject.createdField };
  return allOf([
    where !== false && {
      op: "related",
      resource: subject,
      own: SUBJECT_FIELD,
      other: subject.id.field,
      where: allOf([where, untrashed(subject)]),
    },
    !reusesIds(subject) || {
      op: "compare",
      is: "gte",
      left: { through: [], field: TIME_FIELD },
      right: created,
    },
  ]);
}
