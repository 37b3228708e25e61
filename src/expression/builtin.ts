import { EvaluationError } from "@marcbachmann/cel-js";

/** Functions by their CEL signature, such as `string.trim(): string`. */
export type Builtins = Readonly<Record<string, (...args: never[]) => unknown>>;

/** A value is of the right type, but too large or malformed for what an expression does with it. */
export class Unfit extends Error {}

export function isUnfit(error: unknown): boolean {
  if (!(error instanceof EvaluationError)) return error instanceof Unfit;
  return error.code === "numeric_overflow" || error.code === "bool_conversion_error";
}
