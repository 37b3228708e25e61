// Values that satisfy a schema, for what a reply must have and the document does not say how to get.
import { isList, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { FORMATS, hasFormat } from "../../core/values/formats.js";
import { findPatternProblem, matchesPattern } from "../../core/values/pattern.js";
import { itemsOf } from "./document.js";
import { Unbindable } from "./operations.js";
import { choicesOf, isScalar, type Shape } from "./shape.js";

const BY_FORMAT = new Map([
  ["date-time", "1970-01-01T00:00:00Z"],
  ["date", "1970-01-01"],
  ["time", "00:00:00Z"],
  ["duration", "PT0S"],
  ["email", "placeholder@example.com"],
  ["hostname", "example.com"],
  ["ipv4", "192.0.2.1"],
  ["ipv6", "2001:db8::1"],
  ["uri", "https://example.com/"],
  ["url", "https://example.com/"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
  ["byte", "AAAA"],
  ["json-pointer", "/placeholder"],
  ["time-zone", "UTC"],
]);

export const BASE64 = "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$";

const LONGEST = 1000;
const ATOM = /\[(?:\\.|[^\]\\])*\]|\\.|\((?:\?:)?|./gsu;

/** A short text that a pattern is likely to match: first alternatives, and fewest repeats. */
export function spell(pattern: string): string {
  const groups = [{ pieces: [] as string[], done: false }];
  const tokens =
    pattern.match(new RegExp(String.raw`\{\d+,?\d*\}\??|[*+?]\??|${ATOM.source}`, ATOM.flags)) ?? [];
  for (const token of tokens) {
    const closed = token === ")" && groups.length > 1 ? groups.pop() : undefined;
    const group = groups.at(-1);
    if (token.startsWith("(")) groups.push({ pieces: [], done: false });
    else if (group === undefined || group.done || token === "^" || token === "$") continue;
    else if (closed !== undefined) group.pieces.push(closed.pieces.join(""));
    else if (token === "|") group.done = true;
    else if (/^(\{\d|[*+?])/.test(token)) {
      const times = token.startsWith("+") ? 1 : Number.parseInt(token.slice(1)) || 0;
      group.pieces.push((group.pieces.pop() ?? "").repeat(Math.min(times, LONGEST)).slice(0, LONGEST));
    } else if (token.length === 1 && token !== ".") group.pieces.push(token);
    else {
      const usable = findPatternProblem(token) === undefined;
      const letters = [..."0aA1_- ".split(""), ...token.split("")];
      group.pieces.push(letters.find((letter) => usable && matchesPattern(token, letter)) ?? "");
    }
  }
  return groups[0]?.pieces.join("") ?? "";
}

/** Such a member is required only in requests, or only in replies. */
const isOneWay = (shape: Shape | undefined): boolean =>
  shape !== undefined && (shape.is("writeOnly") || shape.is("readOnly"));

function membersFit(shape: Shape, value: JsonObject): boolean {
  return (
    shape
      .all("required")
      .flatMap(itemsOf)
      .every(
        (name) =>
          typeof name !== "string" || Object.hasOwn(value, name) || isOneWay(shape.properties.get(name)),
      ) &&
    Object.entries(value).every(([name, member]) => {
      const own = shape.properties.get(name) ?? shape.values;
      return own === undefined ? !shape.closed : fits(own, member);
    })
  );
}

/** Whether a value passes a schema. A pattern that RE2 cannot run passes everything. */
export function fits(shape: Shape, value: Json | undefined): boolean {
  const within = (size: number, least: string, most: string): boolean =>
    size >= (shape.bound(least) ?? -Infinity) && size <= (shape.bound(most) ?? Infinity);
  if (value === null) return shape.nullable;
  if (value === undefined || shape.enum?.some((one) => isSame(one, value)) === false) return false;
  const constant = shape.constants.get(value);
  if (shape.isFalse || (constant !== undefined && !fits(constant, value))) return false;
  if (shape.kind === "any") {
    const matches = shape.variants.filter((variant) => fits(variant, value)).length;
    if (shape.variants.length > 0) return shape.isExclusive ? matches === 1 : matches > 0;
    return !isObject(value) || membersFit(shape, value);
  }
  if (isList(value))
    return (
      shape.kind === "array" &&
      within(value.length, "minItems", "maxItems") &&
      value.every((item) => fits(shape.items, item))
    );
  if (isObject(value))
    return (
      shape.kind === "object" &&
      within(Object.keys(value).length, "minProperties", "maxProperties") &&
      membersFit(shape, value)
    );
  if (typeof value === "boolean") return shape.kind === "boolean";
  if (typeof value === "number") {
    const above = shape.is("exclusiveMinimum") ? shape.bound("minimum") : shape.bound("exclusiveMinimum");
    const below = shape.is("exclusiveMaximum") ? shape.bound("maximum") : shape.bound("exclusiveMaximum");
    return (
      (shape.kind === "number" || (shape.kind === "integer" && Number.isSafeInteger(value))) &&
      within(value, "minimum", "maximum") &&
      value > (above ?? -Infinity) &&
      value < (below ?? Infinity) &&
      value % (shape.bound("multipleOf") ?? (value || 1)) === 0
    );
  }
  if (shape.kind !== "string") return false;
  const format = shape.text("format") ?? "";
  return (
    within(Array.from(value).length, "minLength", "maxLength") &&
    (!FORMATS.includes(format) || hasFormat(format, value)) &&
    (format !== "byte" || matchesPattern(BASE64, value)) &&
    shape
      .all("pattern")
      .every(
        (one) =>
          typeof one !== "string" || findPatternProblem(one) !== undefined || matchesPattern(one, value),
      )
  );
}

function candidatesFor(shape: Shape): (Json | undefined)[] {
  const written = [...shape.all("default"), ...(shape.enum ?? [])];
  if (shape.kind === "boolean") return [...written, false];
  if (shape.kind !== "string") {
    const bounds = ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"];
    const near = bounds
      .flatMap((name) => shape.bound(name) ?? [])
      .flatMap((at) => [at, at + 1, at - 1, at / 2]);
    return [...written, 0, ...near];
  }
  const least = Math.min(shape.bound("minLength") ?? 1, LONGEST);
  const spelt = spell(shape.text("pattern") ?? "");
  const padded = ["0", "a", "A"].map((filler) => spelt.padEnd(least, filler));
  const examples = [...shape.all("example"), ...shape.all("examples").flat()];
  return [
    ...written,
    BY_FORMAT.get(shape.text("format") ?? ""),
    "placeholder",
    ...padded,
    ...(shape.text("format") === "date-time"
      ? ["1970-01-01T00:00:00.000Z", "1970-01-01T00:00:00+00:00"]
      : []),
    spelt,
    ...examples,
  ];
}

const chosen = new WeakMap<Shape, Shape | undefined>();

/** Itself, or its first alternative whose least value fits no other, where `oneOf` asks for that. */
export function findVariant(whole: Shape, depth = 0): Shape | undefined {
  if (!whole.isExclusive || depth > 4) return whole.first;
  if (!chosen.has(whole)) {
    const isDistinct = (variant: Shape): boolean => {
      try {
        return fits(whole, placeholderFor(variant, "", depth + 1));
      } catch (error) {
        if (error instanceof Unbindable) return false;
        throw error;
      }
    };
    chosen.set(whole, choicesOf(whole).find(isDistinct));
  }
  return chosen.get(whole);
}

export const variantOf = (whole: Shape, depth = 0): Shape => findVariant(whole, depth) ?? whole.first;

/** The least value that passes. `name` is for the reason, should there be none. `nulls` lets members be null. */
export function placeholderFor(whole: Shape, name: string, depth = 0, nulls = true): Json {
  if (nulls && depth > 0 && whole.nullable && whole.enum === undefined) return null;
  if (depth > 12) throw new Unbindable(`Its reply requires "${name}", which requires itself without end.`);
  const shape = variantOf(whole, depth);
  if (shape.contradiction !== undefined)
    throw new Unbindable(`Its reply both requires and forbids "${shape.contradiction}".`);
  if (!isScalar(shape) && shape.enum?.[0] !== undefined) return shape.enum[0];
  if (shape.kind === "array") {
    const length = Math.min(shape.bound("minItems") ?? 0, 20);
    return Array.from({ length }, () => placeholderFor(shape.items, name, depth + 3, nulls));
  }
  if (shape.kind === "any" && shape.properties.size === 0) return {};
  if (shape.kind === "object" || shape.kind === "any") {
    const least = shape.bound("minProperties") ?? 0;
    const required = [...shape.properties].filter(
      ([key, one], index) => (shape.requires(key) || index < least) && !one.is("writeOnly"),
    );
    if (required.length === 0 && least > 0)
      return { placeholder: placeholderFor(shape.values ?? shape.items, name, depth + 1, nulls) };
    return Object.fromEntries(
      required.map(([key, one]) => [key, placeholderFor(one, key, depth + 1, nulls)]),
    );
  }
  const value = candidatesFor(shape).find((candidate) => fits(shape, candidate));
  if (value === undefined)
    throw new Unbindable(`Its reply requires "${name}", and no value was found that fits.`);
  return value;
}

/** A value as a template that gives just that value. */
export function literal(value: Json): Json {
  if (typeof value === "string") return value.startsWith("=") ? `=${value}` : value;
  if (isList(value)) return value.map(literal);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, literal(one ?? null)]));
}
