// Which records point to a record, and which go with it when it is deleted.
import { once } from "./once.js";
import type { Resource } from "./resource.js";
import type { Field } from "./value.js";
import { targetsOf } from "./walk.js";

/** A field that holds refs to some resource. */
export interface Pointer {
  readonly source: Resource;
  readonly field: Field;
}

type Resources = ReadonlyMap<string, Resource>;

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

/** Those that a deletion changes. One to the trash unsets nothing, as it may be undone. */
export function listDependents(resources: Resources, resource: Resource, trashing: boolean): Pointer[] {
  return listPointers(resources, resource).filter((pointer) =>
    trashing ? pointer.field.onDelete === "cascade" : isDependent(pointer),
  );
}

export function isDeletedAlong({ onDelete }: Field): boolean {
  return onDelete === "cascade";
}

export function isErasedAlong({ onDelete, onErase }: Field): boolean {
  return (onErase ?? onDelete) === "cascade";
}

export function listRefsBy(
  { fields }: Resource,
  follows: (field: Field) => boolean,
): { name: string; to: string }[] {
  return [...fields.values()].flatMap((field) =>
    field.type.kind === "ref" && follows(field) ? [{ name: field.name, to: field.type.to }] : [],
  );
}

/** The single refs by which a record goes with another. */
export const listParents = once((resource: Resource) => listRefsBy(resource, isDeletedAlong));

/** A resource, and all whose records may go with one of its own. */
export function listFamily(resources: Resources, root: Resource, follows = isDeletedAlong): Set<Resource> {
  const family = new Set([root]);
  for (const member of family)
    for (const { source, field } of listPointers(resources, member)) if (follows(field)) family.add(source);
  return family;
}
