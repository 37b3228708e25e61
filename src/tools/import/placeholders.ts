// Values that satisfy a schema, for what a reply must have and the document does not say how to get.
import { isList, isObject, type Json } from "../../core/model/json.js";
import { FORMATS, hasFormat } from "../../core/values/formats.js";
import { findPatternProblem, matchesPattern } from "../../core/values/pattern.js";
import { Unbindable } from "./operations.js";
import type { Shape } from "./shape.js";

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
]);

const LONGEST = 1000;
const ATOM = /\[(?:\\.|[^\]\\])*\]|\\.|\((?:\?:)?|./gsu;

/** A short text that a pattern is likely to match: first alternatives, and fewest repeats. */
function spell(pattern: string): string {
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

/** Whether a single value passes a schema. A pattern that RE2 cannot run passes everything. */
export function fits(shape: Shape, value: Json | undefined): boolean {
  const within = (size: number, least: string, most: string): boolean =>
    size >= (shape.bound(least) ?? -Infinity) && size <= (shape.bound(most) ?? Infinity);
  if (value === undefined || shape.enum?.includes(value) === false) return false;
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
  if (typeof value !== "string" || shape.kind !== "string") return false;
  const format = shape.text("format") ?? "";
  return (
    within(Array.from(value).length, "minLength", "maxLength") &&
    (!FORMATS.includes(format) || hasFormat(format, value)) &&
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
    spelt,
    ...examples,
  ];
}

/** The least value that passes. `name` is for the reason, should there be none. `nulls` lets members be null. */
export function placeholderFor(whole: Shape, name: string, depth = 0, nulls = true): Json {
  const shape = whole.first;
  if (nulls && depth > 0 && whole.nullable && whole.enum === undefined) return null;
  if (depth > 12) throw new Unbindable(`Its reply requires "${name}", which requires itself without end.`);
  if (shape.kind === "array") {
    const length = Math.min(shape.bound("minItems") ?? 0, 20);
    return Array.from({ length }, () => placeholderFor(shape.items, name, depth + 3, nulls));
  }
  if (shape.kind === "any") return shape.enum?.[0] ?? {};
  if (shape.kind === "object") {
    const required = [...shape.properties].filter(([key]) => shape.requires(key));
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
