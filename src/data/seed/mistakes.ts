// Puts what the engine refuses at its line of a seed.
import { Refusal, SpecFault, type Violation } from "../../core/model/errors.js";
import type { Path } from "../../core/model/json.js";

export interface Blamer {
  /** An error that shows these mistakes at their lines. */
  blame(mistakes: readonly { readonly at: Path; readonly message: string }[]): Error;
}

export function describeViolation({ path, detail }: Violation): string {
  return `${path.length === 0 ? "This record" : `"${path.join(".")}"`} ${detail}.`;
}

export function locate(violations: readonly Violation[], at: Path): { at: Path; message: string }[] {
  return violations.map((violation) => ({
    at: [...at, ...violation.path],
    message: describeViolation(violation),
  }));
}

export function blame(seed: Blamer, error: unknown, at: Path): unknown {
  if (!(error instanceof Refusal || error instanceof SpecFault)) return error;
  const violations = error instanceof Refusal ? (error.facts.violations ?? []) : [];
  return seed.blame(violations.length > 0 ? locate(violations, at) : [{ at, message: error.message }]);
}
