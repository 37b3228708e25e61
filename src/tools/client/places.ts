// Finds where a reply's templates put a value, so that a client can read it back.
import { findReads } from "../../core/expression/reads.js";
import { treeOf, type Node } from "../../core/expression/syntax.js";
import {
  leavesOf,
  SPREAD_KEY,
  type Expression,
  type Leaf,
  type Template,
  type Templates,
} from "../../core/model/value.js";
import type { Place } from "./runtime/settings.js";

/** The leaves that objects lead to, each with its path. */
export function listLeaves(template: Template | undefined): [string[], Leaf][] {
  return leavesOf(template).flatMap(([path, leaf]): [string[], Leaf][] =>
    path.every((step) => typeof step === "string") ? [[path.filter((key) => key !== SPREAD_KEY), leaf]] : [],
  );
}

function withoutFallback(node: Node): Node {
  if (node.op !== "rcall") return node;
  const [method, receiver, [fallback]] = node.args;
  const isEmpty = fallback?.op === "value" && (fallback.args === "" || fallback.args === null);
  return method === "orValue" && isEmpty ? receiver : node;
}

/** Whether the expression is `name`, such as `page.next`, at most with text or null standing in for no value. */
function gives(expression: Expression, name: string): boolean {
  return findReads(withoutFallback(treeOf(expression))).some(
    ({ variable, path, use }) => use === "result" && [variable, ...path].join(".") === name,
  );
}

export function findPath(body: Template | undefined, ...names: readonly string[]): string[] | undefined {
  return listLeaves(body).find(
    ([, leaf]) => leaf.kind === "expression" && names.some((name) => gives(leaf.expression, name)),
  )?.[0];
}

export function findPlace(
  { body, headers }: { readonly body?: Template; readonly headers: Templates },
  ...names: readonly string[]
): Place | undefined {
  const path = findPath(body, ...names);
  const header = [...headers].find(([, template]) => findPath(template, ...names)?.length === 0)?.[0];
  return path === undefined ? (header === undefined ? undefined : { header }) : { path };
}

export function distinct<T>(values: readonly (T | undefined)[]): T[] {
  return [
    ...new Map(
      values.flatMap((value) => (value === undefined ? [] : [[JSON.stringify(value), value] as const])),
    ).values(),
  ];
}
