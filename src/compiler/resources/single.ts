// A resource of which each tenant has exactly one record. Nothing that a caller sends goes into making it.
import { soleIdOf, type Resource } from "../../core/model/resource.js";
import { isNeeded } from "../../core/model/value.js";
import type { Context } from "../language/context.js";
import type { ResourcesSpec } from "./resources.js";

export function checkSingle(
  { reporter }: Context,
  resource: Resource,
  spec: ResourcesSpec[string] = {},
): void {
  if (soleIdOf(resource) === undefined) return;
  const refuse = (within: readonly string[], message: string): undefined =>
    reporter.report(["resources", resource.name, ...within], "conflict", message, { onKey: true });
  const always = `Each tenant always has its one ${resource.name}`;
  if (spec.trash) refuse(["trash"], `${always}, so it has no trash.`);
  for (const name of ["create", "delete"])
    if (spec.operations?.[name]) refuse(["operations", name], `${always}, so it has no ${name}.`);
  for (const field of resource.fields.values()) {
    if (field.role === "data" && isNeeded({ ...field, readOnly: false }) && field.counter === undefined)
      refuse(["fields", field.name], `${always}, so the required "${field.name}" needs a "default".`);
    if (field.onDelete === "cascade")
      refuse(["fields", field.name, "onDelete"], `${always}, so nothing deletes it.`);
    if (field.shownOnce === true)
      refuse(["fields", field.name, "shownOnce"], `${always}, so no reply to create shows this.`);
  }
}
