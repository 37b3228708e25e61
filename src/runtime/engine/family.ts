// What goes with a record when it is deleted, and which records a deletion that is under way has taken already.
import { mustGet, type Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { anyOf, type Condition } from "../../core/model/query.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import type { Field, Id, Values } from "../../core/model/value.js";
import { targetsOf } from "../../core/model/walk.js";

/** A field that holds refs to some resource. */
export interface Pointer {
  readonly source: Resource;
  readonly field: Field;
}

/** By resource, the deleted records whose rows wait for their children to be removed. */
export type Removals = ReadonlyMap<string, readonly Id[]>;

type Resources = Model["resources"];

const pointersByTarget = once((resources: Resources): ReadonlyMap<string, readonly Pointer[]> => {
  const pointers = new Map<string, Pointer[]>([...resources.keys()].map((name) => [name, []]));
  for (const source of resources.values())
    for (const field of source.fields.values())
      for (const target of new Set(targetsOf(field.type))) pointers.get(target)?.push({ source, field });
  return pointers;
});

export function listPointers(resources: Resources, { name }: Resource): readonly Pointer[] {
  return pointersByTarget(resources).get(name) ?? [];
}

/** Whether deleting its target changes the record that has it. */
export function isDependent({ field: { onDelete } }: Pointer): boolean {
  return onDelete === "cascade" || onDelete === "unset";
}

/** The single refs by which a record goes with another. */
export const listParents = once(({ fields }: Resource) =>
  [...fields.values()].flatMap(({ name, type, onDelete }) =>
    type.kind === "ref" && onDelete === "cascade" ? [{ name, to: type.to }] : [],
  ),
);

/** A resource, and all whose records may go with one of its own. */
export function listFamily(resources: Resources, root: Resource): Set<Resource> {
  const family = new Set([root]);
  for (const member of family)
    for (const { source, field } of listPointers(resources, member))
      if (field.onDelete === "cascade") family.add(source);
  return family;
}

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

/** The rows that are gone for readers. `path` has the resources that led here. */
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
export function isGone(known: Known, resource: Resource, values: Values): boolean {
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
