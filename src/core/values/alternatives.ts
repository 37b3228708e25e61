// Checked JSON: which types a value may have, and which of them its sender meant.
import { getOwn, isObject, type Json } from "../model/json.js";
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

/** How many members are missing, unknown, or not among their listed values. */
function countMisses(type: ObjectType, sent: Json): number {
  if (!isObject(sent)) return 0;
  let misses = 0;
  for (const { name, required } of type.fields.values()) {
    const member = getOwn(sent, name) ?? null;
    const listed = choicesOf(type, name)?.some((one) => one === member || String(one) === member);
    if (member === null ? required : listed === false) misses++;
  }
  for (const key of Object.keys(sent)) if (partOf(type, key) === undefined) misses++;
  return misses;
}

/**
 * The alternatives that are worth a try, going by the value's own level: all that may fit, or else the nearest.
 * A tag decides alone. It may still be text, as in a form.
 */
export function listCandidates(type: ValueType, sent: Json): ValueType[] {
  const tag = isObject(sent) ? tagOf(type) : null;
  const said = tag && isObject(sent) ? (getOwn(sent, tag.name) ?? null) : null;
  const isChosen = (one: ValueType): boolean =>
    said === null ||
    tag?.choices.get(one)?.some((choice) => choice === said || String(choice) === said) !== false;
  const shaped = alternativesOf(type).filter(
    (one) => isChosen(one) && entryOf(one).read(one, sent, "rfc3339") !== undefined,
  );
  if (shaped.length < 2) return shaped;
  const misses = shaped.map((one) => (one.kind === "object" ? countMisses(one, sent) : 0));
  const fewest = Math.min(...misses);
  if (fewest === 0) return shaped.filter((_, at) => misses[at] === 0);
  return tag !== null && said === null ? [] : shaped.filter((_, at) => misses[at] === fewest).slice(0, 1);
}
