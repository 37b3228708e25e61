// Which of a record's own fields a template reads, and so which values of a new record wait for which.
import { memberOf, type Resource } from "../model/resource.js";
import { expressionsOf, type Field, type Template, type Templates } from "../model/value.js";
import { targetsOf } from "../model/walk.js";

/** How one field is read, in any of its uses. */
export interface FieldUse {
  /** Whether it is set is asked, by `has` or `.?`. */
  tested: boolean;
  /** It is a ref, and its record is read. */
  followed: boolean;
  /** It is the whole of an expression. */
  copied: boolean;
}

/** The stored fields that it reads of the `variables`, through computed fields too. */
export function listFieldUses(
  resource: Resource,
  template: Template,
  variables: readonly string[] = ["self"],
): Map<string, FieldUse> {
  const uses = new Map<string, FieldUse>();
  const entered = new Set<Field>();
  const enter = (part: Template, roots: readonly string[]): void => {
    for (const { variable = "", path, tested, use } of expressionsOf(part).flatMap(({ reads }) => reads)) {
      const field = roots.includes(variable) && path.length === 1 && memberOf(resource, path[0] ?? "");
      if (!field || field.children !== undefined || entered.has(field)) continue;
      if (field.computed !== undefined) {
        entered.add(field);
        enter(field.computed, ["self"]);
        continue;
      }
      const known = uses.get(field.name) ?? { tested: false, followed: false, copied: false };
      known.tested ||= tested;
      known.followed ||= use === "step" && targetsOf(field.type).length > 0;
      known.copied ||= use === "result";
      uses.set(field.name, known);
    }
  };
  enter(template, variables);
  return uses;
}

/** Whether the entry of `set` for a field works from what was sent for it. */
export function isReworked(resource: Resource, set: Templates, name: string): boolean {
  const template = set.get(name);
  return template !== undefined && listFieldUses(resource, template, ["self", "input"]).has(name);
}

/** The fields of a create's `set` whose values its entry `name` needs, where the new record lacks them. */
export function listAwaited(resource: Resource, set: Templates, name: string): string[] {
  const template = set.get(name);
  return [...(template === undefined ? [] : listFieldUses(resource, template))].flatMap(([other, read]) => {
    if (other === name || !set.has(other)) return [];
    const sendable = resource.fields.get(other)?.readOnly !== true && !read.followed;
    // To ask what a request sent makes sense, and has an answer even where it sent nothing.
    const asksWhatWasSent = (read.tested || read.copied) && (sendable || isReworked(resource, set, other));
    return asksWhatWasSent ? [] : [other];
  });
}
