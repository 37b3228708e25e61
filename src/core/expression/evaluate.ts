import { EvaluationError } from "@marcbachmann/cel-js";
import type { Rule } from "../model/auth.js";
import { messageOf, refuseInput, SpecFault, UnfitValue } from "../model/errors.js";
import { isObject, type Json } from "../model/json.js";
import { mustGet } from "../model/model.js";
import { idOf } from "../model/resource.js";
import {
  ANY_JSON,
  BOOLEAN,
  type Expression,
  type Field,
  type Value,
  type ValueType,
} from "../model/value.js";
import { writeValue, writingFor, type Writing } from "../values/write.js";
import { compileProgram } from "./aggregate.js";
import { isOverBudget, withBudget } from "./budget.js";
import { isUnfit } from "./builtin.js";
import { celToJson, celToValue, readMember, toCel } from "./convert.js";
import { fieldOf } from "./inspect.js";
import { joinText } from "./joined.js";
import { NOT_LOADED, unlessWithheld, type Lookup } from "./lookup.js";
import { bind, type Variables } from "./program.js";
import { settingsOf } from "./settings.js";

export type { Variables } from "./program.js";

const programs = new WeakMap<Expression, ReturnType<typeof compileProgram>>();

/** The value at the end of a bare path and the field that holds it, without entering CEL. */
function follow(
  expression: Expression,
  path: readonly string[],
  variables: Variables,
  lookup: Lookup,
): [Value | undefined, Field | undefined] {
  const root = path[0] ?? "";
  // A bare path has one root, so if it reads settings, they are that.
  let type = expression.settings?.type ?? expression.variables[root] ?? ANY_JSON;
  let value = expression.settings === undefined ? variables[root] : settingsOf(expression);
  let field: Field | undefined;
  for (let step = 1; step < path.length && value !== undefined; step++) {
    const name = path[step] ?? "";
    value = readMember(type, value, name, lookup);
    field = fieldOf(type, name, lookup.resources);
    type = type.kind === "map" ? type.values : (field?.type ?? ANY_JSON);
  }
  return [
    type.kind === "ref" && isObject(value) ? idOf(mustGet(lookup.resources, type.to), value) : value,
    field,
  ];
}

function runProgram(expression: Expression, variables: Variables, lookup: Lookup): unknown {
  if (expression.path !== undefined) {
    const [value] = follow(expression, expression.path, variables, lookup);
    return value === undefined ? undefined : toCel(expression.type, value, lookup);
  }
  let program = programs.get(expression);
  if (program === undefined)
    programs.set(expression, (program = compileProgram(expression, lookup.resources)));
  return program(bind(expression, variables, lookup), lookup);
}

function run<T>(
  expression: Expression,
  variables: Variables,
  lookup: Lookup,
  convert: (result: unknown) => T,
): T | undefined {
  const evaluate = (): T => withBudget(() => convert(runProgram(expression, variables, lookup)));
  try {
    const result = lookup.guard === undefined ? evaluate() : unlessWithheld(evaluate);
    if (!isOverBudget()) return result;
  } catch (error) {
    if (error === NOT_LOADED) throw error;
    const reason = error instanceof EvaluationError ? error.summary : messageOf(error);
    if (!isOverBudget())
      throw isUnfit(error)
        ? new UnfitValue(expression, reason)
        : new SpecFault(expression.place, `${reason} in =${expression.source}`, { cause: error });
  }
  throw refuseInput([
    { path: [], code: "cost", detail: "holds lists or text too long for this service's rules" },
  ]);
}

/** Evaluates to a value of `type`, or to nothing where the result is unset. */
export function evaluateValue(
  expression: Expression,
  type: ValueType,
  variables: Variables,
  lookup: Lookup,
): Value | undefined {
  return run(expression, variables, lookup, (result) => celToValue(result, type));
}

export function evaluateCondition(expression: Expression, variables: Variables, lookup: Lookup): boolean {
  const result = evaluateValue(expression, BOOLEAN, variables, lookup);
  if (result === undefined)
    throw new SpecFault(expression.place, `=${expression.source} is neither true nor false`);
  return result === true;
}

export function passes(rule: Rule, variables: Variables, lookup: Lookup): boolean {
  try {
    return typeof rule === "boolean" ? rule : evaluateCondition(rule, variables, lookup);
  } catch (error) {
    if (error === NOT_LOADED) throw error;
    // A rule that cannot be evaluated has not said yes.
    return false;
  }
}

/** Evaluates for the wire. An empty optional gives nothing, and so does a path to an unset field if those are omitted. */
export function evaluateJson(
  expression: Expression,
  variables: Variables,
  lookup: Lookup,
  writing: Writing,
): Json | undefined {
  const { path } = expression;
  if (path === undefined)
    return (
      joinText(expression, variables) ??
      run(expression, variables, lookup, (result) => celToJson(result, writing.time, writing.exact))
    );
  const found = unlessWithheld(() => follow(expression, path, variables, lookup));
  if (found === undefined) return undefined;
  const [value, field = {}] = found;
  if (value === undefined) return writing.unset === "null" ? null : undefined;
  return writeValue(expression.type, value, writingFor(field, writing));
}
