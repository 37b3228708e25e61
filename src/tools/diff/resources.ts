import { isList, type Json, type Path } from "../../core/model/json.js";
import { isInner, withoutInternals } from "../../core/model/reach.js";
import { creationOf } from "../../core/model/operations.js";
import { membersOf as fieldsIn, type Operation, type Resource } from "../../core/model/resource.js";
import type { Field, Fields } from "../../core/model/value.js";
import { itemOf } from "../../core/model/walk.js";
import { lensOf } from "../../core/versions/lens.js";
import { fieldsOf, routesOf } from "../../core/versions/view.js";
import { compareFields } from "./fields.js";
import { reporterFor, type Comparison, type Side } from "./findings.js";
import { compareKeeping, valuesOf } from "./keeping.js";
import { ceiling, comparePlain, membersOf, missingFrom, READ, type Rules } from "./plain.js";

/** The new spec's resource for one of the old spec's. */
export function successorOf({ after }: Comparison, name: string): Resource | undefined {
  const { resources } = after.model;
  return resources.get(name) ?? [...resources.values()].find(({ was }) => was === name);
}

export function placeOfMember(root: Path, names: readonly string[]): Path {
  return [...root, ...names.flatMap((name, index) => (index === 0 ? [name] : ["fields", name]))];
}

/** The current name of what a client calls `name`. */
function storedName({ model, version }: Side, resource: Resource, name: string): string {
  return lensOf(model, version, resource.name).fieldOf(name) ?? name;
}

/** Notes the names and values that the client's version hides a change in. */
function noteAliases(comparison: Comparison, before: Resource, after: Resource): void {
  const { aliases } = comparison;
  const [old, now] = [comparison.before, comparison.after].map(({ model, version }, index) =>
    lensOf(model, version, (index === 0 ? before : after).name),
  );
  if (before.name !== after.name) aliases.set(after.name, before.name);
  for (const field of fieldsIn(before).values()) {
    const twin = fieldsIn(after).get(now?.fieldOf(old?.nameOf(field.name) ?? "") ?? "");
    if (twin === undefined) continue;
    if (twin.name !== field.name) aliases.set(twin.name, field.name);
    const known = valuesOf(field);
    for (const value of valuesOf(twin).filter((one) => !known.includes(one))) {
      const shown = now?.shownValue(twin.name, value);
      const former = known.find(
        (one) => old?.shownValue(field.name, one) === shown && !valuesOf(twin).includes(one),
      );
      if (former !== undefined) aliases.set(value, former);
    }
  }
}

const STATE_RULES: Rules = {
  initial: (before, after) =>
    typeof before === "object" || typeof after === "object"
      ? undefined
      : ["breaking", "New records start in another state"],
};

/** The states themselves are a field's values, and the transitions are operations. */
function compareStates(comparison: Comparison, before: Resource, after: Resource): void {
  const describe = ({ model, version }: Side, resource: Resource): Map<string, Json> => {
    const lens = lensOf(model, version, resource.name);
    const machines = resource.states.map((machine): [string, Json] => {
      const plain = membersOf(machine, ["field", "values", "replaced", "transitions"]);
      return [
        lens.nameOf(machine.field) ?? "",
        { ...plain, initial: lens.shownValue(machine.field, plain.initial ?? null) },
      ];
    });
    return new Map(machines);
  };
  const now = describe(comparison.after, after);
  for (const [field, machine] of describe(comparison.before, before)) {
    const at = ["states", after.name, storedName(comparison.after, after, field)];
    const report = reporterFor(comparison, `${after.name}.${field}`, at);
    if (now.has(field)) comparePlain(comparison, report, machine, now.get(field), STATE_RULES);
  }
}

const RESOURCE_RULES: Rules = {
  "id.prefix": ["risky", "New ids look different"],
  "id.kind": ["breaking", "Ids are made in another way"],
  "id.field": "ignore",
  "shape.**": READ,
  indexes: "safe",
  mentions: "ignore",
  foundBy: "ignore",
  keep: ceiling(["risky", "Older entries are deleted"]),
  trash: (before, after) =>
    before === undefined
      ? ["risky", "The ids and unique values of deleted records stay taken"]
      : Number(after ?? 0) < Number(before)
        ? ["risky", "Deleted records go for good sooner"]
        : "safe",
  invariants: (before, after) =>
    missingFrom(before, after).length === 0
      ? "safe"
      : isList(before) && isList(after) && after.length > before.length
        ? ["breaking", "Writes that break it are refused"]
        : undefined,
};

/** Event types are compared as such, not as the values of the fields that hold them. */
function withoutEventTypes({ model }: Side, fields: Fields): Fields {
  const [some = ""] = model.events.types.keys();
  const names = [some, ...model.versions.formerEvents.keys(), ...model.events.types.keys()];
  const isTypes = ({ type }: Field): boolean => {
    const items = itemOf(type);
    return items.kind === "string" && items.enum?.some((value) => names.includes(value)) === true;
  };
  const open = (field: Field): Field =>
    field.type.kind === "array"
      ? { ...field, type: { ...field.type, items: { kind: "string" } } }
      : { ...field, type: { kind: "string" } };
  return new Map([...fields].map(([name, field]) => [name, isTypes(field) ? open(field) : field]));
}

function compareResource(comparison: Comparison, before: Resource, after: Resource): void {
  const sides = { before: [comparison.before, before], after: [comparison.after, after] } as const;
  const routes = routesOf(comparison.before.model, comparison.before.version).filter(
    ({ operation }) => operation.resource === before.name,
  );
  const takes = (input: Operation["takes"]): boolean =>
    routes.some(({ operation }) => operation.takes === input);
  const replaced = routes.some(({ replace }) => replace);
  const [old, now] = Object.values(sides).map(([side, resource]) => {
    const fields = withoutInternals(resource, fieldsOf(side.model, side.version, resource.name));
    return resource.builtIn ? withoutEventTypes(side, fields) : fields;
  }) as [Fields, Fields];
  const placeOf = ([first = "", ...rest]: readonly string[]): Path => {
    const name = storedName(comparison.after, after, first);
    const isState = [before, after].some(({ fields }) => fields.get(name)?.role === "state");
    return placeOfMember(isState ? ["states", after.name] : ["resources", after.name, "fields"], [
      name,
      ...rest,
    ]);
  };
  compareFields(
    {
      comparison,
      subject: "field",
      owner: after.name,
      created: takes("fields") || replaced,
      updated: takes("patch"),
      replaced,
      listed: takes("filters"),
      isSet: (name, side) =>
        creationOf(sides[side][1]).set.has(storedName(sides[side][0], sides[side][1], name)),
      placeOf,
      isSameResource: (one, other) => successorOf(comparison, one)?.name === other,
    },
    old,
    now,
  );
  compareStates(comparison, before, after);
  const report = reporterFor(comparison, after.name, ["resources", after.name]);
  const handled = [
    "name",
    "was",
    "fields",
    "computed",
    "declared",
    "ruled",
    "states",
    "operations",
    "createdField",
    "updatedField",
  ];
  comparePlain(comparison, report, membersOf(before, handled), membersOf(after, handled), RESOURCE_RULES);
  if (before.name !== after.name) report("safe", `is the new name of ${before.name}.`, "was");
  if (!after.builtIn) compareKeeping(comparison, before, after);
}

export function compareResources(comparison: Comparison): void {
  const { before, after } = comparison;
  const pairs = [...before.model.resources.values()]
    .filter((resource) => !isInner(resource))
    .map((resource) => [resource, successorOf(comparison, resource.name)] as const);
  for (const [old, now] of pairs) if (now !== undefined) noteAliases(comparison, old, now);
  for (const [old, now] of pairs) {
    if (now !== undefined) compareResource(comparison, old, now);
    else if (!old.builtIn)
      reporterFor(comparison, old.name, ["resources", old.name])(
        "risky",
        'is removed. Without "was" on another resource, a migration drops its records.',
      );
  }
  for (const resource of after.model.resources.values()) {
    if (resource.builtIn || pairs.some(([, now]) => now === resource)) continue;
    reporterFor(comparison, resource.name, ["resources", resource.name])("safe", "is a new resource.");
  }
}
