// Finds the paths that an expression reads. Each carries the result, so nothing has to search its text.
import type { Expression, Read } from "../model/value.js";
import { childrenOf, LOOPS, selectionOf, type Node } from "./syntax.js";

export function findReads(root: Node): Read[] {
  const reads: Read[] = [];
  const note = (read: Read): Read => {
    reads.push(read);
    return read;
  };
  /** Gives the read that `node` itself is, if it is one. `locals` are the variables of the macros around it. */
  const visit = (
    node: Node,
    locals: readonly string[],
    use: Read["use"],
    asked = false,
  ): Read | undefined => {
    if (node.op === "id")
      return locals.includes(node.args)
        ? undefined
        : note({ variable: node.args, path: [], tested: false, use });
    const selection = selectionOf(node);
    if (selection !== undefined) {
      const { variable, path = [] } = visit(selection.owner, locals, "step") ?? {};
      const tested = asked || node.op === ".?" || node.op === "[?]";
      return note({ variable, path: [...path, selection.name], tested, use });
    }
    const children = childrenOf(node);
    const hasReceiver = node.op === "rcall" || node.op === "[]" || node.op === "[?]";
    const macro = node.op === "rcall" && (LOOPS.has(node.args[0]) || node.args[0] === "bind") && node.args[0];
    const own = macro && children[1]?.op === "id" ? children[1].args : undefined;
    // The value in `cel.bind(NAME, VALUE, BODY)` does not see the name yet.
    const firstInside = macro === "bind" ? 3 : 2;
    for (const [index, child] of children.entries()) {
      if (own !== undefined && index === 1) continue;
      const within = own !== undefined && index >= firstInside ? [...locals, own] : locals;
      const isTest = node.op === "call" && node.args[0] === "has";
      visit(child, within, hasReceiver && index === 0 ? "receiver" : "operand", isTest);
    }
    return undefined;
  };
  visit(root, [], "result");
  return reads;
}

/** Whether `node` reads the variable `name`. */
export function mentions(node: Node, name: string): boolean {
  return findReads(node).some(({ variable }) => variable === name);
}

/** The members of a variable that are read by name, or `whole` where any of them may be. */
export function membersRead(expressions: readonly Expression[], name: string): ReadonlySet<string> | "whole" {
  const own = expressions.flatMap(({ reads }) => reads).filter(({ variable }) => variable === name);
  if (own.some(({ path, use }) => path.length === 0 && use !== "step")) return "whole";
  return new Set(own.flatMap(({ path }) => path.slice(0, 1)));
}

/** Whether one of these members of a variable may be read. */
export function readsMember(
  expressions: readonly Expression[],
  variable: string,
  members: readonly string[],
): boolean {
  const read = membersRead(expressions, variable);
  return read === "whole" || members.some((name) => read.has(name));
}

/** The variable and members that are the whole of an expression, however they are selected. */
export function resultPath(reads: readonly Read[]): string[] | undefined {
  const { variable, path = [] } = reads.find(({ use }) => use === "result") ?? {};
  return variable === undefined ? undefined : [variable, ...path];
}
