// Binds every operation that can be bound.
import { classify, Paths, recordOf, type Use } from "./classify.js";
import { groupUses, type Group } from "./groups.js";
import { Unbindable, type Operation } from "./operations.js";
import { Resource } from "./resource.js";
import { checkReply, draftRoute, type Route } from "./routes.js";

export interface Plan {
  readonly resources: readonly Resource[];
  readonly routes: ReadonlyMap<Operation, Route>;
}

/** Adds to `reasons` each operation that it finds it cannot bind. */
function attempt(uses: readonly Use[], reasons: Map<Operation, string>): Plan {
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
      () => new Resource({ ...group, uses: fitting }, (collection) => draft(homes.get(collection))),
    );
    drafted.set(group, resource);
    if (resource !== undefined)
      for (const use of fitting) guarded([use], () => routes.set(use.operation, draftRoute(resource, use)));
    return resource;
  };
  return { resources: groups.flatMap((group) => draft(group) ?? []), routes };
}

/** `reasons` holds the operations to leave unbound, and receives the others that cannot be bound. */
export function plan(operations: readonly Operation[], reasons: Map<Operation, string>): Plan {
  const paths = new Paths(operations);
  const uses = operations.flatMap((operation) => {
    try {
      return reasons.has(operation) ? [] : [classify(operation, paths)];
    } catch (error) {
      if (!(error instanceof Unbindable)) throw error;
      reasons.set(operation, error.message);
      return [];
    }
  });
  // An operation that drops out must leave no trace in its resource, so the rest is drafted again.
  for (;;) {
    const before = reasons.size;
    const result = attempt(
      uses.filter(({ operation }) => !reasons.has(operation)),
      reasons,
    );
    if (reasons.size === before) return result;
  }
}
