// Joins text without entering CEL, as every reply does for its rate limit's headers.
// `node bench/joined.js` measures what that saves.
import { getOwn, isObject } from "../model/json.js";
import { once } from "../model/once.js";
import type { Expression } from "../model/value.js";
import type { Variables } from "./program.js";
import { pathOf, textOf, treeOf, type Node } from "./syntax.js";

/** Gives nothing where a value is missing or of another type, which CEL then has to judge. */
type Piece = (variables: Variables) => string | undefined;

/** A literal, the text `variable.member` of a plain object, or `string()` of such an integer. */
function planPiece({ variables: scope }: Expression, node: Node): Piece | undefined {
  const text = textOf(node);
  if (text !== undefined) return () => text;
  const [number] = node.op === "call" && node.args[0] === "string" ? node.args[1] : [];
  const [root = "", name = "", ...rest] = pathOf(number ?? node) ?? [];
  const holder = getOwn(scope, root);
  const kind = holder?.kind === "object" && rest.length === 0 && holder.fields.get(name)?.type.kind;
  if (kind !== (number === undefined ? "string" : "integer")) return undefined;
  return (variables) => {
    const members = variables[root];
    const value = isObject(members) ? getOwn(members, name) : undefined;
    if (number === undefined) return typeof value === "string" ? value : undefined;
    return typeof value === "number" && Number.isSafeInteger(value) ? String(value) : undefined;
  };
}

function termsOf(node: Node): Node[] {
  return node.op === "+" ? node.args.flatMap(termsOf) : [node];
}

const piecesOf = once((expression: Expression) =>
  termsOf(treeOf(expression)).map((term) => planPiece(expression, term)),
);

/** The text of an expression that only joins such pieces with `+`. Otherwise nothing. */
export function joinText(expression: Expression, variables: Variables): string | undefined {
  let text = "";
  for (const piece of piecesOf(expression)) {
    const next = piece?.(variables);
    if (next === undefined) return undefined;
    text += next;
  }
  return text;
}
