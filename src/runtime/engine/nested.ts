// What a step needs that no caller asked for: its input, room in the commit, and blame for its mistakes.
import { Refusal, refuseInput, TooCostly, type Violation } from "../../core/model/errors.js";
import type { Operation, StoredRecord } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import { missing } from "../../core/values/violations.js";
import { EFFECT_LIMITS, type Step } from "./step.js";
import type { Work } from "./work.js";

/** An operation's input where nobody sent one in full: `given`, over the defaults. */
export function completeInput(operation: Operation, given: Values): Values {
  const extra: Record<string, Value> = {};
  for (const { name, required, default: fallback } of operation.input.values()) {
    const value = given[name] ?? (fallback?.kind === "literal" ? fallback.value : undefined);
    if (value !== undefined) extra[name] = value;
    else if (required) throw refuseInput([missing([name])]);
  }
  return extra;
}

export function toStep(operation: Operation, target: StoredRecord, depth: number): Step {
  return { operation, target, fields: {}, extra: completeInput(operation, {}), depth };
}

export function withViolations(error: unknown, rewrite: (violation: Violation) => Violation): unknown {
  if (error instanceof TooCostly || !(error instanceof Refusal) || error.facts.violations === undefined)
    return error;
  return new Refusal(error.code, error.message, {
    ...error.facts,
    violations: error.facts.violations.map(rewrite),
  });
}

/** The pointers of an effect's violations would name fields that the request does not have. */
export function blameEffect(error: unknown, operation: Operation): unknown {
  const worded = error instanceof Refusal && error.facts.worded === true;
  return withViolations(error, ({ path, code, detail }) => ({
    path: [],
    code,
    detail:
      path.length === 0 || worded
        ? detail
        : `cannot be applied: ${[operation.resource, ...path].join(".")} ${detail}`,
  }));
}

export function checkRoom(work: Work): void {
  if (work.changes.length < EFFECT_LIMITS.changes) return;
  throw new TooCostly(`would change more than ${EFFECT_LIMITS.changes} records at once`);
}
