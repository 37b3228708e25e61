// The lists of a `oneOf` or `anyOf`, as they are written.
import { isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { itemsOf, objectOf, type Document } from "./document.js";

/** Lists that lead to lists multiply, so past this many alternatives a value is unchecked. */
export const MOST_CHOICES = 1000;

const counts = new WeakMap<JsonObject, number>();

export const isNullChoice = (choice: Json): boolean =>
  objectOf(choice).type === "null" || objectOf(choice).const === null;

/** Its alternatives, less null and repeated references. */
export function choicesIn(node: JsonObject): Json[] {
  const firsts = new Map<Json, Json>();
  return itemsOf(node.oneOf ?? node.anyOf).filter((choice) => {
    const { $ref } = objectOf(choice);
    if ($ref === undefined) return !isNullChoice(choice);
    if (firsts.has($ref)) return !isSame(firsts.get($ref), choice);
    firsts.set($ref, choice);
    return true;
  });
}

/** Whether they are different constants, all text or all numbers, and so just an `enum`. */
export function areWords(choices: readonly Json[]): boolean {
  const words = choices.map((choice) => objectOf(choice).const);
  return (
    new Set(words).size === words.length &&
    ["string", "number"].some((type) => words.every((word) => typeof word === type))
  );
}

/** How many alternatives a node has, through all the lists that it leads to. */
export function countChoices(document: Document, node: Json | undefined): number {
  if (!isObject(node)) return 1;
  if (!counts.has(node)) {
    // Set first, as a schema may lead back to itself.
    counts.set(node, 1);
    const count = (inner: Json | undefined): number => countChoices(document, inner);
    const choices = choicesIn(node);
    const own = areWords(choices) ? 1 : choices.reduce<number>((sum, one) => sum + count(one), 0);
    const target = typeof node.$ref === "string" ? document.target(node.$ref) : undefined;
    counts.set(node, Math.max(own, count(target), ...itemsOf(node.allOf).map(count)));
  }
  return counts.get(node) ?? 1;
}
