// Headers are mostly text joined with +, and are filled in for every request. Such an expression needs no CEL.
import { getOwn, isObject } from "../model/json.js";
import type { Expression } from "../model/value.js";
import type { Variables } from "./program.js";
import { parseSource, pathOf, textOf, type Node } from "./syntax.js";

/** Gives nothing where a value is missing, which CEL then has to judge. */
export type Join = (variables: Variables) => string | undefined;

/** Reads `variable.member`, if the variable is a plain object and the member is of this kind. */
function planMember(
  { variables: scope }: Expression,
  node: Node,
  kind: "string" | "integer",
): Join | undefined {
  const [root = "", name = "", ...rest] = pathOf(node) ?? [];
  const type = getOwn(scope, root);
  if (rest.length > 0 || type?.kind !== "object" || type.fields.get(name)?.type.kind !== kind)
    return undefined;
  return (variables) => {
    const holder = variables[root];
    const value = isObject(holder) ? getOwn(holder, name) : undefined;
    if (kind === "string") return typeof value === "string" ? value : undefined;
    return typeof value === "number" && Number.isSafeInteger(value) ? String(value) : undefined;
  };
}

function plan(expression: Expression, node: Node): Join | undefined {
  const text = textOf(node);
  if (text !== undefined) return () => text;
  if (node.op === "call") {
    const [name, [argument, ...more]] = node.args;
    return name === "string" && argument && more.length === 0
      ? planMember(expression, argument, "integer")
      : undefined;
  }
  if (node.op !== "+") return planMember(expression, node, "string");
  const [left, right] = [plan(expression, node.args[0]), plan(expression, node.args[1])];
  if (left === undefined || right === undefined) return undefined;
  return (variables) => {
    const start = left(variables);
    const end = right(variables);
    return start === undefined || end === undefined ? undefined : start + end;
  };
}

const joins = new WeakMap<Expression, Join>();
const NO_JOIN: Join = () => undefined;

/** The expression's text, if it only joins literals, text members and `string()` of integer members. */
export function join(expression: Expression, variables: Variables): string | undefined {
  let planned = joins.get(expression);
  if (planned === undefined)
    joins.set(expression, (planned = plan(expression, parseSource(expression.source)) ?? NO_JOIN));
  return planned(variables);
}
