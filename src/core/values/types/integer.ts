// A number, but for what is said here.
import { INTEGER } from "../../model/value.js";
import { fromInteger } from "./cel-form.js";
import { bothWays } from "./entry.js";
import { compileChoices } from "./keys.js";
import { checkListedBounds, number, type NumberEntry } from "./number.js";
import { amountOf, compileBounds, pickAmount, toDouble } from "./numeric.js";

export const UNSAFE_INTEGER = `must be within ±${Number.MAX_SAFE_INTEGER}`;

export const integer: NumberEntry = {
  ...number,
  compile: (spec, compiling) => ({
    kind: "integer",
    enum: compileChoices(spec, compiling, "integer", (value): value is number => Number.isInteger(value)),
    ...compileBounds(spec, compiling, Number),
  }),

  expected: () => "an integer",
  // An overflowing integer passes here, so that it is reported as out of range.
  read(type, sent, time) {
    const value = number.read(type, sent, time);
    return value !== undefined && Math.trunc(value) === value ? value : undefined;
  },
  check(type, value, fail) {
    if (Number.isSafeInteger(value)) checkListedBounds(type, value, fail);
    else fail(value < 0 ? "minimum" : "maximum", UNSAFE_INTEGER);
  },
  schema: (type, side) => ({ ...number.schema(type, side), format: "int64" }),

  column: () => ({
    type: "integer",
    findProblem: (cell) => (Number.isSafeInteger(cell) ? undefined : "an integer"),
  }),
  discrete: true,
  findable: true,
  cel: {
    name: "int",
    result: INTEGER,
    to: (_, value) => BigInt(value),
    from: (_, result) => (typeof result === "bigint" ? fromInteger(result) : undefined),
    takes: ["int64"],
    operand(known, test) {
      const amount = amountOf(known);
      if (amount?.abs().lte(Number.MAX_SAFE_INTEGER) !== true) return undefined;
      if (test === "gt" || test === "lte") return amount.floor().toNumber() + 0;
      return test === "lt" || test === "gte" || amount.isInteger() ? amount.ceil().toNumber() + 0 : undefined;
    },
    fromSum: (_, digits) => digits,
  },

  samples: (type, inner) => number.samples(type, inner).filter(Number.isInteger),
  example: (type) => type.enum?.[0] ?? pickAmount(type, 1).toNumber(),

  within: () => "number",
  casts: [
    ...bothWays(["integer", "=int(value)"], ["string", "=string(value)"]),
    ...bothWays(["integer", "=int(value)"], ["number", "=double(value)"]),
  ],
  fromNumber(_, amount) {
    const double = toDouble(amount);
    return Number.isSafeInteger(double) ? double : undefined;
  },
};
