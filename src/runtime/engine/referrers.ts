// Finds the records that point to one.
import type { Pointer } from "../../core/model/family.js";
import { allOf, type Condition } from "../../core/model/query.js";
import type { StoredRecord } from "../../core/model/resource.js";
import type { Field, Id } from "../../core/model/value.js";
import { holdsRefs } from "./refs.js";
import type { Work } from "./work.js";

/** The records whose `field` has a ref, at any depth, to one of these records of `to`. */
export function pointingTo({ name: field, type }: Field, to: string, ids: readonly Id[]): Condition {
  if (ids.length === 0 || !holdsRefs(type, to)) return false;
  return type.kind === "ref" ? { op: "in", field, values: ids } : { op: "refers", field, to, ids };
}

/**
 * The records of `source` whose `field` points to this record of `to`, and that are `among` those wanted.
 * `enough` of them will do, if given.
 */
export async function findReferrers(
  work: Work,
  { source, field }: Pointer,
  to: string,
  id: Id,
  among: Condition,
  enough?: number,
): Promise<StoredRecord[]> {
  const where = allOf([pointingTo(field, to, [id]), among]);
  return where === false ? [] : work.records.where(source, where, enough);
}
