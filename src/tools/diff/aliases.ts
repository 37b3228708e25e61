// Sees through what was only renamed: resources, fields, listed values and errors.
import {
  childrenOf,
  selectionOf,
  textOf,
  toRunnable,
  tryParse,
  type Node,
} from "../../core/expression/syntax.js";
import { isList, isObject, isSame, type Json } from "../../core/model/json.js";
import type { Comparison } from "./findings.js";

type Rename = (name: string) => string;

/** These are in the client's words already, so there a new name is a change. */
const TRANSLATED: ReadonlySet<unknown> = new Set(["record", "previous"]);

/** An expression as data. A literal is a name only as a whole, or as the resource in an operation's id. */
function renameInTree(node: Node, rename: Rename): Json {
  const selection = selectionOf(node);
  if (selection !== undefined) {
    const { owner, name } = selection;
    const kept = owner.op === "id" && TRANSLATED.has(owner.args);
    return [node.op.includes("?") ? ".?" : ".", renameInTree(owner, rename), kept ? name : rename(name)];
  }
  const text = textOf(node);
  if (text !== undefined) return rename(text).replace(/^\w+(?=\.\w+$)/, rename);
  if (node.op === "value" || node.op === "id") return [toRunnable(node)];
  const label = node.op === "call" || node.op === "rcall" ? node.args[0] : "";
  return [node.op, label, ...childrenOf(node).map((child) => renameInTree(child, rename))];
}

function renameIn(value: Json | undefined, rename: Rename): Json | undefined {
  const inWords = (text: string): string => {
    const whole = rename(text);
    return whole === text ? text.replace(/\w+/g, rename) : whole;
  };
  if (isList(value)) return value.map((item) => renameIn(item, rename) ?? null);
  if (isObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [inWords(key), renameIn(item, rename)]),
    );
  if (typeof value !== "string") return value;
  const root = value.startsWith("=") ? tryParse(value.slice(1)) : undefined;
  return root === undefined ? inWords(value) : { "=": renameInTree(root, rename) };
}

/** Whether two values are the same, but for names that changed. */
export function isEquivalent(
  { aliases }: Comparison,
  before: Json | undefined,
  after: Json | undefined,
): boolean {
  if (isSame(before, after)) return true;
  if (aliases.size === 0 || before === undefined || after === undefined) return false;
  const used = new Set<string>();
  const old = renameIn(before, (name) => {
    used.add(name);
    return name;
  });
  return isSame(
    old,
    renameIn(after, (name) => (used.has(name) ? name : (aliases.get(name) ?? name))),
  );
}
