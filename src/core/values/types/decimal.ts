import { z } from "zod";
import { prose } from "../../model/schema.js";
import type { DecimalType } from "../../model/value.js";
import { CelDecimal, Decimal, formatDecimal, parseDecimal } from "../decimal.js";
import { bothWays, ORDER, type FieldType } from "./entry.js";
import {
  amountOf,
  BOUND_KEYS,
  BOUNDS,
  checkBounds,
  compileBounds,
  describeBounds,
  numberToText,
  pickAmount,
  type BoundSpec,
} from "./numeric.js";

const MOST_WHOLE_DIGITS = 38;
const LARGEST_SCALE = 18;

/** Text whose order by code point is the order of the numbers, whatever their scale. */
function toOrderKey(text: string): string {
  const [whole = "", fraction = ""] = text.replace(/^-?0*/, "").split(".");
  const digits = String(whole.length).padStart(2, "0") + whole + fraction.replace(/0+$/, "");
  if (!text.startsWith("-")) return `p${digits}`;
  return `n${digits.replace(/\d/g, (digit) => String(9 - Number(digit)))}~`;
}

export const decimal: FieldType<DecimalType, string, BoundSpec & { readonly scale: number }> = {
  keys: {
    scale: {
      schema: z.int().min(0).max(LARGEST_SCALE),
      about: "A decimal's number of places.",
      needed: "2",
      reform: (earlier: number, later: number) => ({
        refused: later < earlier ? "Requests with more places are refused" : undefined,
        shown: "Replies have another number of places",
        down: `=value.round(${earlier})`,
        up: `=value.round(${later})`,
      }),
      brief: "% decimal places",
    },
    ...BOUND_KEYS,
  },
  compile: (spec, compiling) => ({
    kind: "decimal",
    scale: spec.scale,
    ...compileBounds(spec, compiling, String),
  }),
  loosen: ({ kind, scale }, text) => ({ kind, scale: text?.length ?? scale }),
  fromYaml: (value, typed) => (typeof value === "number" ? (typed ?? String(value)) : value),

  expected: ({ scale }) => `a decimal in a string, such as "${(12).toFixed(Math.min(scale, LARGEST_SCALE))}"`,
  read({ scale }, sent) {
    const amount = typeof sent === "string" ? parseDecimal(sent) : undefined;
    return amount && formatDecimal(amount, scale);
  },
  parsed: true,
  coerce: numberToText,
  empty: "mistake",
  check(type, text, fail) {
    const [whole = "", fraction = ""] = text.replace("-", "").split(".");
    if (fraction.length > type.scale) fail("scale", `must have at most ${type.scale} decimal places`);
    if (whole.length > MOST_WHOLE_DIGITS)
      fail("maximum", `must have at most ${MOST_WHOLE_DIGITS} whole digits`);
    checkBounds(type, text, fail);
  },
  schema(type, { sent }) {
    const fraction = type.scale === 0 ? "" : String.raw`(\.\d{1,${type.scale}}0*)?`;
    return {
      type: "string",
      format: "decimal",
      pattern: sent ? String.raw`^-?\d{1,${MOST_WHOLE_DIGITS}}${fraction}$` : String.raw`^-?\d+(\.\d+)?$`,
      // JSON Schema has no bounds for text.
      description: prose(...describeBounds(type, BOUNDS)),
    };
  },

  // Stored as readable text, which does not sort.
  column: () => ({
    type: "text",
    longest: 64,
    orderKey: toOrderKey,
    findProblem: (cell) => (parseDecimal(String(cell)) === undefined ? "a decimal" : undefined),
  }),
  operators: ORDER,
  linear: true,
  cel: {
    name: "Decimal",
    result: { kind: "decimal", scale: 0 },
    to: ({ scale }, text) => new CelDecimal(new Decimal(text), scale),
    from({ scale }, result) {
      if (typeof result === "bigint") return formatDecimal(new Decimal(String(result)), scale);
      return result instanceof CelDecimal ? formatDecimal(result.value, scale) : undefined;
    },
    takes: ["integer", "int64"],
    operand(known) {
      const amount = amountOf(known);
      return amount?.abs().lt(1e40) === true ? amount.toFixed() : undefined;
    },
    fromSum: ({ scale }, digits) => new CelDecimal(new Decimal(`${digits}e-${scale}`), scale),
  },

  describe: (type, { count }) => [
    `Text with ${count(type.scale, "decimal place")}.`,
    ...describeBounds(type),
  ],
  samples: ({ scale }) =>
    ["1", "1.5", "7", "19.99", "1200"].map((text) => formatDecimal(new Decimal(text), scale)),
  example: (type) => pickAmount(type, `1e-${type.scale}`).toFixed(type.scale),

  within: () => "string",
  casts: [
    ...bothWays(["decimal", "=decimal(value)"], ["integer", "=int(value)"]),
    { older: "string", newer: "decimal", down: "=string(value)", up: "=decimal(value)" },
  ],
  fromNumber({ scale }, amount) {
    const exact = new Decimal(amount);
    return exact.decimalPlaces() > scale ? undefined : formatDecimal(exact, scale);
  },
};
