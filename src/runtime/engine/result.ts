// The answer of an action that computes it.
import type { Variables } from "../../core/expression/evaluate.js";
import { withGuard, type Lookup } from "../../core/expression/lookup.js";
import { computeValue } from "../../core/expression/template.js";
import { Refusal, SpecFault, type Violation } from "../../core/model/errors.js";
import type { Operation } from "../../core/model/resource.js";
import type { Value } from "../../core/model/value.js";
import { checkConstraints } from "../../core/values/constraints.js";
import { missing } from "../../core/values/violations.js";
import type { Work } from "./work.js";

/** It goes to the caller, so it reads only what they may see. */
export async function computeResult(
  { model, records, guard }: Work,
  { id, returns }: Operation,
  variables: Variables,
): Promise<Value | undefined> {
  if (returns?.computed === undefined) return undefined;
  const { computed, type, required } = returns;
  const check = async (lookup: Lookup): Promise<[Value | undefined, Violation | undefined]> => {
    const value = await records.resolve(() => computeValue(computed, type, variables, lookup));
    const violations = value === undefined && required ? [missing([])] : [];
    if (value !== undefined) checkConstraints(type, value, [], violations);
    return [value, violations[0]];
  };
  const [value, wrong] = await check(withGuard(records, guard));
  if (wrong === undefined) return value;
  if ((await check(records))[1] === undefined)
    throw new Refusal("forbidden", `These credentials do not allow all that the result of ${id} shows.`);
  throw new SpecFault(model.file, `${[`the result of ${id}`, ...wrong.path].join(".")} ${wrong.detail}`);
}
