// What a condition can test: a resource's stored fields, and the members of its objects that are marked `filter`.
// No field's name holds a dot, so the names that are made here are no field's.
import { once } from "./once.js";
import type { Resource } from "./resource.js";
import type { Field, Fields, Value } from "./value.js";

/** The field itself, and such members, each under a name like `address.city` and with the field's rule. */
export function listFacets(field: Field): Field[] {
  const { name, type, read, time } = field;
  const members = [...(type.kind === "object" ? type.fields.values() : [])].flatMap((member) =>
    listFacets({
      ...member,
      name: `${name}.${member.name}`,
      required: false,
      read,
      time: member.time ?? time,
    }),
  );
  return [field, ...members.filter(({ filter }) => filter === true)];
}

export const facetsOf = once(
  ({ fields }: Resource): Fields =>
    new Map([...fields.values()].flatMap(listFacets).map((facet) => [facet.name, facet])),
);

/** The name of the field that a facet is part of. */
export function ownerOf(facet: string): string {
  return facet.split(".", 1).join();
}

/** A caseless field as it was typed, which is how expressions compare it. */
export function asTyped({ name, compare }: Field): string {
  return compare === undefined ? name : `${name}.`;
}

/** A map as an array, which holds `toEntry` of each key, both alone and with its value. */
export function entriesFacet(map: string): string {
  return `${map}.*`;
}

export function toEntry(key: string, value?: Value): string {
  return JSON.stringify(value === undefined ? [key] : [key, value]);
}
