// Binds every operation that can be bound.
import type { CheckedTypes } from "./checked.js";
import { classify } from "./classify.js";
import { findPart } from "./parts.js";
import { Paths } from "./places.js";
import { recordOf, type Use } from "./uses.js";
import { groupUses, type Group } from "./groups.js";
import { Unbindable, type Operation } from "./operations.js";
import { Resource } from "./resource.js";
import { checkReply } from "./replies.js";
import { draftRoute, type Route } from "./routes.js";

export interface Plan {
  readonly resources: readonly Resource[];
  readonly routes: ReadonlyMap<Operation, Route>;
}

/** Adds to `reasons` each operation that it finds it cannot bind. */
function attempt(uses: readonly Use[], reasons: Map<Operation, string>, types: CheckedTypes): Plan {
  const guarded = <T>(concerned: readonly Use[], draft: () => T): T | undefined => {
    try {
      return draft();
    } catch (error) {
      if (!(error instanceof Unbindable)) throw error;
      for (const { operation } of concerned) reasons.set(operation, error.message);
      return undefined;
    }
  };
  const groups = groupUses(uses, (operation, reason) => void reasons.set(operation, reason));
  const homes = new Map(
    groups.flatMap((group) => group.uses.map(({ place }) => [place.collection, group] as const)),
  );
  const drafted = new Map<Group, Resource | undefined>();
  const routes = new Map<Operation, Route>();
  const draft = (group: Group | undefined): Resource | undefined => {
    if (group === undefined || drafted.has(group)) return group && drafted.get(group);
    // Set first, as collections may be nested in each other.
    drafted.set(group, undefined);
    const record = recordOf(group.uses);
    for (const use of group.uses) guarded([use], () => checkReply(use, record));
    const fitting = group.uses.filter(({ operation }) => !reasons.has(operation));
    const resource = guarded(
      fitting,
      () => new Resource({ ...group, uses: fitting }, types, (collection) => draft(homes.get(collection))),
    );
    drafted.set(group, resource);
    if (resource !== undefined)
      for (const use of fitting) guarded([use], () => routes.set(use.operation, draftRoute(resource, use)));
    return resource;
  };
  return { resources: groups.flatMap((group) => draft(group) ?? []), routes };
}

function orReason<T>(find: () => T): T | string {
  try {
    return find();
  } catch (error) {
    if (error instanceof Unbindable) return error.message;
    throw error;
  }
}

/** Whether an operation is better taken as a part of the record above it, should it fit one. */
function mayBePart(use: Use | string, paths: Paths): boolean {
  if (typeof use === "string") return true;
  const { verb, single, place, lookup, reply } = use;
  if (!single) return verb === "update" && place.key === undefined && lookup === undefined;
  return (
    verb === "get" &&
    (reply?.record.properties.size === 0 || !paths.has(place.pattern, "PUT", "PATCH", "POST"))
  );
}

function findUses(operations: readonly Operation[], reasons: Map<Operation, string>): Use[] {
  const paths = new Paths(operations);
  const plain = new Map(
    operations.filter((one) => !reasons.has(one)).map((one) => [one, orReason(() => classify(one, paths))]),
  );
  const known = [...plain.values()].filter((use) => typeof use !== "string");
  return [...plain].flatMap(([operation, use]) => {
    const part = mayBePart(use, paths) ? orReason(() => findPart(operation, known, paths)) : undefined;
    const found = typeof part === "object" ? part : use;
    if (typeof found !== "string") return [found];
    reasons.set(operation, found);
    return [];
  });
}

/** `reasons` holds the operations to leave unbound, and receives the others that cannot be bound. */
export function plan(
  operations: readonly Operation[],
  reasons: Map<Operation, string>,
  types: CheckedTypes,
): Plan {
  const uses = findUses(operations, reasons);
  // An operation that drops out must leave no trace in its resource, so the rest is drafted again.
  for (;;) {
    const before = reasons.size;
    const result = attempt(
      uses.filter(({ operation }) => !reasons.has(operation)),
      reasons,
      types,
    );
    if (reasons.size === before) return result;
  }
}
