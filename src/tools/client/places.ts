// Finds where a reply's templates put a value, so that a client can read it back.
import { SPREAD_KEY, type Expression, type Template, type Templates } from "../../core/model/value.js";
import type { Place } from "./runtime/settings.js";

type Leaf = Extract<Template, { kind: "literal" | "expression" }>;

/** The leaves that objects lead to, each with its path. */
export function listLeaves(template: Template | undefined, path: readonly string[] = []): [string[], Leaf][] {
  if (template === undefined || template.kind === "list") return [];
  if (template.kind !== "object") return [[[...path], template]];
  return [...template.entries].flatMap(([key, entry]) =>
    listLeaves(entry, key === SPREAD_KEY ? path : [...path, key]),
  );
}

/** Whether the expression is `name`, such as `page.next`, at most with text or null standing in for no value. */
function gives({ source }: Expression, name: string): boolean {
  const bare = source.replace(/\s/g, "").replace(/\.orValue\((''|""|null)\)$/, "");
  return bare.replaceAll(".?", ".") === name;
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
