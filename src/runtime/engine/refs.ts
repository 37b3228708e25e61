// Keeps refs pointing at records that exist.
import type { Violation } from "../../core/model/errors.js";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Id, Value, Values, ValueType } from "../../core/model/value.js";
import { someType, visitValue } from "../../core/model/walk.js";
import { isVisible } from "./access.js";
import type { Work } from "./work.js";

interface Ref {
  readonly to: string;
  readonly id: Id;
  readonly path: Path;
}

export function holdsRefs(type: ValueType, to?: string): boolean {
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
    if (values === undefined) return false;
    const resource = mustGet(work.model.resources, to);
    return supplied ? isVisible(work, resource, values) : !work.records.isOutOfReach(resource, values);
  });
  refs.forEach(({ to, path }, index) => {
    if (found[index] !== true)
      violations.push({ path, code: "ref", detail: `must be the id of an existing ${to}` });
  });
}
