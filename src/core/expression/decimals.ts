// Exact arithmetic, and the ways to round it.
import type { Environment } from "@marcbachmann/cel-js";
import type { Decimal as Library } from "decimal.js";
import { CelDecimal, Decimal, parseDecimal } from "../values/decimal.js";
import { quote } from "../values/text.js";
import { Unfit, type Builtins } from "./builtin.js";
import { toInt } from "./numbers.js";

type Numeric = CelDecimal | bigint | number;

export const ROUNDING_MODES = new Map<string, Library.Rounding>([
  ["half_even", Decimal.ROUND_HALF_EVEN],
  ["half_up", Decimal.ROUND_HALF_UP],
  ["half_down", Decimal.ROUND_HALF_DOWN],
  ["up", Decimal.ROUND_UP],
  ["down", Decimal.ROUND_DOWN],
  ["ceiling", Decimal.ROUND_CEIL],
  ["floor", Decimal.ROUND_FLOOR],
]);

function toDecimal(value: Numeric | string): CelDecimal {
  if (value instanceof CelDecimal) return value;
  const parsed = typeof value === "string" ? parseDecimal(value) : new Decimal(String(value));
  if (parsed?.isFinite() !== true) throw new Unfit(`${quote(String(value))} is not a decimal`);
  return new CelDecimal(parsed, typeof value === "string" ? (value.split(".")[1]?.length ?? 0) : 0);
}

export function round(number: Numeric, places: bigint, mode = "half_even"): CelDecimal {
  if (places < 0 || places > Decimal.precision)
    throw new Unfit(`a decimal is rounded to 0 to ${Decimal.precision} places`);
  const rounding = ROUNDING_MODES.get(mode);
  if (rounding === undefined) throw new Unfit(`${quote(mode)} is not a way to round`);
  return new CelDecimal(toDecimal(number).value.toDecimalPlaces(Number(places), rounding), Number(places));
}

/** Integers give an integer; with a decimal among them the sum is exact, and otherwise a double. */
export function sumOf(terms: unknown): Numeric {
  if (!Array.isArray(terms)) throw new Error("only a list has a sum");
  return terms.reduce((sum: Numeric, term: unknown): Numeric => {
    if (!(term instanceof CelDecimal) && typeof term !== "bigint" && typeof term !== "number")
      throw new Error("only numbers have a sum");
    if (sum instanceof CelDecimal || term instanceof CelDecimal) {
      const [a, b] = [toDecimal(sum), toDecimal(term)];
      return new CelDecimal(a.value.plus(b.value), Math.max(a.scale, b.scale));
    }
    return typeof sum === "bigint" && typeof term === "bigint" ? sum + term : Number(sum) + Number(term);
  }, 0n) as Numeric;
}

export function addDecimals(environment: Environment): void {
  environment.registerType("Decimal", CelDecimal);
  const arithmetic = { "+": "plus", "-": "minus", "*": "times", "/": "dividedBy" } as const;
  const comparisons = { "<": "lt", "<=": "lte", ">": "gt", ">=": "gte", "==": "eq" } as const;
  for (const [left, right] of [
    ["Decimal", "Decimal"],
    ["Decimal", "int"],
    ["Decimal", "double"],
    ["int", "Decimal"],
    ["double", "Decimal"],
  ]) {
    for (const [operator, method] of Object.entries(arithmetic)) {
      environment.registerOperator(`${left} ${operator} ${right}: Decimal`, (a: Numeric, b: Numeric) => {
        const [x, y] = [toDecimal(a), toDecimal(b)];
        return new CelDecimal(x.value[method](y.value), Math.max(x.scale, y.scale));
      });
    }
    for (const [operator, method] of Object.entries(comparisons)) {
      // The library mirrors equality itself.
      if (operator === "==" && left !== "Decimal") continue;
      environment.registerOperator(`${left} ${operator} ${right}`, (a: Numeric, b: Numeric) =>
        toDecimal(a).value[method](toDecimal(b).value),
      );
    }
  }
  environment.registerOperator("-Decimal", (a: CelDecimal) => new CelDecimal(a.value.negated(), a.scale));
}

export const DECIMALS: Builtins = {
  "decimal(string): Decimal": toDecimal,
  "decimal(int): Decimal": toDecimal,
  "decimal(double): Decimal": toDecimal,
  "decimal(Decimal): Decimal": toDecimal,
  "string(Decimal): string": (a: CelDecimal) => a.toString(),
  "Decimal.round(int): Decimal": round,
  "Decimal.round(int, string): Decimal": round,
  "Decimal.abs(): Decimal": ({ value, scale }: CelDecimal) => new CelDecimal(value.abs(), scale),
  "int.abs(): int": (value: bigint) => toInt(value < 0n ? -value : value),
  "double.abs(): double": Math.abs,
};
