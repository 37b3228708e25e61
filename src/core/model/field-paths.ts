// Paths such as `customer.address.city`, which filters and reports follow through refs, children and members.
import { entriesFacet, facetsOf } from "./facets.js";
import type { Condition } from "./query.js";
import type { Resource } from "./resource.js";
import type { Field } from "./value.js";
import { itemOf } from "./walk.js";

/** From a record to others, as a condition goes there. */
export type Hop = Omit<Extract<Condition, { op: "related" }>, "op" | "where">;

export interface FieldPath {
  readonly hops: readonly Hop[];
  /** The fields that it goes by, and then `field`. */
  readonly passed: readonly Field[];
  /** Where it ends. */
  readonly resource: Resource;
  readonly field: Field;
  /** Where the field is a map. */
  readonly key?: string;
}

/** Where a path stops making sense: at the first of `names`, in a resource, or beyond one of its fields. */
export interface DeadEnd {
  readonly resource: Resource;
  readonly after?: Field;
  readonly names: readonly string[];
}

type Resources = ReadonlyMap<string, Resource>;

function walk(resources: Resources, resource: Resource, names: readonly string[]): FieldPath | DeadEnd {
  const onward = (hop: Hop, by: readonly Field[], rest: readonly string[]): FieldPath | DeadEnd => {
    const found = walk(resources, hop.resource, rest);
    return "hops" in found
      ? { ...found, hops: [hop, ...found.hops], passed: [...by, ...found.passed] }
      : found;
  };
  const { children } = resource.computed.get(names[0] ?? "") ?? {};
  const child = children && resources.get(children.resource);
  if (children !== undefined && child !== undefined) {
    const rest = [...(children.as === undefined ? [] : [children.as]), ...names.slice(1)];
    const hop = { resource: child, own: resource.id.field, other: children.by };
    return onward(hop, [], rest.length > 0 ? rest : [child.id.field]);
  }
  const nameAt = (last: number): string => names.slice(0, last + 1).join(".");
  const last = names.findLastIndex((_, at) => facetsOf(resource).has(nameAt(at)));
  const [field, rest] = [facetsOf(resource).get(nameAt(last)), names.slice(last + 1)];
  if (field === undefined) return { resource, names };
  const end = { hops: [], passed: [field], resource, field };
  if (rest.length === 0) return end;
  if (field.type.kind === "map" && field.filter === true) return { ...end, key: rest.join(".") };
  const item = itemOf(field.type);
  const target = item.kind === "ref" ? resources.get(item.to) : undefined;
  if (target === undefined) return { resource, after: field, names: rest };
  const several = field.type.kind === "array" || undefined;
  return onward({ resource: target, own: field.name, other: target.id.field, several }, [field], rest);
}

export function tracePath(resources: Resources, resource: Resource, path: string): FieldPath | DeadEnd {
  return walk(resources, resource, path.split("."));
}

/** A path that the compiler has checked. */
export function pathIn(resources: Resources, resource: Resource, path: string): FieldPath {
  const found = tracePath(resources, resource, path);
  if ("hops" in found) return found;
  throw new Error(`The model has no "${resource.name}.${path}".`);
}

/** Whether it may lead to several records. */
export function fansOut({ hops }: FieldPath): boolean {
  return hops.some(({ resource, other, several }) => several === true || other !== resource.id.field);
}

/** The records from which the hops lead to one that passes the test. */
export function alongHops(hops: readonly Hop[], test: Condition): Condition {
  return hops.reduceRight<Condition>(
    (where, { own, resource, other, several }) => ({ op: "related", own, resource, other, where, several }),
    test,
  );
}

/** What a filter's values are read as: the field at the end, or one of its values if that is a map. */
export function operandOf({ field }: FieldPath): Field {
  const { name, type } = field;
  return type.kind === "map" ? { ...field, name: entriesFacet(name), type: type.values } : field;
}

/** It ends at a map, whose key a request names. */
export function needsKey({ field, key }: FieldPath): boolean {
  return field.type.kind === "map" && key === undefined;
}
