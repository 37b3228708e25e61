// Held and stored as its digits, as a decimal without places is. The wire has a number, or a bigint where that would round.
import { prose } from "../../model/schema.js";
import type { Int64Type } from "../../model/value.js";
import { decimal } from "./decimal.js";
import { bothWays, ORDER, type FieldType } from "./entry.js";
import {
  BOUND_KEYS,
  BOUNDS,
  checkBounds,
  compileBounds,
  describeBounds,
  pickAmount,
  toDouble,
  type BoundSpec,
} from "./numeric.js";
import { toExact } from "./cel-form.js";

const RANGE = { minimum: String(-(2n ** 63n)), maximum: String(2n ** 63n - 1n) };
const WHOLE = { kind: "decimal", scale: 0 } as const;
const EXPECTED = "a 64-bit integer, with all its digits";

function isDigits(value: unknown): value is string {
  return typeof value === "string" && /^-?\d{1,38}$/.test(value);
}

export const int64: FieldType<Int64Type, string, BoundSpec> = {
  keys: BOUND_KEYS,
  compile: (spec, compiling) => ({ kind: "int64", ...compileBounds(spec, compiling, String) }),
  fromYaml: (value, typed) =>
    typeof value === "number" && typed !== undefined && isDigits(typed) ? typed : value,

  expected: () => EXPECTED,
  // Any larger double may have been rounded.
  read: (_, sent) =>
    typeof sent === "bigint" || Number.isSafeInteger(sent) || isDigits(sent)
      ? String(BigInt(sent as string))
      : undefined,
  parsed: true,
  empty: "mistake",
  check(type, digits, fail) {
    checkBounds(BigInt.asIntN(64, BigInt(digits)) === BigInt(digits) ? type : RANGE, digits, fail);
  },
  held: {
    write: (_, digits) => toExact(BigInt(digits)),
    isPlain: true,
    accepts: isDigits,
    expected: `${EXPECTED} in a string`,
  },
  schema: (type) => ({
    type: "integer",
    format: "int64",
    "x-ninefold-exact": true,
    // A schema's bounds are read as doubles, so only the words have them all.
    ...Object.fromEntries(BOUNDS.map((key) => [key, type[key] && toDouble(type[key])])),
    description: prose("Exact, also beyond 2^53.", ...describeBounds(type)),
  }),

  column: () => decimal.column(WHOLE),
  operators: ORDER,
  linear: true,
  cel: {
    name: "int",
    to: (_, digits) => BigInt(digits),
    // As text, it is what an expression has left in JSON.
    from: (_, result) =>
      typeof result === "bigint" || isDigits(result) ? String(BigInt(result)) : undefined,
    takes: ["integer"],
    operand: (known, test) => decimal.cel?.operand?.(known, test),
    fromSum: (_, digits) => digits,
  },

  name: () => "64-bit integer",
  describe: (type) => describeBounds(type),
  samples: () => ["1", "7", "1200"],
  example: (type) => toExact(BigInt(pickAmount(type, 1).toFixed())),

  casts: [
    ...bothWays(["int64", "=int(value)"], ["string", "=string(value)"]),
    ...bothWays(["int64", "=value"], ["integer", "=value"]),
  ],
  fromNumber: (_, amount) => decimal.fromNumber?.(WHOLE, amount),
};
