// What can be told of access rules without a request.
import type { Auth, Rule } from "../model/auth.js";
import type { Events } from "../model/events.js";
import { mustGet, type Model } from "../model/model.js";
import { takesFields } from "../model/operation-kinds.js";
import { viewingIdOf } from "../model/operations.js";
import { membersOf, readsRecord, type Resource } from "../model/resource.js";
import { someType } from "../model/walk.js";
import { evaluateCondition } from "./evaluate.js";
import { NO_RECORDS } from "./lookup.js";
import { pathOf, textOf, treeOf, type Node } from "./syntax.js";

type Allow = Auth["allow"];

export function needsMoreThanCaller(rule: Rule): boolean {
  return typeof rule !== "boolean" && ["self", "next", "input"].some((name) => name in rule.variables);
}

/** Whether a caller with no role and no claim may pass, for some record or input. */
export function isOpenToAll(rule: Rule = false): boolean {
  if (typeof rule === "boolean") return rule;
  const caller = { id: "$stranger", tenant: "$stranger", roles: [], claims: {} };
  try {
    return evaluateCondition(rule, { caller, now: Date.now(), version: "" }, NO_RECORDS);
  } catch {
    return needsMoreThanCaller(rule);
  }
}

/** The rules that let a caller give values to a resource's fields. */
function listWriteRules(allow: Allow, resource: Resource): Rule[] {
  return [...resource.operations.values()].filter(takesFields).flatMap(({ id }) => allow.get(id) || []);
}

export function isWritableByAll(allow: Allow, resource: Resource): boolean {
  return listWriteRules(allow, resource).some((rule) => isOpenToAll(rule));
}

function common(lists: readonly string[][]): string[] {
  return (lists[0] ?? []).filter((role) => lists.every((list) => list.includes(role)));
}

function listDemanded(node: Node): string[] {
  if (node.op === "&&") return node.args.flatMap(listDemanded);
  if (node.op === "||") return common(node.args.map(listDemanded));
  const role = node.op === "in" && pathOf(node.args[1])?.join() === "caller,roles" && textOf(node.args[0]);
  return role ? [role] : [];
}

/** The roles that whoever wrote a record of this resource must have had. */
export function listWritersRoles(allow: Allow, resource: Resource): string[] {
  return common(
    listWriteRules(allow, resource).map((rule) =>
      typeof rule === "boolean" ? [] : listDemanded(treeOf(rule)),
    ),
  );
}

export function hasFieldRules(resource: Resource): boolean {
  return [...membersOf(resource).values()].some(({ read }) => read !== undefined);
}

/** The first of the spec's own resources that has a row rule or a field's `read` rule. */
export function findRuled(allow: Allow, resources: ReadonlyMap<string, Resource>): Resource | undefined {
  return [...resources.values()].find(
    (resource) =>
      resource.showsTenant === undefined &&
      (readsRecord(allow.get(viewingIdOf(resource.name))) || hasFieldRules(resource)),
  );
}

/** The same, or one that only some callers may get. */
export function findRestricted(allow: Allow, resources: ReadonlyMap<string, Resource>): Resource | undefined {
  return (
    findRuled(allow, resources) ??
    [...resources.values()].find(
      ({ name, showsTenant }) =>
        showsTenant === undefined && typeof allow.get(viewingIdOf(name)) === "object",
    )
  );
}

/** The resources that an event can show: those that emit one, and all that their refs and children lead to. */
export function findShownByEvents(
  { resources, operations }: Pick<Model, "resources" | "operations">,
  { emittedBy }: Events,
): ReadonlyMap<string, Resource> {
  const names = new Set([...emittedBy.keys()].map((id) => mustGet(operations, id).resource));
  for (const name of names)
    for (const { type } of membersOf(mustGet(resources, name)).values())
      for (const other of resources.keys())
        if (someType(type, (part) => part.kind === "ref" && part.to === other)) names.add(other);
  return new Map([...resources].filter(([name]) => names.has(name)));
}
