// Warns of steps that would pass for another reason than their author has in mind.
import { findReads } from "../../core/expression/reads.js";
import { tryParse } from "../../core/expression/syntax.js";
import { PATH_PARAMETER } from "../../core/model/endpoints.js";
import { isList, isObject, type Json, type Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { findClosest } from "../../core/model/suggest.js";
import type { Field } from "../../core/model/value.js";
import { membersIn } from "../../core/model/walk.js";
import { mapLeaves } from "../../core/versions/paths.js";
import { fieldsOf, routesOf } from "../../core/versions/view.js";
import type { Reporter } from "../../compiler/language/reporter.js";
import { listExpressions } from "./expressions.js";
import type { Step } from "./format.js";
import { aimOf, findEntries, versionOf } from "./routes.js";

/** Of every field and input, in any version. */
const namesOf = once((model: Model): Set<string> => {
  const versions = [...model.versions.all.values()];
  const fields: Field[] = [
    ...versions.flatMap((version) =>
      [...model.resources.keys()].flatMap((name) => [...fieldsOf(model, version, name).values()]),
    ),
    ...[...model.operations.values()].flatMap(({ input }) => [...input.values()]),
  ];
  return new Set(
    fields
      .flatMap((field) => [field, ...membersIn(field.type)])
      .flatMap(({ name, wireName = name }) => [name, wireName]),
  );
});

function listNulls(tree: Json | undefined, at: Path): [name: string, at: Path][] {
  if (isList(tree)) return tree.flatMap((item, index) => listNulls(item, [...at, index]));
  if (!isObject(tree)) return [];
  return Object.entries(tree).flatMap(([key, part]) =>
    part === null ? [[key, [...at, key]]] : listNulls(part, [...at, key]),
  );
}

/** The names that no reply contradicts, however they are spelt. */
function listUnchecked({ expect = {}, input = {} }: Step): [name: string, at: Path][] {
  const tested = listExpressions(expect).flatMap(([text, at]) => {
    const root = tryParse(text.slice(1));
    const reads = root === undefined ? [] : findReads(root).filter((read) => read.tested);
    return reads.map(({ path }): [string, Path] => [path.at(-1) ?? "", ["expect", ...at]]);
  });
  const refused = (expect.error ?? expect.status) === undefined ? [] : Object.keys(input);
  return [
    ...listNulls({ body: expect.body ?? {}, record: expect.record ?? {} }, ["expect"]),
    ...tested,
    ...refused.map((name): [string, Path] => [name, ["input", name]]),
  ];
}

/** `names` are those that earlier steps have given. */
export function warnOfDoubts(
  model: Model,
  reporter: Reporter,
  names: ReadonlySet<string>,
  step: Step,
  at: Path,
): void {
  const warn = (where: Path, message: string, meant: string): void =>
    reporter.report([...at, ...where], "unknown_name", message, {
      hint: `Did you mean "${meant}"?`,
      warning: true,
    });
  mapLeaves({ ...step, description: undefined }, [], (leaf, where) => {
    const text =
      typeof leaf === "string" && !model.operations.has(leaf) && !model.events.types.has(leaf) ? leaf : "";
    const [, name = ""] = /^(\w+)(?:\.\w+|\[\d+\])+$/.exec(text) ?? [];
    if (names.has(name) || name === "got" || name === "callers")
      warn(where, 'This is plain text, as it has no "=".', `=${text}`);
    return leaf;
  });
  for (const [name, where] of listUnchecked(step).filter(([one]) => !namesOf(model).has(one))) {
    const meant = findClosest(name, namesOf(model));
    if (meant !== undefined) warn(where, `The spec has no field "${name}".`, meant);
  }
  const { method, path } = aimOf(model, step);
  if (step.request === undefined || findEntries(model, method, path).length > 0) return;
  const own = routesOf(model, versionOf(model, step)).filter((route) => route.method === method);
  const segments = path.split("/");
  const fill = (pattern: string): string =>
    pattern
      .split("/")
      .map((part, index) => (part.search(PATH_PARAMETER) < 0 ? part : segments[index]))
      .join("/");
  const meant = findClosest(
    path,
    own.map((route) => fill(route.path)),
  );
  if (meant !== undefined && meant !== path)
    warn(["request"], `No route has this path.`, `${method} ${meant}`);
}
