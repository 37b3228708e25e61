// Which of a record's own fields a template reads, and so which values of a new record wait for which.
import { memberOf, type Resource } from "../model/resource.js";
import { expressionsOf, targetsOf, type Template, type Templates } from "../model/value.js";
import { childrenOf, parseSource, type Node } from "./syntax.js";

/** How one field is read, in any of its uses. */
export interface Read {
  /** Whether it is set is asked, by `has` or `.?`. */
  tested: boolean;
  /** It is a ref, and its record is read. */
  followed: boolean;
  /** It is the whole of an expression. */
  copied: boolean;
}

/** The stored fields that it reads of the `variables`, through computed fields too. */
export function listReads(
  resource: Resource,
  template: Template,
  variables: readonly string[] = ["self"],
): Map<string, Read> {
  const reads = new Map<string, Read>();
  const entered = new Set<string>();
  const enter = (part: Template, roots: readonly string[]): void => {
    for (const { source } of expressionsOf(part)) visit(parseSource(source), undefined, roots);
  };
  const visit = (node: Node, parent: Node | undefined, roots: readonly string[]): void => {
    for (const child of childrenOf(node)) visit(child, node, roots);
    if (node.op !== "." && node.op !== ".?") return;
    const [owner, name] = node.args;
    const field = owner.op === "id" && roots.includes(owner.args) ? memberOf(resource, name) : undefined;
    if (field === undefined || entered.has(name)) return;
    if (field.computed !== undefined) {
      entered.add(name);
      return enter(field.computed, ["self"]);
    }
    if (field.children !== undefined) return;
    const read = reads.get(name) ?? { tested: false, followed: false, copied: false };
    read.tested ||= node.op === ".?" || (parent?.op === "call" && parent.args[0] === "has");
    read.followed ||= (parent?.op === "." || parent?.op === ".?") && targetsOf(field.type).length > 0;
    read.copied ||= parent === undefined;
    reads.set(name, read);
  };
  enter(template, variables);
  return reads;
}

/** Whether the entry of `set` for a field works from what was sent for it. */
export function isReworked(resource: Resource, set: Templates, name: string): boolean {
  const template = set.get(name);
  return template !== undefined && listReads(resource, template, ["self", "input"]).has(name);
}

/** The fields of a create's `set` whose values its entry `name` needs, where the new record lacks them. */
export function listAwaited(resource: Resource, set: Templates, name: string): string[] {
  const template = set.get(name);
  return [...(template === undefined ? [] : listReads(resource, template))].flatMap(([other, read]) => {
    if (other === name || !set.has(other)) return [];
    const sendable = resource.fields.get(other)?.readOnly !== true && !read.followed;
    // To ask what a request sent makes sense, and has an answer even where it sent nothing.
    const asksWhatWasSent = (read.tested || read.copied) && (sendable || isReworked(resource, set, other));
    return asksWhatWasSent ? [] : [other];
  });
}
