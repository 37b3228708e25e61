// Which records are gone for readers although they have a row: those in the trash, and those that a deletion which
// is under way has taken already.
import { isDependent, listParents, listPointers } from "../../core/model/family.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { anyOf, type Condition } from "../../core/model/query.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import { isTrashed } from "../../core/model/trash.js";
import type { Id, Values } from "../../core/model/value.js";

/** By resource, the deleted records whose rows wait for their children to be removed. */
export type Removals = ReadonlyMap<string, readonly Id[]>;

type Resources = Model["resources"];

const listRemovable = once(
  (resources: Resources): ReadonlySet<Resource> =>
    new Set(
      [...resources.values()].filter(
        (resource) => listParents(resource).length > 0 || listPointers(resources, resource).some(isDependent),
      ),
    ),
);

/** Whether a record of this resource can be deleted and still have a row. */
export function mayLinger(resources: Resources, resource: Resource): boolean {
  return listRemovable(resources).has(resource);
}

/** The rows that are being removed. `path` has the resources that led here. */
export function toGone(
  resources: Resources,
  removals: Removals,
  resource: Resource,
  path: readonly string[] = [],
): Condition {
  const { name, id } = resource;
  if (removals.size === 0 || path.includes(name)) return false;
  const parents = listParents(resource);
  const values = removals.get(name);
  const where = anyOf([
    values !== undefined && { op: "in", field: id.field, values },
    ...parents.map(({ name: own, to }): Condition => {
      // The write that deletes the root of a tree has taken its row away.
      if (to === name) return values !== undefined && { op: "in", field: own, values };
      const parent = mustGet(resources, to);
      return toPointing(own, parent, toGone(resources, removals, parent, [...path, name]));
    }),
  ]);
  const refs = parents.filter(({ to }) => to === name).map((ref) => ref.name);
  return where === false || refs.length === 0 ? where : { op: "under", resource, refs, where };
}

/** The rows whose ref `own` points to a record that matches. */
export function toPointing(own: string, resource: Resource, where: Condition): Condition {
  if (where === false) return false;
  const other = resource.id.field;
  return where !== true && where.op === "in" && where.field === other
    ? { ...where, field: own }
    : { op: "related", resource, own, other, where };
}

interface Known {
  readonly resources: Resources;
  find(resource: string, id: Id): Values | undefined;
  removals(): Removals;
}

/** The same test, of one record. Run it in `resolve`. */
export function isRemoved(known: Known, resource: Resource, values: Values): boolean {
  const { resources } = known;
  if (!mayLinger(resources, resource)) return false;
  const removals = known.removals();
  if (removals.size === 0) return false;
  const line = new Map([[values, resource]]);
  for (const [record, own] of line) {
    if (removals.get(own.name)?.includes(idOf(own, record)) === true) return true;
    for (const { name, to } of listParents(own)) {
      const [id, target] = [record[name] as Id | undefined, mustGet(resources, to)];
      if (id !== undefined && removals.get(to)?.includes(id) === true) return true;
      const parent =
        id === undefined || toGone(resources, removals, target) === false ? undefined : known.find(to, id);
      if (parent !== undefined) line.set(parent, target);
    }
  }
  return false;
}

/** Run it in `resolve`. */
export function isGone(known: Known, resource: Resource, values: Values): boolean {
  return isTrashed(resource, values) || isRemoved(known, resource, values);
}

/** For a message about a record that is in the way. Run it in `resolve`. */
export function explainGone(known: Known, resource: Resource, values: Values): string {
  if (isTrashed(resource, values)) return " That is in the trash.";
  return isRemoved(known, resource, values) ? " That is deleted, and still being removed." : "";
}
