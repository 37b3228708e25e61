// Compares any piece of two models as plain data. What no rule speaks for is risky, so that a key which is
// added to the model later can never pass as safe.
import { toLine } from "../../core/expression/syntax.js";
import { isList, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import type { Expression } from "../../core/model/value.js";
import { isEquivalent } from "./aliases.js";
import type { Comparison, Report, Severity } from "./findings.js";

/** They say where something was written, or are for people. */
const INERT: ReadonlySet<string> = new Set(["place", "description", "dependencies"]);

function mapEntries(entries: Iterable<[unknown, unknown]>): JsonObject {
  return Object.fromEntries([...entries].map(([key, value]) => [String(key), toPlain(value)]));
}

/** Maps become objects, templates the trees that were written, and an operation its id. */
export function toPlain(value: unknown): Json | undefined {
  if (typeof value === "function") return undefined;
  if (value === Infinity) return Number.MAX_VALUE;
  if (typeof value !== "object" || value === null) return value as Json | undefined;
  if (value instanceof Map) return mapEntries(value as Map<unknown, unknown>);
  if (value instanceof Set || Array.isArray(value))
    return [...(value as unknown[])].map((item) => toPlain(item) ?? null);
  if (value instanceof RegExp) return String(value);
  const node = value as Record<string, unknown>;
  if (typeof node.source === "string" && "variables" in node) return `=${toLine(value as Expression)}`;
  if (node.kind === "literal") return node.value as Json;
  if (node.kind === "expression") return toPlain(node.expression);
  if (node.kind === "list" && "items" in node) return toPlain(node.items);
  if (node.kind === "object" && "entries" in node) return toPlain(node.entries);
  if ("effects" in node && typeof node.id === "string") return node.id;
  if ("operations" in node && "createdField" in node) return node.name as string;
  return membersOf(node);
}

/** An object's own members, where `toPlain` might give only its name. */
export function membersOf(node: object, without: readonly string[] = []): JsonObject {
  return mapEntries(Object.entries(node).filter(([key]) => !INERT.has(key) && !without.includes(key)));
}

/** A severity, perhaps with what follows from the change. Nothing means: look inside. */
export type Verdict = Severity | readonly [Severity, string] | "ignore" | undefined;
export type Rule = Verdict | ((before: Json | undefined, after: Json | undefined) => Verdict);

/** By path with dots. `*` is one key, and `**` at the end is anything below. The first match decides. */
export type Rules = Readonly<Record<string, Rule>>;

function findRule(rules: Rules, path: readonly string[]): Rule {
  const pattern = Object.keys(rules).find((written) => {
    const steps = written.split(".");
    const fits = steps.at(-1) === "**" ? path.length >= steps.length - 1 : path.length === steps.length;
    return fits && steps.every((step, index) => step.startsWith("*") || step === path[index]);
  });
  return pattern === undefined ? undefined : rules[pattern];
}

function show(value: Json): string {
  const text = JSON.stringify(value);
  return text.length > 90 ? `${text.slice(0, 89)}…` : text;
}

function describe(name: string, before: Json | undefined, after: Json | undefined): string {
  if (before === undefined) return `now has ${name}${isObject(after) ? "" : `: ${show(after ?? null)}`}`;
  if (after === undefined) return `no longer has ${name}`;
  if (!isList(before) || !isList(after)) return `changes ${name} from ${show(before)} to ${show(after)}`;
  const [lost, gained] = [missingFrom(after, before), missingFrom(before, after)];
  if (lost.length > 0 === gained.length > 0) return `changes ${name} from ${show(before)} to ${show(after)}`;
  return lost.length > 0 ? `drops ${show(lost)} from ${name}` : `adds ${show(gained)} to ${name}`;
}

export function comparePlain(
  comparison: Comparison,
  report: Report,
  before: Json | undefined,
  after: Json | undefined,
  rules: Rules = {},
  path: readonly string[] = [],
): void {
  if (isSame(before, after)) return;
  const rule = findRule(rules, path);
  const verdict = typeof rule === "function" ? rule(before, after) : rule;
  if (verdict === "ignore") return;
  // A renamed word may stand in a rule or a template's expression, but never in what a client sees.
  const severity = typeof verdict === "object" ? verdict[0] : (verdict ?? "risky");
  if (verdict === undefined && isObject(before) && isObject(after)) {
    const aliased =
      path.length > 0 &&
      rule === undefined &&
      !Object.keys(rules).some((key) => key.startsWith(`${path[0]}.`));
    if (aliased && isEquivalent(comparison, before, after)) return;
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)]))
      comparePlain(comparison, report, before[key], after[key], rules, [...path, key]);
  } else if (severity === "breaking" || !isEquivalent(comparison, before, after)) {
    const unknown = verdict === undefined ? "Check what clients make of it" : undefined;
    const consequence = typeof verdict === "object" ? verdict[1] : unknown;
    report(
      severity,
      `${describe(path.join("."), before, after)}.${consequence ? ` ${consequence}.` : ""}`,
      path,
    );
  }
}

export function missingFrom(list: Json | undefined, items: Json | undefined): Json[] {
  return (isList(items) ? items : []).filter(
    (item) => !isList(list) || !list.some((other) => isSame(item, other)),
  );
}

/** For a limit, where none is the highest. */
export function ceiling(lowered: Verdict): Rule {
  return (before, after) => (Number(after ?? Infinity) < Number(before ?? Infinity) ? lowered : "safe");
}

/** For a list of things on offer. */
export function offer(lost: Verdict, gained: Verdict = "safe"): Rule {
  return (before, after) => (missingFrom(after, before).length > 0 ? lost : gained);
}

/** For something that may come and go as a whole. */
export function presence(added: Verdict, removed: Verdict, changed?: Verdict): Rule {
  return (before, after) => (before === undefined ? added : after === undefined ? removed : changed);
}

function isExpression(value: Json | undefined): boolean {
  return typeof value === "string" && value.startsWith("=");
}

/** For a template that clients read: they may meet more than before, but not less. */
export const READ: Rule = (before, after) => {
  if (before === undefined) return "safe";
  if (after === undefined) return ["breaking", "Clients that read it will not find it"];
  if (isObject(before) && isObject(after)) return undefined;
  if (isExpression(before) && isExpression(after)) return ["risky", "Check that it gives what it gave"];
  if (isObject(after) && isExpression(before) && isSame(after["..."], before))
    return ["risky", "Check that no key is replaced"];
  const sameKind = typeof before === typeof after && !isObject(before) && !isObject(after);
  return sameKind ? ["risky", "Clients may rely on the value"] : ["breaking", "Clients get another shape"];
};
