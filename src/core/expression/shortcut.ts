// Replies and headers are filled in for every request, and are mostly variables, or text joined with +.
// Such an expression needs no CEL.
import { getOwn, isObject, type Json } from "../model/json.js";
import { once } from "../model/once.js";
import type { Expression, ValueType } from "../model/value.js";
import { isVerbatim } from "../values/write.js";
import type { Variables } from "./program.js";
import { pathOf, textOf, treeOf, type Node } from "./syntax.js";

/** Gives nothing where a value is missing, which the full evaluation then has to judge. */
type Shortcut<T = Json> = (variables: Variables) => T | undefined;

/** Reads `variable`, or `variable.member` of a plain object, if its type is one that `fits`. */
function planPath(
  { variables: scope }: Expression,
  [root = "", name, ...rest]: readonly string[] = [],
  fits: (type: ValueType) => boolean,
): Shortcut | undefined {
  const holder = getOwn(scope, root);
  const type =
    name === undefined ? holder : holder?.kind === "object" ? holder.fields.get(name)?.type : undefined;
  if (rest.length > 0 || type === undefined || !fits(type)) return undefined;
  if (name === undefined) return (variables) => variables[root];
  return (variables) => {
    const members = variables[root];
    return isObject(members) ? getOwn(members, name) : undefined;
  };
}

/** The pieces of a text that only joins literals, text members and `string()` of integer members. */
function planPieces(expression: Expression, node: Node): (Shortcut<string> | undefined)[] {
  const text = textOf(node);
  if (text !== undefined) return [(): string => text];
  if (node.op === "+") return node.args.flatMap((side) => planPieces(expression, side));
  const [number] =
    node.op === "call" && node.args[0] === "string" && node.args[1].length === 1 ? node.args[1] : [];
  const wanted = number === undefined ? "string" : "integer";
  const read = planPath(expression, pathOf(number ?? node), ({ kind }) => kind === wanted);
  if (read === undefined) return [undefined];
  return [
    (variables): string | undefined => {
      const value = read(variables);
      if (number === undefined) return typeof value === "string" ? value : undefined;
      return typeof value === "number" && Number.isSafeInteger(value) ? String(value) : undefined;
    },
  ];
}

function plan(expression: Expression): Shortcut | undefined {
  // A ref may be given as its whole record, and is shown as its id.
  if (expression.path !== undefined)
    return planPath(expression, expression.path, (type) => type.kind !== "ref" && isVerbatim(type));
  const pieces = planPieces(expression, treeOf(expression));
  if (!pieces.every((piece) => piece !== undefined)) return undefined;
  return (variables) => {
    let text = "";
    for (const piece of pieces) {
      const next = piece(variables);
      if (next === undefined) return undefined;
      text += next;
    }
    return text;
  };
}

/** Evaluates for the wire. */
export const shortcutOf = once(
  (expression: Expression): Shortcut => plan(expression) ?? ((): undefined => undefined),
);
