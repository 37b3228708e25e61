// Changes that leave every shape as it was, but not the values: what is stored, and how it is translated.
import { expressionsOfShape } from "../../compiler/events/templates.js";
import { membersRead } from "../../core/expression/reads.js";
import { isSame, type Json, type JsonObject } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import { expressionsOf, expressionsOfMessage, type Field, type Fields } from "../../core/model/value.js";
import { EACH, type Step } from "../../core/model/versions.js";
import { innermost } from "../../core/model/walk.js";
import { lensOf } from "../../core/versions/lens.js";
import { routesOf } from "../../core/versions/view.js";
import { listed, reporterFor, type Comparison } from "./findings.js";
import { membersOf, toPlain } from "./plain.js";

export function valuesOf(field: Field): readonly string[] {
  const type = innermost(field.type);
  return (type.kind === "string" && type.enum) || [];
}

/** `differs` keeps the wire as it was, but only a migration carries stored values over. */
function compareStored(
  comparison: Comparison,
  names: readonly string[],
  before: Fields,
  after: Fields,
): void {
  for (const field of before.values()) {
    const path = [...names, field.name];
    const at = ["resources", ...path.flatMap((name, index) => (index === 0 ? [name] : ["fields", name]))];
    const report = reporterFor(comparison, path.join("."), at);
    const twin = after.get(field.name) ?? [...after.values()].find(({ was }) => was === field.name);
    if (twin === undefined && field.role === "data")
      report(
        "risky",
        'is no longer stored under this name. Without "was" or a "backfill", a migration drops its values.',
      );
    if (twin === undefined || twin.backfill !== undefined || twin.role === "state") continue;
    const dropped = valuesOf(field).filter((value) => !valuesOf(twin).includes(value));
    if (dropped.length > 0 && valuesOf(twin).length > 0)
      report("risky", `may be ${listed(dropped)} in stored records, which then need a "backfill".`, "enum");
    const [old, now] = [innermost(field.type), innermost(twin.type)];
    if (old.kind === "object" && now.kind === "object")
      compareStored(comparison, path, old.fields, now.fields);
  }
}

/** A template that reads `self` gets the stored value, which no version translates. */
function findBypasses(comparison: Comparison, before: Resource, after: Resource): void {
  const { model, version } = comparison.after;
  const [old, now] = [
    lensOf(comparison.before.model, comparison.before.version, before.name),
    lensOf(model, version, after.name),
  ];
  const replies = routesOf(model, version).flatMap(({ operation, reply }) =>
    operation.resource === after.name ? [reply] : [],
  );
  const events = [...model.events.shapes].flatMap(([key, shape]) =>
    key.endsWith(` ${after.name}`) ? [shape] : [],
  );
  const read = membersRead(
    [
      ...replies.flatMap(expressionsOfMessage),
      ...events.flatMap((shape) => [...expressionsOfShape(shape), ...(shape.records?.values() ?? [])]),
      ...expressionsOf(after.shape),
    ],
    "self",
  );
  for (const { name, type } of after.fields.values()) {
    const former = before.fields.get(old.fieldOf(now.nameOf(name) ?? "") ?? "");
    if (!read.has(name) || former === undefined || isSame(toPlain(former.type), toPlain(type))) continue;
    if (isSame(toPlain(now.typeOf(name) ?? type), toPlain(type))) continue;
    const report = reporterFor(comparison, `${after.name}.${name}`, [
      "resources",
      after.name,
      "fields",
      name,
    ]);
    report("risky", 'is read by a template through "self", which "differs" does not translate.');
  }
}

/** Whether two steps do the same to the same field. One for listed values may have gained some. */
function isSameStep(before: Step, after: Step): boolean {
  const essence = (step: Step): JsonObject =>
    membersOf(step, ["stay", "newer", "older", "type", "standIn", "readOnly"]);
  const [old, now] = [essence(before), essence(after)];
  const grown = (key: string): Json => ({ ...(now[key] as JsonObject), ...(old[key] as JsonObject) });
  return isSame(before.kind === "values" ? { ...old, up: grown("up"), down: grown("down") } : old, now);
}

/** Where a new step makes a client read back something other than what it wrote. */
function describeLoss(step: Step, later: readonly Step[]): string | undefined {
  if (step.kind === "extra" && (step.type.kind !== "object" || step.type.fields.size > 0))
    return "is still accepted, but what clients send is not kept.";
  const isHidden = later.some(({ kind, path }) => kind === "drop" && isSame(path, step.path));
  if (step.kind === "fill" && !isHidden)
    return "is filled in where clients leave it unset, and replies show that.";
  if (step.kind === "values" && [...step.up].some(([sent, stored]) => step.down.get(stored) !== sent))
    return "is read back as another value where clients send one that is gone.";
  return step.kind === "convert"
    ? "is converted by expressions. Check them against the values that are stored."
    : undefined;
}

/** Compares the steps of a resource's records, or of an operation's input. */
export function compareSteps(
  comparison: Comparison,
  owner: string,
  had: readonly Step[],
  has: readonly Step[],
): void {
  const at = ["versions", "older", comparison.after.version.name, "differs"];
  if (!had.every((old) => has.some((now) => isSameStep(old, now))))
    reporterFor(
      comparison,
      owner,
      at,
    )("risky", 'is translated in another way: entries of "differs" were changed or taken out.');
  for (const [index, step] of has.entries()) {
    const loss = had.some((old) => isSameStep(old, step))
      ? undefined
      : describeLoss(step, has.slice(index + 1));
    const names = [owner, ...step.within.filter((name) => name !== EACH), ...step.path];
    if (loss !== undefined) reporterFor(comparison, names.join("."), ["versions", "older"])("risky", loss);
  }
}

export function compareKeeping(comparison: Comparison, before: Resource, after: Resource): void {
  compareStored(comparison, [after.name], before.fields, after.fields);
  findBypasses(comparison, before, after);
  const [had, has] = [
    comparison.before.version.records.get(before.name),
    comparison.after.version.records.get(after.name),
  ];
  compareSteps(comparison, after.name, had?.steps ?? [], has?.steps ?? []);
}
