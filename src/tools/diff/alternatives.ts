// Compares values that are kept as they were sent. No version can translate inside one, so nothing here has a remedy.
import { isChecked, type ObjectType, type ValueType } from "../../core/model/value.js";
import { elementOf } from "../../core/model/walk.js";
import { alternativesOf, tagOf } from "../../core/values/alternatives.js";
import type { Report } from "./findings.js";
import { compareKinds, compareOwn, type Use } from "./types.js";

export interface Walk {
  /** For the part that these steps lead to. */
  readonly reportAt: (within: readonly string[]) => Report;
  readonly use: Use;
  /** Pairs that were compared, as a type may contain itself. */
  readonly seen: Map<ValueType, Set<ValueType>>;
}

const NO_REMEDY = (): undefined => undefined;

function narrow({ reportAt, use }: Walk, within: readonly string[], what: string): void {
  if (use.sent) reportAt(within)("breaking", `${what}. Requests that passed are refused.`);
  else reportAt(within)("risky", `${what}. An operation that computes such a value is refused.`);
}

function widen({ reportAt, use }: Walk, within: readonly string[], what: string): void {
  if (use.shown) reportAt(within)("risky", `${what}. Replies may hold values that they could not.`);
  else reportAt(within)("safe", `${what}. Requests may send more.`);
}

/** Each alternative by what tells it from the others: its kind and tag, and else its place among its like. */
function labelAll(type: ValueType): Map<string, ValueType> {
  const labelled = new Map<string, ValueType>();
  for (const one of alternativesOf(type)) {
    const tag = tagOf(type)?.choices.get(one)?.[0];
    const stem = tag === undefined ? one.kind : JSON.stringify(tag);
    let label = stem;
    for (let count = 2; labelled.has(label); count++) label = `${stem} ${count}`;
    labelled.set(label, one);
  }
  return labelled;
}

/** The members that two objects do not declare. */
export function compareOthers(
  walk: Walk,
  before: ObjectType,
  after: ObjectType,
  within: readonly string[],
): void {
  if (before.values && after.values) compareChecked(walk, before.values, after.values, [...within, "*"]);
  else if (before.values) narrow(walk, within, "no longer keeps other members");
  else if (after.values) widen(walk, within, "now keeps other members");
  for (const { name, type } of after.fields.values())
    if (before.values && !before.fields.has(name))
      compareChecked(walk, before.values, type, [...within, name]);
}

function compareObjects(walk: Walk, before: ObjectType, after: ObjectType, within: readonly string[]): void {
  for (const name of new Set([...before.fields.keys(), ...after.fields.keys()])) {
    const [old, now, at] = [before.fields.get(name), after.fields.get(name), [...within, name]];
    if (now?.required === true && old?.required !== true) narrow(walk, at, "is now required");
    else if (old === undefined) walk.reportAt(at)("safe", "is new.");
    else if (now === undefined && after.values === undefined) narrow(walk, at, "is removed");
    if (old?.required === true && now?.required !== true && walk.use.shown)
      walk.reportAt(at)("breaking", "is no longer required. Replies may lack it.");
    const successor = now?.type ?? after.values;
    if (old !== undefined && successor !== undefined) compareChecked(walk, old.type, successor, at);
  }
  compareOthers(walk, before, after, within);
}

function compareOne(walk: Walk, before: ValueType, after: ValueType, within: readonly string[]): void {
  const seen = walk.seen.get(before) ?? new Set();
  if (seen.has(after)) return;
  walk.seen.set(before, seen.add(after));
  if (before.kind !== after.kind)
    return compareKinds(walk.reportAt(within), before, after, walk.use, NO_REMEDY);
  compareOwn(walk.reportAt(within), before, after, walk.use, NO_REMEDY);
  const [element, successor] = [elementOf(before), elementOf(after)];
  if (element && successor) compareChecked(walk, element, successor, within);
  if (before.kind === "object" && after.kind === "object") compareObjects(walk, before, after, within);
}

/** The alternative that takes over from one which has lost its label, as a lone object does when it gains a tag. */
function findHeir(
  one: ValueType,
  among: Iterable<[string, ValueType]>,
  isTagged: boolean,
): string | undefined {
  const alike = [...among].filter(
    ([, { kind }]) => kind === one.kind || (one.kind === "integer" && kind === "number"),
  );
  const shares = ([, other]: [string, ValueType]): boolean =>
    one.kind === "object" &&
    other.kind === "object" &&
    [...one.fields.values()].some(({ name, type }) => {
      const theirs = other.fields.get(name)?.type;
      return (
        "enum" in type &&
        theirs &&
        "enum" in theirs &&
        theirs.enum?.some((value) => type.enum?.includes(value as never))
      );
    });
  return (isTagged ? alike.find(shares) : alike[0])?.[0];
}

export function compareChecked(
  walk: Walk,
  before: ValueType,
  after: ValueType,
  within: readonly string[] = [],
): void {
  if (!isChecked(before) && !isChecked(after)) return compareOne(walk, before, after, within);
  const [old, now] = [labelAll(before), labelAll(after)];
  if (now.has("json") || old.has("json")) {
    if (!old.has("json")) widen(walk, within, "is now any JSON");
    if (!now.has("json")) narrow(walk, within, "is no longer any JSON");
    return;
  }
  const gained = new Map([...now].filter(([label]) => !old.has(label)));
  const isTagged = tagOf(before) !== null || tagOf(after) !== null;
  for (const [label, one] of old) {
    const heir = now.has(label) ? label : findHeir(one, gained, isTagged && one.kind === "object");
    gained.delete(heir ?? label);
    const successor = now.get(heir ?? label);
    if (successor === undefined) narrow(walk, within, `loses the alternative ${label}`);
    else
      compareOne(walk, one, successor, old.size > 1 ? [...within, `(${label.replaceAll('"', "")})`] : within);
  }
  for (const label of gained.keys()) widen(walk, within, `gains the alternative ${label}`);
}
