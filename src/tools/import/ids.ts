import type { Json, JsonObject } from "../../core/model/json.js";
import { numberOf, textOf } from "./document.js";
import { INT32 } from "./drafts.js";
import { flat } from "./names.js";
import { fits, spell } from "./placeholders.js";
import { isFree, isNumeric, type Shape } from "./shape.js";

const UUID = "0a1b2c3d-0a1b-4c2d-8e3f-0a1b2c3d4e5f";

const ALPHABETS = [
  ["base62", "aZ0"],
  ["base36", "az0"],
  ["ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", "AZ0"],
  ["hex", "af0"],
  ["digits", "091"],
  ["123456789", "19"],
] as const;

/** The member that a parameter stands for, as `petId` does for `id` in a pet. */
export function findMember(names: readonly string[], noun: string, parameter: string): string | undefined {
  const [wanted, prefix] = [flat(parameter), flat(noun)];
  const guesses = [wanted, wanted.replace(prefix, ""), prefix + wanted];
  if (wanted.endsWith("id") || wanted === prefix) guesses.push("id", `${prefix}id`, "uuid", "uid");
  if (/^id|uuid$|key$/.test(wanted) && wanted.includes(prefix)) guesses.push("id");
  if (wanted === prefix || wanted.endsWith("name")) guesses.push("name");
  return guesses.flatMap((guess) => names.filter((name) => flat(name) === guess))[0];
}

function findRandomRule(shape: Shape, prefix: string): JsonObject | undefined {
  const clamp = (length: number): number =>
    Math.min(Math.max(length, shape.bound("minLength") ?? 0), shape.bound("maxLength") ?? 128, 128) -
    prefix.length;
  const counted = [...(shape.text("pattern") ?? "").matchAll(/\{(\d+)/g)].map((match) => Number(match[1]));
  for (const [alphabet, letters] of ALPHABETS) {
    // Digits stay within 64 bits, as clients may read them as a number.
    for (const length of [clamp(prefix.length + (/^\d+$/.test(letters) ? 18 : 24)), ...counted]) {
      if (length < 8 || length > 128) continue;
      if (!letters.split("").every((letter) => fits(shape, prefix + letter.repeat(length)))) continue;
      const isUsual = alphabet === "base62" && length === 24;
      return { prefix: prefix || undefined, ...(isUsual ? {} : { alphabet, length }) };
    }
  }
  return undefined;
}

function findRule(shape: Shape, asked?: Shape): JsonObject | undefined {
  if (shape.kind === "any") return shape.variants.length === 0 ? {} : findRule(shape.first);
  if (isNumeric(shape)) {
    const least = Math.ceil(shape.bound("minimum") ?? 1) + Number(shape.is("exclusiveMinimum"));
    const start = Math.max(least, Math.floor(shape.bound("exclusiveMinimum") ?? 0) + 1);
    return { kind: "counter", start: start > 1 ? start : undefined };
  }
  if (shape.kind !== "string" || shape.enum !== undefined) return undefined;
  // Requests give it as a number, and replies as text.
  if (asked?.kind === "integer" && fits(shape, "1")) return { kind: "counter", length: 1 };
  const pattern = shape.text("pattern") ?? "";
  const [start, spelt] = [/^\^([\w:~-]{1,32})(?![*?{])/.exec(pattern)?.[1] ?? "", spell(pattern)];
  const rule = findRandomRule(shape, start);
  if (rule !== undefined) return rule;
  if (fits(shape, UUID)) return { kind: "uuid" };
  // The prefix may stand in a group.
  for (const [index] of [...spelt.slice(0, 32).matchAll(/[\w.:~-]/gy)].entries()) {
    const prefix = spelt.slice(0, index + 1);
    const found = fits(shape, prefix + UUID) ? { kind: "uuid", prefix } : findRandomRule(shape, prefix);
    if (found !== undefined) return found;
  }
  // Too short for a random one.
  const length = Math.max(1, Math.max(spelt.length, shape.bound("minLength") ?? 0) - start.length);
  return fits(shape, start + "1".padStart(length, "0"))
    ? { kind: "counter", prefix: start || undefined, length }
    : undefined;
}

/** The keys of an `id` whose values pass the schema, if there are any, and if it can be, `asked`: that of its parameter. */
export function findIdRule(shape: Shape | undefined, asked?: Shape): JsonObject | undefined {
  if (shape === undefined) return {};
  const isAlike = asked !== undefined && (isFree(shape) || shape.kind === asked.kind);
  return (isAlike ? findRule(shape.and([asked])) : undefined) ?? findRule(shape, asked);
}

/** The first ids of a rule and a late one, or ids with each sort of letter. None if the service makes none. */
function samplesOf({ kind, prefix, start, alphabet = "base62", length }: JsonObject): Json[] {
  const [head, size] = [textOf(prefix) ?? "", numberOf(length)];
  if (kind === "client" || kind === "single") return [];
  if (kind === "uuid") return [head + UUID];
  if (kind === "counter") {
    const first = numberOf(start) ?? 1;
    const numbers = [first, first + 1, Math.max(first, INT32 - 1)];
    return size === undefined ? numbers : numbers.map((one) => head + String(one).padStart(size, "0"));
  }
  const letters = ALPHABETS.find(([name]) => name === alphabet)?.[1] ?? "";
  return letters.split("").map((letter) => head + letter.repeat(size ?? 24));
}

/** Whether the ids of a rule pass a schema. In a URL, digits are text as well as a number. */
export function idsFit(rule: JsonObject, shape: Shape, isInUrl: boolean): boolean {
  const readings = (id: Json): Json[] =>
    !isInUrl
      ? [id]
      : typeof id === "number"
        ? [id, String(id)]
        : [id, ...(/^\d+$/.test(textOf(id) ?? "") ? [Number(id)] : [])];
  return samplesOf(rule).every((id) => readings(id).some((one) => fits(shape, one)));
}
