import { Environment } from "@marcbachmann/cel-js";
import { CelDecimal, Decimal, parseDecimal } from "../values/decimal.js";
import { quote } from "../values/text.js";
import { CEL_TIMESTAMP } from "../values/types/cel-form.js";
import { step } from "./budget.js";
import { Unfit } from "./builtin.js";
import { CelRecord } from "./convert.js";
import { MORE_NUMBERS } from "./numbers.js";
import { addStandard, toPlain } from "./standard.js";
import { CEL_DURATION, formatDuration, showTimestamp } from "./times.js";

/** Limits on one expression, checked at load. */
export const EXPRESSION_LIMITS = { characters: 10_000, nodes: 2000, depth: 50, loops: 3 } as const;

const SYNC = { async: false };
type Numeric = CelDecimal | bigint | number;

function toDecimal(value: Numeric | string): CelDecimal {
  if (value instanceof CelDecimal) return value;
  const parsed = typeof value === "string" ? parseDecimal(value) : new Decimal(String(value));
  if (parsed?.isFinite() !== true) throw new Unfit(`${quote(String(value))} is not a decimal`);
  return new CelDecimal(parsed, typeof value === "string" ? (value.split(".")[1]?.length ?? 0) : 0);
}

function round(number: Numeric, places: bigint): CelDecimal {
  if (places < 0 || places > Decimal.precision)
    throw new Unfit(`a decimal is rounded to 0 to ${Decimal.precision} places`);
  return new CelDecimal(toDecimal(number).value.toDecimalPlaces(Number(places)), Number(places));
}

function addDecimals(environment: Environment): void {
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
  for (const from of ["string", "int", "double", "Decimal"]) {
    environment.registerFunction(`decimal(${from}): Decimal`, toDecimal, SYNC);
  }
  environment
    .registerFunction("Decimal.round(int): Decimal", round, SYNC)
    .registerFunction("string(Decimal): string", (a: CelDecimal) => a.toString(), SYNC);
}

function addMixedArithmetic(environment: Environment): void {
  const operators: Record<string, (a: number, b: number) => number> = {
    "+": (a, b) => a + b,
    "-": (a, b) => a - b,
    "*": (a, b) => a * b,
    "/": (a, b) => a / b,
  };
  for (const [operator, apply] of Object.entries(operators)) {
    const mixed = (a: number | bigint, b: number | bigint): number => apply(Number(a), Number(b));
    environment.registerOperator(`int ${operator} double: double`, mixed);
    environment.registerOperator(`double ${operator} int: double`, mixed);
  }
  environment.registerOperator("double == int", (a: number, b: bigint) => a === Number(b));
}

function addTimes(environment: Environment): void {
  const formatTimestamp = (time: Date): string => String(showTimestamp(time, "rfc3339"));
  environment
    .registerFunction(`string(${CEL_TIMESTAMP}): string`, formatTimestamp, SYNC)
    .registerFunction(
      `date(${CEL_TIMESTAMP}): string`,
      (time: Date) => formatTimestamp(time).slice(0, 10),
      SYNC,
    )
    .registerFunction(`string(${CEL_DURATION}): string`, formatDuration, SYNC);
}

/** Integers give an integer; with a decimal among them the sum is exact, and otherwise a double. */
function sumOf(terms: unknown): Numeric {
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

/** Lets records of this CEL type be compared with each other and with ids. */
export function addRecordEquality(environment: Environment, name: string): void {
  const sameRecord = (a: CelRecord, b: CelRecord): boolean =>
    a.resource.name === b.resource.name && a.id === b.id;
  environment
    .registerOperator(`${name} == ${name}`, sameRecord)
    .registerOperator(`${name} == string`, (a: CelRecord, id: string) => a.id === id)
    .registerOperator(`${name} == int`, (a: CelRecord, id: bigint) => a.id === Number(id));
}

/** CEL with our additions. Checking adds typed variables to a clone of it. */
export const language = new Environment({
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
  limits: { maxAstNodes: EXPRESSION_LIMITS.nodes, maxDepth: EXPRESSION_LIMITS.depth },
});
addDecimals(language);
addMixedArithmetic(language);
addTimes(language);
for (const [signature, run] of Object.entries(MORE_NUMBERS)) language.registerFunction(signature, run, SYNC);

/** Runs what `toRunnable` prints. Its variables are untyped, as they were checked at load. */
export const runtime = language
  .clone({
    unlistedVariablesAreDyn: true,
    limits: { maxAstNodes: 100_000, maxDepth: 2 * EXPRESSION_LIMITS.nodes },
  })
  .registerType("Record", CelRecord)
  .registerFunction("toPlain(dyn): dyn", toPlain, SYNC)
  .registerFunction("sumOf(dyn): dyn", sumOf, SYNC)
  // The sum of no decimals is the integer 0.
  .registerFunction("int.round(int): Decimal", round, SYNC)
  .registerFunction("step(): bool", step, SYNC);
addRecordEquality(runtime, "Record");
addStandard(runtime);
