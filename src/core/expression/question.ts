// Recognises the parts of an expression that ask something of a record's children.
import type { Children, Expression, Field, ValueType } from "../model/value.js";
import { fieldOf } from "./inspect.js";
import type { Lookup } from "./lookup.js";
import { childrenOf, LOOPS, pathOf, type Node } from "./syntax.js";

export interface Loop {
  readonly variable: string;
  readonly body: Node;
}

interface Call {
  readonly kind: "count" | "exists" | "all" | "sum" | "filter";
  readonly list: Node;
  readonly loop?: Loop;
}

/** `PARENT.FIELD`, which is its `list`, any number of filters, and what is asked of the result. */
export interface Question extends Call {
  readonly node: Node;
  readonly parent: Node;
  readonly children: Children;
  readonly filters: readonly Loop[];
}

function readCall(node: Node): Call | undefined {
  if (node.op === "call" && node.args[0] === "size")
    return node.args[1][0] && { kind: "count", list: node.args[1][0] };
  if (node.op !== "rcall") return undefined;
  const [name, list, [variable, body, extra]] = node.args;
  if (variable === undefined)
    return name === "size" || name === "count" ? { kind: "count", list } : undefined;
  const kind = (["count", "exists", "all", "sum", "filter"] as const).find((known) => known === name);
  if (kind === undefined || variable.op !== "id" || body === undefined || extra !== undefined)
    return undefined;
  return { kind, list, loop: { variable: variable.args, body } };
}

function findChildren(
  expression: Expression,
  resources: Lookup["resources"],
  node: Node,
): Children | undefined {
  const [root = "", ...names] = pathOf(node) ?? [];
  let type: ValueType | undefined = expression.variables[root];
  let field: Field | undefined;
  for (const name of names) type = (field = type && fieldOf(type, name, resources))?.type;
  // A read rule is applied where the field is read in the usual way.
  return field?.read === undefined ? field?.children : undefined;
}

export function readQuestion(
  expression: Expression,
  resources: Lookup["resources"],
  node: Node,
): Question | undefined {
  const call = readCall(node);
  if (call === undefined) return undefined;
  const filters: Loop[] = [];
  let { list } = call;
  for (let inner = readCall(list); inner?.kind === "filter" && inner.loop; inner = readCall(list)) {
    filters.unshift(inner.loop);
    list = inner.list;
  }
  const children = findChildren(expression, resources, list);
  if (children === undefined || list.op !== ".") return undefined;
  return { ...call, node, list, parent: list.args[0], children, filters };
}

/** The operands in which to look for questions. The inside of a loop has variables of its own, which an answer would not see. */
export function listOpenParts(node: Node): Node[] {
  const binds = node.op === "rcall" && (LOOPS.has(node.args[0]) || node.args[0] === "bind");
  return childrenOf(node).slice(0, binds ? 1 : undefined);
}
