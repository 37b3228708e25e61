import { EvaluationError } from "@marcbachmann/cel-js";

/** Functions by their CEL signature, such as `string.trim(): string`. */
export type Builtins = Readonly<Record<string, (...args: never[]) => unknown>>;

/** A value is of the right type, but too large or malformed for what an expression does with it. */
export class Unfit extends Error {}

const UNFIT_CODES = new Set([
  "numeric_overflow",
  "bool_conversion_error",
  "index_out_of_bounds",
  "index_out_of_range",
]);

export function isUnfit(error: unknown): boolean {
  if (!(error instanceof EvaluationError)) return error instanceof Unfit;
  return UNFIT_CODES.has(error.code);
}
