// Keeps refs pointing at records that exist.
import { Refusal, type Violation } from "../../core/model/errors.js";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import type { Field, Id, Value, Values, ValueType } from "../../core/model/value.js";
import { someType, visitValue } from "../../core/model/walk.js";
import { isVisible } from "./access.js";
import type { Work } from "./work.js";

interface Ref {
  readonly to: string;
  readonly id: Id;
  readonly path: Path;
}

function holdsRefs(type: ValueType, to?: string): boolean {
  return someType(type, (part) => part.kind === "ref" && (to === undefined || part.to === to));
}

export function listRefs(type: ValueType, value: Value | undefined, path: Path): Ref[] {
  const refs: Ref[] = [];
  if (value === undefined || !holdsRefs(type)) return refs;
  visitValue(type, value, path, (partType, part, partPath) => {
    // What could not be read is null here, and has been reported.
    if (partType.kind === "ref" && part !== null)
      refs.push({ to: partType.to, id: part as Id, path: partPath });
  });
  return refs;
}

/** The refs in `value` that `before` did not have. */
export function listNewRefs(
  type: ValueType,
  value: Value | undefined,
  before: Value | undefined,
  path: Path,
): Ref[] {
  const refs = listRefs(type, value, path);
  if (refs.length === 0 || before === undefined) return refs;
  const old = new Set(listRefs(type, before, path).map(({ to, id }) => `${to} ${id}`));
  return refs.filter(({ to, id }) => !old.has(`${to} ${id}`));
}

/** Notes each ref to nothing. For refs that a caller `supplied`, a record they cannot see is nothing too. */
export async function checkRefs(
  work: Work,
  refs: readonly Ref[],
  supplied: boolean,
  violations: Violation[],
): Promise<void> {
  const [only] = refs;
  // A read by id is shared by a batch of writes, and holds none of them up. `bench/cpu.js` measures what that is worth.
  if (only !== undefined && refs.length === 1)
    await work.records.get(mustGet(work.model.resources, only.to), only.id);
  const found = await work.records.resolveEach(refs, ({ to, id }) => {
    const values: Values | undefined = work.records.find(to, id);
    return values !== undefined && (!supplied || isVisible(work, mustGet(work.model.resources, to), values));
  });
  refs.forEach(({ to, path }, index) => {
    if (found[index] !== true)
      violations.push({ path, code: "ref", detail: `must be the id of an existing ${to}` });
  });
}

/** The records of `source` whose `field` points to this record of `to`. `enough` of them will do, if given. */
export async function findReferrers(
  work: Work,
  source: Resource,
  { name, type }: Field,
  to: string,
  id: Id,
  enough?: number,
): Promise<StoredRecord[]> {
  if (type.kind === "ref") return work.records.where(source, { op: "eq", field: name, value: id }, enough);
  // Refs inside JSON have no index, so the id's text narrows the search and the values settle it.
  const candidates = await work.records.where(source, {
    op: "contains",
    field: name,
    text: JSON.stringify(id),
  });
  return candidates.filter(({ values }) =>
    listRefs(type, values[name], []).some((ref) => ref.to === to && ref.id === id),
  );
}

/** Refuses if any record still points to this deleted one. */
export async function checkUnreferenced(work: Work, resource: Resource, id: Id): Promise<void> {
  for (const source of work.model.resources.values()) {
    for (const field of source.fields.values()) {
      if (field.onDelete === "keep" || !holdsRefs(field.type, resource.name)) continue;
      if ((await findReferrers(work, source, field, resource.name, id, 1)).length === 0) continue;
      const message = `This ${resource.name} is still the ${field.name} of a record of ${source.name}.`;
      throw new Refusal("still_referenced", message, { resource: resource.name });
    }
  }
}
