// What the types of numbers share. Their bounds are worked out exactly, whether they are doubles or text.
import { z } from "zod";
import type { Json } from "../../model/json.js";
import type { Bounds } from "../../model/value.js";
import { CelDecimal, Decimal, parseDecimal } from "../decimal.js";
import type { Fail } from "./entry.js";
import type { Compiling, Keys } from "./keys.js";
import type { Sentence } from "./words.js";

type Amount = string | number;
export type BoundSpec = Bounds<Amount>;

export function compareAmounts(one: Amount, other: Amount): number {
  return typeof one === "number" && typeof other === "number"
    ? Number(one > other) - Number(one < other)
    : new Decimal(one).comparedTo(other);
}

/** The same text for the same amount, however it is written. */
export function spellAmount(amount: Amount): string {
  return new Decimal(amount).toString();
}

function isMultiple(amount: Amount, unit: Amount): boolean {
  return new Decimal(amount).mod(unit).isZero();
}

const schema = z.union([z.number(), z.string()]);

export const BOUND_KEYS: Keys<BoundSpec> = {
  minimum: { schema, about: "Least value allowed.", limit: "floor", atMost: "maximum", brief: "at least %" },
  maximum: { schema, about: "Greatest value allowed.", limit: "ceiling", brief: "at most %" },
  exclusiveMinimum: { schema, about: "Values must be above this.", limit: "floor", brief: "above %" },
  exclusiveMaximum: { schema, about: "Values must be below this.", limit: "ceiling", brief: "below %" },
  multipleOf: {
    schema,
    about: "Values must be a multiple of this.",
    limit: "test",
    admits: isMultiple,
    brief: "in steps of %",
  },
};

export const BOUNDS = Object.keys(BOUND_KEYS) as readonly (keyof BoundSpec)[];

export function compileBounds<T>(
  spec: BoundSpec,
  compiling: Compiling,
  convert: (text: string) => T,
): Bounds<T> {
  const bounds: Record<string, T> = {};
  for (const key of BOUNDS) {
    const value = spec[key];
    if (value === undefined) continue;
    // The text as typed keeps digits that a double would lose.
    const typed = typeof value === "string" ? value : (compiling.textOf(key) ?? "");
    const exact = parseDecimal(typed) ?? (typeof value === "number" ? new Decimal(value) : undefined);
    if (exact === undefined) compiling.report([key], "wrong_type", `"${key}" must be a number.`);
    else if (key === "multipleOf" && exact.lte(0))
      compiling.report([key], "invalid_value", `"${key}" must be above 0.`);
    else bounds[key] = convert(exact.toFixed());
  }
  return bounds;
}

export function checkBounds(bounds: BoundSpec, value: Amount, fail: Fail): void {
  const { minimum, maximum, exclusiveMinimum: above, exclusiveMaximum: below, multipleOf } = bounds;
  if (minimum !== undefined && compareAmounts(value, minimum) < 0)
    fail("minimum", `must be at least ${minimum}`);
  if (maximum !== undefined && compareAmounts(value, maximum) > 0)
    fail("maximum", `must be at most ${maximum}`);
  if (above !== undefined && compareAmounts(value, above) <= 0)
    fail("exclusiveMinimum", `must be more than ${above}`);
  if (below !== undefined && compareAmounts(value, below) >= 0)
    fail("exclusiveMaximum", `must be less than ${below}`);
  if (multipleOf !== undefined && !isMultiple(value, multipleOf))
    fail("multipleOf", `must be a multiple of ${multipleOf}`);
}

const BOUND_WORDS: Readonly<Record<keyof BoundSpec, string>> = {
  minimum: "At least",
  exclusiveMinimum: "More than",
  maximum: "At most",
  exclusiveMaximum: "Less than",
  multipleOf: "A multiple of",
};

export function describeBounds(
  bounds: BoundSpec,
  order = Object.keys(BOUND_WORDS) as readonly (keyof BoundSpec)[],
): Sentence[] {
  return order.map((key) => bounds[key] !== undefined && `${BOUND_WORDS[key]} ${bounds[key]}.`);
}

/** An amount near 10 that keeps the bounds. `finest` is the smallest step that the type has. */
export function pickAmount(bounds: BoundSpec, finest: Amount): Decimal {
  const { minimum, maximum, exclusiveMinimum: above, exclusiveMaximum: below } = bounds;
  const unit = new Decimal(bounds.multipleOf ?? finest);
  const low = Decimal.max(
    minimum ?? -Infinity,
    new Decimal(above ?? -Infinity).toNearest(unit, Decimal.ROUND_FLOOR).plus(unit),
  );
  const high = Decimal.min(
    maximum ?? Infinity,
    new Decimal(below ?? Infinity).toNearest(unit, Decimal.ROUND_CEIL).minus(unit),
  );
  const near = Decimal.max(low, 10).toNearest(unit, Decimal.ROUND_CEIL);
  return near.lte(high) ? near : high.toNearest(unit, Decimal.ROUND_FLOOR);
}

/** The double that is just this amount, if there is one. */
export function toDouble(amount: Amount): number | undefined {
  const exact = new Decimal(amount);
  return exact.equals(exact.toNumber()) ? exact.toNumber() : undefined;
}

/** Any of CEL's numbers. */
export function amountOf(value: unknown): Decimal | undefined {
  if (value instanceof CelDecimal) return value.value;
  // CEL's uint is an object around a bigint.
  const plain = typeof value === "object" && value !== null ? (value.valueOf() as unknown) : value;
  if (typeof plain !== "bigint" && (typeof plain !== "number" || value instanceof Date)) return undefined;
  return new Decimal(String(plain));
}

const NUMBER = /^-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

export function numberFromText(text: string): Json {
  return NUMBER.test(text) ? Number(text) : text;
}

/** A number of more digits may have been rounded when the JSON was parsed. */
const EXACT_DIGITS = 15;

export function numberToText(sent: Json): Json {
  if (typeof sent !== "number") return typeof sent === "bigint" ? String(sent) : sent;
  const text = String(sent);
  return /^[\d.-]+$/.test(text) && text.replace(/^[-0.]+|\./g, "").length <= EXACT_DIGITS ? text : sent;
}
