import { serialize, type ASTNode } from "@marcbachmann/cel-js";
import { once } from "../model/once.js";
import type { Expression } from "../model/value.js";
import { language } from "./language.js";
import { toRunnableName } from "./standard.js";

export type Node = ASTNode;

/** The macros that bind a variable to each item of their receiver. */
export const LOOPS: ReadonlySet<string> = new Set([
  "all",
  "exists",
  "exists_one",
  "map",
  "filter",
  "count",
  "sum",
  "sortBy",
]);

/** Those that give items of their receiver. */
export const SELECTING: ReadonlySet<string> = new Set(["filter", "sortBy"]);

export function parseSource(source: string): Node {
  return language.parse(source).ast;
}

/** For text that was never checked, and may not be CEL. */
export function tryParse(source: string): Node | undefined {
  try {
    return parseSource(source);
  } catch {
    return undefined;
  }
}

/** For code that translates an expression. What it reads is in `reads`. */
export const treeOf = once(({ source }: Expression): Node => parseSource(source));

/** Changes the literals in a source, and apart from them the text that lies between. */
function rewrite(
  source: string,
  root: Node,
  between: (text: string) => string,
  literal: (text: string, node: Node) => string,
): string {
  let [done, at] = ["", 0];
  for (const node of [...walk(root)]
    .filter(({ op }) => op === "value")
    .toSorted((a, b) => a.start - b.start)) {
    done += between(source.slice(at, node.start)) + literal(source.slice(node.start, node.end), node);
    at = node.end;
  }
  return done + between(source.slice(at));
}

const COMMENT = /\/\/[^\n]*/g;

/** The source with spaces for its comments, so that every node keeps its place. */
export function blankComments(source: string, root: Node): string {
  return rewrite(
    source,
    root,
    (text) => text.replace(COMMENT, ({ length }) => " ".repeat(length)),
    (text) => text,
  );
}

/** The source on one line, with the same meaning. */
export function toLine(expression: Expression): string {
  return rewrite(
    expression.source,
    treeOf(expression),
    (text) => text.replace(COMMENT, "").replace(/\s*\n\s*/g, " "),
    (text, node) => (node.op === "value" && text.includes("\n") ? printLiteral(node) : text),
  ).trim();
}

/** The same for two trees of one meaning, however they were spaced and quoted. */
export function toSource(node: Node): string {
  return serialize(node);
}

export function childrenOf(node: Node): readonly Node[] {
  // oxlint-disable-next-line typescript/switch-exhaustiveness-check -- CEL's other operators are alike here
  switch (node.op) {
    case "value":
    case "id":
      return [];
    case ".":
    case ".?":
      return [node.args[0]];
    case "!_":
    case "-_":
      return [node.args];
    case "call":
      return node.args[1];
    case "rcall":
      return [node.args[1], ...node.args[2]];
    case "map":
      return node.args.flat();
    default:
      return node.args;
  }
}

export function* walk(node: Node): Generator<Node> {
  yield node;
  for (const child of childrenOf(node)) yield* walk(child);
}

/** The names along a plain path such as `self.owner.name`. */
export function pathOf(node: Node): string[] | undefined {
  if (node.op === "id") return [node.args];
  const parent = node.op === "." ? pathOf(node.args[0]) : undefined;
  return node.op === "." && parent !== undefined ? [...parent, node.args[1]] : undefined;
}

export function textOf(node: Node | undefined): string | undefined {
  return node?.op === "value" && typeof node.args === "string" ? node.args : undefined;
}

/** The member that a node selects by name, with a dot or a literal index, and what from. */
export function selectionOf(node: Node): { readonly owner: Node; readonly name: string } | undefined {
  if (node.op === "." || node.op === ".?") return { owner: node.args[0], name: node.args[1] };
  if (node.op !== "[]" && node.op !== "[?]") return undefined;
  const name = textOf(node.args[1]);
  return name === undefined ? undefined : { owner: node.args[0], name };
}

function printLiteral(node: Node & { op: "value" }): string {
  const value = node.args;
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "number") return `double(${JSON.stringify(String(value))})`;
  if (value === null || typeof value !== "object") return String(value);
  return value instanceof Uint8Array
    ? `b"${[...value].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("")}"`
    : `${String(value.valueOf())}u`;
}

/** Prints `a + b - c` or `a / b / c` flat: the library's parser runs out of stack on hundreds of brackets. */
function printChain(node: Node & { op: "+" | "-" | "/" }, print: (part: Node) => string): string {
  const [left, right] = node.args;
  const chained = node.op === "/" ? left.op === "/" : left.op === "+" || left.op === "-";
  const start = chained ? printChain(left as typeof node, print) : print(left);
  return `${start} ${node.op} ${node.op === "-" ? `_subtrahend(${print(right)})` : print(right)}`;
}

/** The source that actually runs: it calls what `standard.ts` corrects, and every turn of a loop is paid for. */
export function toRunnable(node: Node, replaced?: ReadonlyMap<Node, string>): string {
  const print = (part: Node): string => toRunnable(part, replaced);
  const all = (nodes: readonly Node[]): string => nodes.map(print).join(", ");
  const replacement = replaced?.get(node);
  if (replacement !== undefined) return replacement;
  // oxlint-disable-next-line typescript/switch-exhaustiveness-check -- CEL's other operators are alike here
  switch (node.op) {
    case "value":
      return printLiteral(node);
    case "id":
      return node.args;
    case ".":
    case ".?":
      return `${print(node.args[0])}${node.op}${node.args[1]}`;
    case "[]":
    case "[?]":
      return `${print(node.args[0])}${node.op.slice(0, -1)}_key(${print(node.args[1])})]`;
    case "!_":
      return `(!${print(node.args)})`;
    case "-_":
      // A literal may be larger than an int, to be compared with an exact amount.
      return `${node.args.op === "value" ? "" : "_range"}(-${print(node.args)})`;
    case "call":
      if (node.args[0] === "string") return `string(_text(${all(node.args[1])}))`;
      return `${toRunnableName(node.args[0])}(${all(node.args[1])})`;
    case "rcall": {
      const [name, receiver, args] = node.args;
      const printed = args.map((arg, index) =>
        LOOPS.has(name) && index > 0 ? `(step() ? dyn(${print(arg)}) : dyn(false))` : print(arg),
      );
      const [list, each] = [print(receiver), printed.join(", ")];
      if (name === "count") return each === "" ? `size(${list})` : `size(${list}.filter(${each}))`;
      if (name === "sum") return each === "" ? `sumOf(${list})` : `sumOf(${list}.map(${each}))`;
      if (name === "sortBy")
        return `_sorted(${list}.map(${printed[0]}, [dyn(${printed[0]}), ${printed[1]}]))`;
      return `${list}${toRunnableName(`.${name}`)}(${each})`;
    }
    case "in":
      return `(toPlain(${print(node.args[0])}) in toPlain(${print(node.args[1])}))`;
    case "list":
      return `[${all(node.args)}]`;
    case "map":
      return `_map([${node.args.map((entry) => `[${all(entry)}]`).join(", ")}])`;
    case "+":
    case "-":
    case "/":
      return `_range(${printChain(node, print)})`;
    case "<":
    case "<=":
    case ">":
    case ">=":
      return `(_order(${print(node.args[0])}) ${node.op} _order(${print(node.args[1])}))`;
    case "?:":
      return `(${print(node.args[0])} ? dyn(${print(node.args[1])}) : dyn(${print(node.args[2])}))`;
    default:
      return `(${print(node.args[0])} ${node.op} ${print(node.args[1])})`;
  }
}
