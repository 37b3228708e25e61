// Finds the paths that an expression reads. Each carries the result, so nothing has to search its text.
import type { Expression, Read } from "../model/value.js";
import { childrenOf, LOOPS, selectionOf, type Node } from "./syntax.js";

/** Whether an operand may go unevaluated, or its failure be outweighed. */
function isAvoidable({ op }: Node, index: number): boolean {
  return op === "&&" || op === "||" || (index > 0 && ["?:", "rcall", "[?]"].includes(op));
}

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
    certain: boolean,
    use: Read["use"],
    asked = false,
  ): Read | undefined => {
    if (node.op === "id")
      return locals.includes(node.args)
        ? undefined
        : note({ variable: node.args, path: [], tested: false, indexed: false, certain, use });
    const indexed = node.op === "[]" || node.op === "[?]";
    const selection = selectionOf(node);
    if (selection !== undefined) {
      const { variable, path = [] } = visit(selection.owner, locals, certain, "step") ?? {};
      const tested = asked || node.op === ".?" || node.op === "[?]";
      return note({ variable, path: [...path, selection.name], tested, indexed, certain, use });
    }
    const children = childrenOf(node);
    const macro = node.op === "rcall" && (LOOPS.has(node.args[0]) || node.args[0] === "bind") && node.args[0];
    const own = macro && children[1]?.op === "id" ? children[1].args : undefined;
    // The value in `cel.bind(NAME, VALUE, BODY)` does not see the name yet.
    const firstInside = macro === "bind" ? 3 : 2;
    for (const [index, child] of children.entries()) {
      if (own !== undefined && index === 1) continue;
      const within = own !== undefined && index >= firstInside ? [...locals, own] : locals;
      const role = (indexed || node.op === "rcall") && index === 0 ? "receiver" : "operand";
      const isTest = node.op === "call" && node.args[0] === "has";
      visit(child, within, certain && !isAvoidable(node, index), role, isTest);
    }
    return undefined;
  };
  visit(root, [], true, "result");
  return reads;
}

/** Whether `node` reads the variable `name`. */
export function mentions(node: Node, name: string): boolean {
  return findReads(node).some(({ variable }) => variable === name);
}

export function readsOf(expressions: readonly Expression[], variable: string): Read[] {
  return expressions.flatMap(({ reads }) => reads).filter((read) => read.variable === variable);
}

/** The members of a variable that are read by name. */
export function membersRead(expressions: readonly Expression[], variable: string): Set<string> {
  return new Set(readsOf(expressions, variable).flatMap(({ path }) => path.slice(0, 1)));
}

/** Whether a variable is used as a whole, so that any of its members may be read. */
export function readsWhole(expressions: readonly Expression[], variable: string): boolean {
  return readsOf(expressions, variable).some(({ path, use }) => path.length === 0 && use !== "step");
}

/** Whether one of these members of a variable may be read. */
export function readsMember(
  expressions: readonly Expression[],
  variable: string,
  members: readonly string[],
): boolean {
  const named = membersRead(expressions, variable);
  return readsWhole(expressions, variable) || members.some((name) => named.has(name));
}

/** Every member that is named, whatever it is a member of, and whether any use goes on into its value. */
export function namesRead(expressions: readonly Expression[]): Map<string, { readonly entered: boolean }> {
  const names = new Map<string, { entered: boolean }>();
  for (const { path, use } of expressions.flatMap(({ reads }) => reads)) {
    const name = path.at(-1);
    if (name !== undefined && names.get(name)?.entered !== true)
      names.set(name, { entered: use === "step" || use === "receiver" });
  }
  return names;
}
