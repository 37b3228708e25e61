import { Environment } from "@marcbachmann/cel-js";
import { CEL_TIMESTAMP } from "../values/types/cel-form.js";
import { step } from "./budget.js";
import type { Builtins } from "./builtin.js";
import { CALENDAR } from "./calendar.js";
import { CelRecord } from "./convert.js";
import { addDecimals, DECIMALS, round, sumOf } from "./decimals.js";
import { LISTS, toPlain } from "./lists.js";
import { MORE_NUMBERS } from "./numbers.js";
import { addStandard } from "./standard.js";
import { MORE_TEXT } from "./text.js";
import { CEL_DURATION, formatDuration, showTimestamp } from "./times.js";

/** Limits on one expression, checked at load. */
export const EXPRESSION_LIMITS = { characters: 10_000, nodes: 2000, depth: 50, loops: 3 } as const;

const SYNC = { async: false };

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

/** Lets records of this CEL type be compared with each other and with ids. */
export function addRecordEquality(environment: Environment, name: string): void {
  const sameRecord = (a: CelRecord, b: CelRecord): boolean =>
    a.resource.name === b.resource.name && a.id === b.id;
  environment
    .registerOperator(`${name} == ${name}`, sameRecord)
    .registerOperator(`${name} == string`, (a: CelRecord, id: string) => a.id === id)
    .registerOperator(`${name} == int`, (a: CelRecord, id: bigint) => a.id === Number(id));
}

const ADDITIONS: Builtins = {
  ...DECIMALS,
  ...MORE_NUMBERS,
  ...MORE_TEXT,
  ...LISTS,
  ...CALENDAR,
  [`string(${CEL_TIMESTAMP}): string`]: (time: Date) => String(showTimestamp(time, "rfc3339")),
  [`string(${CEL_DURATION}): string`]: formatDuration,
};

/** CEL with our additions. Checking adds typed variables to a clone of it. */
export const language = new Environment({
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
  limits: { maxAstNodes: EXPRESSION_LIMITS.nodes, maxDepth: EXPRESSION_LIMITS.depth },
});
addDecimals(language);
addMixedArithmetic(language);
for (const [signature, run] of Object.entries(ADDITIONS)) language.registerFunction(signature, run, SYNC);
// On a value of unknown type, the library gives a method what its overloads have in common, even a bare `A`.
// A second overload, which no value has, makes that `dyn`.
for (const [signature, run] of Object.entries(LISTS))
  language.registerFunction(
    signature.replace(/^[^.]+/, "CelNamespace").replaceAll(/\bA\b/g, "dyn"),
    run,
    SYNC,
  );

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
  .registerFunction("int.round(int, string): Decimal", round, SYNC)
  .registerFunction("step(): bool", step, SYNC);
addRecordEquality(runtime, "Record");
addStandard(runtime);

/** The functions that are called by name alone. A spec's own are too, so they may have the name of any method. */
export function listGlobalFunctions(): string[] {
  return language.getDefinitions().functions.flatMap(({ name, receiverType }) => (receiverType ? [] : name));
}
