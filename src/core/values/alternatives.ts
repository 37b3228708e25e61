// Checked JSON: which types a value may have, and which of them its sender meant.
import { getOwn, isObject, type Json, type JsonObject } from "../model/json.js";
import { once } from "../model/once.js";
import { isChecked, type NamedType, type ObjectType, type ValueType } from "../model/value.js";
import { elementOf, partOf } from "../model/walk.js";
import { entryOf } from "./types/table.js";

/** The types that it leads to at once, none of which is checked JSON itself. */
export const alternativesOf = once((type: ValueType): ValueType[] => {
  if (!isChecked(type)) return [type];
  return [...new Set(type.named ? alternativesOf(type.named.define()) : type.oneOf?.flatMap(alternativesOf))];
});

/** The named types that it uses, however indirectly. */
export function namedIn(type: ValueType, found = new Set<NamedType>()): Set<NamedType> {
  const parts = [elementOf(type)];
  if (type.kind === "object") parts.push(type.values, ...[...type.fields.values()].map((one) => one.type));
  if (type.kind === "json") parts.push(...(type.oneOf ?? []));
  if (type.kind === "json" && type.named !== undefined && !found.has(type.named)) {
    found.add(type.named);
    parts.push(type.named.define());
  }
  for (const part of parts) if (part !== undefined) namedIn(part, found);
  return found;
}

function choicesOf(type: ValueType | undefined, name: string): readonly (string | number)[] | undefined {
  const member = type?.kind === "object" ? type.fields.get(name)?.type : undefined;
  return member !== undefined && "enum" in member ? member.enum : undefined;
}

export interface Tag {
  readonly name: string;
  /** The values that choose each alternative. */
  readonly choices: ReadonlyMap<ValueType, readonly (string | number)[]>;
}

/** The member whose listed values tell the objects among the alternatives apart. */
export const tagOf = once((type: ValueType): Tag | null => {
  const objects = alternativesOf(type).filter((one) => one.kind === "object");
  for (const name of objects.length > 1 ? (objects[0]?.fields.keys() ?? []) : []) {
    const choices = new Map(objects.map((one) => [one, choicesOf(one, name) ?? []]));
    const all = [...choices.values()];
    if (all.every(({ length }) => length > 0) && new Set(all.flat()).size === all.flat().length)
      return { name, choices };
  }
  return null;
});

/** Past this many, one alternative is as far off as another. */
const MOST_MISSES = 50;

/** How many members are missing, unknown, or not among their listed values. */
function countMisses(type: ObjectType, sent: JsonObject, keys: readonly string[]): number {
  let misses = 0;
  for (const { name, required } of type.fields.values()) {
    const member = getOwn(sent, name) ?? null;
    const listed = choicesOf(type, name)?.some((one) => one === member || String(one) === member);
    if (member === null ? required : listed === false) misses++;
  }
  for (const key of keys) if (partOf(type, key) === undefined && ++misses > MOST_MISSES) break;
  return misses;
}

/** The alternatives that have the value's form, and its tag if it has one. That may still be text, as in a form. */
export function listAlike(type: ValueType, sent: Json): ValueType[] {
  const tag = isObject(sent) ? tagOf(type) : null;
  const said = tag && isObject(sent) ? (getOwn(sent, tag.name) ?? null) : null;
  const isChosen = (one: ValueType): boolean =>
    said === null ||
    tag?.choices.get(one)?.some((choice) => choice === said || String(choice) === said) !== false;
  return alternativesOf(type).filter(
    (one) => isChosen(one) && entryOf(one).read(one, sent, "rfc3339") !== undefined,
  );
}

/** Those that are worth a try, going by the value's own level: all that may fit, or else the nearest. */
export function listCandidates(type: ValueType, sent: Json): ValueType[] {
  const alike = listAlike(type, sent);
  if (alike.length < 2 || !isObject(sent)) return alike;
  const keys = Object.keys(sent);
  const misses = alike.map((one) => (one.kind === "object" ? countMisses(one, sent, keys) : 0));
  const fewest = Math.min(...misses);
  if (fewest === 0) return alike.filter((_, at) => misses[at] === 0);
  const tag = tagOf(type);
  const isUntagged = tag !== null && (getOwn(sent, tag.name) ?? null) === null;
  return isUntagged ? [] : alike.slice(misses.indexOf(fewest)).slice(0, 1);
}
