// Warns of expressions that seem to want what `set` writes, and get the value from before it.
import { isReworked, listAwaited, listFieldUses } from "../../core/expression/awaited.js";
import type { Path } from "../../core/model/json.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import type { Field, Template } from "../../core/model/value.js";
import type { Context } from "../language/context.js";

function warn({ reporter }: Context, at: Path, name: string, hint: string): void {
  reporter.report(at, "unset_value", `"${name}" is read here before "set" writes it.`, {
    hint,
    warning: true,
  });
}

/** Whether a new record may have a value in the field ahead of `set`. */
function mayBeGiven(field: Field | undefined): boolean {
  return field?.readOnly !== true || field.default !== undefined || field.generate !== undefined;
}

/** Defaults, counters and first states come before the `set` of create. */
function checkDraft(context: Context, resource: Resource, { set }: Operation): void {
  const check = (at: Path, read: Iterable<string>): void => {
    for (const name of read)
      if (set.has(name) && !isReworked(resource, set, name))
        warn(context, at, name, `Fill "${name}" with a "default" in place of "set".`);
  };
  const readBy = (template: Template): Iterable<string> => listFieldUses(resource, template).keys();
  for (const { name, default: fallback, counter } of resource.fields.values()) {
    const at = ["resources", resource.name, "fields", name];
    if (fallback !== undefined) check([...at, "default"], readBy(fallback));
    if (counter !== undefined) check([...at, "counter"], counter.per);
  }
  for (const { field, initial } of resource.states)
    if (typeof initial === "object")
      check(
        ["states", resource.name, field, "initial"],
        readBy({ kind: "expression", expression: initial.expression }),
      );
}

export function checkSetOrder(context: Context, resource: Resource, operation: Operation, at: Path): void {
  const { set } = operation;
  const makes = operation.does === "makes";
  if (makes) checkDraft(context, resource, operation);
  for (const [name, template] of set) {
    const awaited = makes ? listAwaited(resource, set, name) : [];
    for (const [other, { followed, tested }] of listFieldUses(resource, template, ["self", "next"])) {
      if (other === name || !set.has(other)) continue;
      if (awaited.includes(other) && !mayBeGiven(resource.fields.get(other))) continue;
      if (!followed && (!makes || tested || isReworked(resource, set, other))) continue;
      const remedy = makes ? `make "${other}" readOnly, without a default` : "repeat its expression";
      warn(context, [...at, "set", name], other, `For the new value, ${remedy}.`);
    }
  }
}
