// Backfills: their text as a database remembers it, what they read, and their types.
import { findReads, membersRead, readsMember, readsWhole } from "../../core/expression/reads.js";
import { SETTINGS } from "../../core/expression/settings.js";
import { parseSource, toRunnable, treeOf, tryParse } from "../../core/expression/syntax.js";
import type { Model } from "../../core/model/model.js";
import {
  ANY_JSON,
  COPY,
  expressionsOf,
  foldTemplate,
  objectOf,
  templateText,
  TIMESTAMP,
  type Expression,
  type Fields,
  type Template,
  type UserFunction,
  type Value,
  type ValueType,
} from "../../core/model/value.js";

function mapExpressions(template: Template, change: (expression: Expression) => Expression): Template {
  return foldTemplate(template, { ...COPY, expression: (one, path) => COPY.expression(change(one), path) });
}

/** A spec is checked without its database, so `old` has no type until now. It has the `fields`. */
export function bindBackfill(template: Template, old: ValueType, fields: Fields): Template {
  return mapExpressions(template, (expression) => {
    const { path, variables } = expression;
    const typed = { ...expression, variables: { ...variables, old } };
    if (path?.[0] !== "old") return typed;
    const field = path.length === 2 ? fields.get(path[1] ?? "") : undefined;
    if (field !== undefined) return { ...typed, type: field.type };
    // As with any bare path, one that ends at an unset value gives nothing.
    const steps = path.slice(1).map((step) => `.?${step}`);
    const source = `old${steps.join("")}`;
    return { ...typed, path: undefined, source, reads: findReads(parseSource(source)) };
  });
}

/** Gives a remembered backfill today's values of the settings that it reads. Nothing if one has none. */
export function bindSettings(template: Template, settings: Model["settings"]): Template | undefined {
  const names = [...membersRead(expressionsOf(template), SETTINGS)];
  if (names.length === 0) return template;
  const { values = {} } = settings?.deployment ?? {};
  const read = names.flatMap((name) => settings?.declared.get(name) ?? []);
  if (read.filter(({ name, required }) => !required || values[name] !== undefined).length < names.length)
    return undefined;
  const type = objectOf(Object.fromEntries(read.map((one) => [`${one.name}?`, one.type])));
  return mapExpressions(template, (expression) => ({ ...expression, settings: { type, values } }));
}

function toLeaf(text: string, functions?: readonly UserFunction[]): Template | undefined {
  try {
    if (!text.startsWith("=")) return { kind: "literal", value: JSON.parse(text) as Value };
    const source = text.slice(1);
    const reads = findReads(parseSource(source));
    const typing = { type: ANY_JSON, variables: { now: TIMESTAMP }, reads, optional: true };
    return { kind: "expression", expression: { source, place: "an earlier backfill", functions, ...typing } };
  } catch {
    return undefined;
  }
}

/** How the text of a template can go, as far as its first comma. */
const OPENING = String.raw`(?:[=[{"]|(?:-?\d\S*|true|false|null)$)`;
const [ITEM, MEMBER] = [new RegExp(`^${OPENING}`), new RegExp(`^.*: ${OPENING}`)];

/** Only a comment can swallow a stray bracket. */
function endsInComment(template: Template): boolean {
  return template.kind === "expression" && tryParse(`${template.expression.source})`) !== undefined;
}

/** Undoes `templateText`. */
export function parseTemplate(text: string, functions?: readonly UserFunction[]): Template | undefined {
  const leaf = toLeaf(text, functions);
  const isObject = text.startsWith("{");
  if (leaf !== undefined || !text.endsWith(isObject ? "}" : "]") || text.startsWith("=")) return leaf;
  const entries: [string, Template][] = [];
  let pending: string | undefined;
  const pieces = text.slice(1, -1).split(", ");
  // A comma ends an entry only if what stands before it is whole. In a comment, another entry must follow too.
  for (const [index, piece] of pieces.entries()) {
    pending = pending === undefined ? piece : `${pending}, ${piece}`;
    const colon = pending.indexOf(": ");
    const entry = parseTemplate(isObject ? pending.slice(colon + 2) : pending, functions);
    const next = pieces[index + 1];
    if (entry === undefined) continue;
    if (next !== undefined && endsInComment(entry) && !(isObject ? MEMBER : ITEM).test(next)) continue;
    entries.push([pending.slice(0, colon), entry]);
    pending = undefined;
  }
  if (pending !== undefined) return undefined;
  return isObject
    ? { kind: "object", entries: new Map(entries) }
    : { kind: "list", items: entries.map(([, item]) => item) };
}

/** Whether the texts of two backfills differ only in spacing, quotes and brackets. */
export function isSameBackfill(one: string | undefined, other: string | undefined): boolean {
  if (one === undefined || other === undefined) return false;
  const normal = (text: string): string => {
    const template = parseTemplate(text);
    const print = (part: Expression): Expression => ({
      ...part,
      source: toRunnable(treeOf(part)),
    });
    return template === undefined ? text : templateText(mapExpressions(template, print));
  };
  return one === other || normal(one) === normal(other);
}

/** The fields of `old` that a backfill reads. Where it takes the record whole, that is `all`. */
export function listReads(backfill: Template | undefined, all: readonly string[]): string[] {
  const expressions = expressionsOf(backfill);
  return [...membersRead(expressions, "old"), ...(readsWhole(expressions, "old") ? all : [])];
}

export function readsField(backfill: Template | undefined, name: string): boolean {
  return readsMember(expressionsOf(backfill), "old", [name]);
}
