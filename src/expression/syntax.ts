import type { ASTNode } from "@marcbachmann/cel-js";
import { language } from "./language.js";

export type Node = ASTNode;

/** The macros that bind a variable to each item of their receiver. */
export const LOOPS: ReadonlySet<string> = new Set(["all", "exists", "exists_one", "map", "filter"]);

export function parseSource(source: string): Node {
  return language.parse(source).ast;
}

export function childrenOf(node: Node): readonly Node[] {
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

function printLiteral(node: Node & { op: "value" }): string {
  const value = node.args;
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "number") return `double(${JSON.stringify(String(value))})`;
  if (value === null || typeof value !== "object") return String(value);
  return value instanceof Uint8Array
    ? `b"${[...value].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("")}"`
    : `${String(value.valueOf())}u`;
}

/** The source that actually runs: patterns go to RE2, and every turn of a loop is paid for. */
export function toRunnable(node: Node): string {
  const all = (nodes: readonly Node[]): string => nodes.map(toRunnable).join(", ");
  switch (node.op) {
    case "value":
      return printLiteral(node);
    case "id":
      return node.args;
    case ".":
    case ".?":
      return `${toRunnable(node.args[0])}${node.op}${node.args[1]}`;
    case "[]":
    case "[?]":
      return `${toRunnable(node.args[0])}${node.op.slice(0, -1)}${toRunnable(node.args[1])}]`;
    case "!_":
    case "-_":
      return `(${node.op[0]}${toRunnable(node.args)})`;
    case "call":
      return `${node.args[0] === "timestamp" ? "toTimestamp" : node.args[0]}(${all(node.args[1])})`;
    case "rcall": {
      const [name, receiver, args] = node.args;
      const printed = args.map((arg, index) =>
        LOOPS.has(name) && index > 0 ? `(step() ? dyn(${toRunnable(arg)}) : dyn(false))` : toRunnable(arg),
      );
      return `${toRunnable(receiver)}.${name === "matches" ? "matchesRe2" : name}(${printed.join(", ")})`;
    }
    case "list":
      return `[${all(node.args)}]`;
    case "map":
      return `{${node.args.map(([key, value]) => `${toRunnable(key)}: ${toRunnable(value)}`).join(", ")}}`;
    case "?:":
      return `(${toRunnable(node.args[0])} ? dyn(${toRunnable(node.args[1])}) : dyn(${toRunnable(node.args[2])}))`;
    default:
      return `(${toRunnable(node.args[0])} ${node.op} ${toRunnable(node.args[1])})`;
  }
}
