// How a record in the trash is told from others. It keeps its row, with these two fields set.
import { once } from "./once.js";
import { allOf, anyOf, not, type Condition } from "./query.js";
import type { Resource } from "./resource.js";
import type { Values } from "./value.js";

/** When it was deleted. Every resource has it whose records can go to the trash, alone or with a parent. */
export const TRASHED_AT = "trashed_at";
/** When it goes for good. One that went with a parent has no time of its own. */
export const PURGE_AT = "purge_at";

export const mayBeTrashed = once(({ fields }: Resource) => fields.get(TRASHED_AT)?.role === "trashed");

export function isTrashed(resource: Resource, values: Values | undefined): boolean {
  return values?.[TRASHED_AT] !== undefined && mayBeTrashed(resource);
}

/** Whether it was deleted by itself, and not with a parent. */
export function isTrashedAlone({ trash }: Resource, values: Values | undefined): boolean {
  return trash !== undefined && values?.[PURGE_AT] !== undefined;
}

const UNTRASHED: Condition = { op: "unset", field: TRASHED_AT };

export function untrashed(resource: Resource): Condition {
  return !mayBeTrashed(resource) || UNTRASHED;
}

export function trashed(resource: Resource): Condition {
  return mayBeTrashed(resource) && { op: "set", field: TRASHED_AT };
}

export function trashedAlone({ trash }: Resource): Condition {
  return trash !== undefined && { op: "set", field: PURGE_AT };
}

/** The rows whose ref `own` points to a record in the trash. */
export function pointingToTrash(own: string, target: Resource): Condition {
  const where = trashed(target);
  return where !== false && { op: "related", resource: target, own, other: target.id.field, where };
}

/** The children of a record in the trash are those that will come back with it. */
export function keptWithParent(child: Resource): Condition {
  return anyOf([untrashed(child), not(trashedAlone(child))]);
}

/** A condition on records of `resource`, with its tests of children as they are for a parent in the trash. */
export function withKeptChildren(resource: Resource, where: Condition): Condition {
  if (typeof where === "boolean") return where;
  if ("of" in where) return { ...where, of: where.of.map((part) => withKeptChildren(resource, part)) };
  if (where.op === "not") return not(withKeptChildren(resource, where.condition));
  if (where.op !== "related") return where;
  const inner = withKeptChildren(where.resource, where.where);
  const parts = typeof inner === "object" && inner.op === "and" ? inner.of : [inner];
  if (!parts.includes(UNTRASHED)) return { ...where, where: inner };
  const kept = allOf([keptWithParent(where.resource), pointingToTrash(where.other, resource)]);
  return { ...where, where: allOf(parts.map((part) => (part === UNTRASHED ? anyOf([part, kept]) : part))) };
}
