import type { NumberType } from "../../model/value.js";
import { bothWays, ORDER, type Fail, type FieldType } from "./entry.js";
import { CHOICE_KEYS, compileChoices, type ChoiceSpec } from "./keys.js";
import {
  amountOf,
  BOUND_KEYS,
  checkBounds,
  compileBounds,
  describeBounds,
  numberFromText,
  pickAmount,
  toDouble,
  type BoundSpec,
} from "./numeric.js";
import { describeChoices } from "./words.js";

export type NumberEntry = FieldType<NumberType, number, ChoiceSpec & BoundSpec>;

export function checkListedBounds(type: NumberType, value: number, fail: Fail): void {
  if (type.enum?.includes(value) === false) fail("enum", `must be one of: ${type.enum.join(", ")}`);
  checkBounds(type, value, fail);
}

export const number: NumberEntry = {
  keys: { ...CHOICE_KEYS, ...BOUND_KEYS },
  compile: (spec, compiling) => ({
    kind: "number",
    enum: compileChoices(spec, compiling, "number", (value) => typeof value === "number"),
    ...compileBounds(spec, compiling, Number),
  }),

  expected: () => "a number",
  read: (_, sent) => (typeof sent === "number" || typeof sent === "bigint" ? Number(sent) + 0 : undefined),
  fromText: numberFromText,
  empty: "mistake",
  check(type, value, fail) {
    if (Number.isFinite(value)) checkListedBounds(type, value, fail);
    else fail(value < 0 ? "minimum" : "maximum", "must be finite");
  },
  schema: ({ kind, enum: listed, minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf }) => ({
    type: kind,
    format: undefined,
    enum: listed,
    minimum,
    maximum,
    exclusiveMinimum,
    exclusiveMaximum,
    multipleOf,
  }),

  column: () => ({ type: "real" }),
  operators: ORDER,
  linear: true,
  cel: {
    name: "double",
    result: { kind: "number" },
    from: (_, result) =>
      typeof result === "bigint" || typeof result === "number" ? Number(result) : undefined,
    takes: ["integer", "int64"],
    operand(known) {
      const amount = amountOf(known);
      return amount?.isFinite() === true ? amount.toNumber() : undefined;
    },
  },

  describe: (type, words) => [describeChoices(type.enum, words), ...describeBounds(type)],
  samples: ({ enum: listed, minimum = 0, maximum = 0 }) =>
    listed ?? [1, 1.5, 2, 7, 25, 100, 1999, 120_000, minimum, maximum].toSorted((a, b) => a - b),
  example: (type) => type.enum?.[0] ?? pickAmount(type, 0.001).toNumber(),

  casts: bothWays(["number", "=double(value)"], ["string", "=string(value)"]),
  fromNumber: (_, amount) => toDouble(amount),
};
