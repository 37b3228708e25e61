// Finds the records that point to one.
import { allOf, type Condition } from "../../core/model/query.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import type { Field, Id } from "../../core/model/value.js";
import { listRefs } from "./refs.js";
import type { Work } from "./work.js";

/**
 * The records of `source` whose `field` points to this record of `to`, and that are `among` those wanted.
 * `enough` of them will do, if given.
 */
export async function findReferrers(
  work: Work,
  source: Resource,
  { name, type }: Field,
  to: string,
  id: Id,
  enough?: number,
  among: Condition = true,
): Promise<StoredRecord[]> {
  if (type.kind === "ref")
    return work.records.where(source, allOf([{ op: "eq", field: name, value: id }, among]), enough);
  // Refs inside JSON have no index, so the id's text narrows the search and the values settle it.
  const candidates = await work.records.where(
    source,
    allOf([{ op: "contains", field: name, text: JSON.stringify(id) }, among]),
  );
  return candidates.filter(({ values }) =>
    listRefs(type, values[name], []).some((ref) => ref.to === to && ref.id === id),
  );
}
