import { EvaluationError, type Environment } from "@marcbachmann/cel-js";
import { messageOf, refuseInput, SpecFault } from "../model/errors.js";
import { isObject, type Json } from "../model/json.js";
import { mustGet } from "../model/model.js";
import { idOf } from "../model/resource.js";
import { ANY_JSON, BOOLEAN, type Expression, type Value, type ValueType } from "../model/value.js";
import { writeValue, type Writing } from "../values/write.js";
import { isOverBudget, resetBudget } from "./budget.js";
import { celToJson, celToValue, readMember, toCel } from "./convert.js";
import { fieldsOf } from "./inspect.js";
import { runtime } from "./language.js";
import { NO_RECORDS, NOT_LOADED, type Lookup } from "./lookup.js";
import { parseSource, toRunnable } from "./syntax.js";

/** The values of a scope's variables. A record is given whole or by its id. */
export type Variables = Readonly<Record<string, Value | undefined>>;

const programs = new WeakMap<Expression, (context: Record<string, unknown>) => unknown>();

/** The value at the end of a bare path, without entering CEL. */
function follow(
  expression: Expression,
  path: readonly string[],
  variables: Variables,
  lookup: Lookup,
): Value | undefined {
  const root = path[0] ?? "";
  let type = expression.variables[root] ?? ANY_JSON;
  let value = variables[root];
  for (let step = 1; step < path.length && value !== undefined; step++) {
    const name = path[step] ?? "";
    value = readMember(type, value, name, lookup);
    type =
      type.kind === "map" ? type.values : (fieldsOf(type, lookup.resources)?.get(name)?.type ?? ANY_JSON);
  }
  return type.kind === "ref" && isObject(value) ? idOf(mustGet(lookup.resources, type.to), value) : value;
}

function environmentOf({ functions = [] }: Expression): Environment {
  const environment = functions.length === 0 ? runtime : runtime.clone();
  for (const { name, parameters, returns, call } of functions) {
    const apply = (...args: unknown[]): unknown =>
      toCel(returns, call(parameters.map((type, index) => celToValue(args[index], type))), NO_RECORDS);
    environment.registerFunction(`${name}(${parameters.map(() => "dyn").join(", ")}): dyn`, apply, {
      async: false,
    });
  }
  return environment;
}

function runProgram(expression: Expression, variables: Variables, lookup: Lookup): unknown {
  if (expression.path !== undefined) {
    const value = follow(expression, expression.path, variables, lookup);
    return value === undefined ? undefined : toCel(expression.type, value, lookup);
  }
  let program = programs.get(expression);
  if (program === undefined) {
    program = environmentOf(expression).parse(toRunnable(parseSource(expression.source)));
    programs.set(expression, program);
  }
  const context: Record<string, unknown> = {};
  for (const name in expression.variables) {
    const value = variables[name];
    if (value !== undefined) context[name] = toCel(expression.variables[name] ?? ANY_JSON, value, lookup);
  }
  return program(context);
}

function run<T>(
  expression: Expression,
  variables: Variables,
  lookup: Lookup,
  convert: (result: unknown) => T,
): T {
  resetBudget();
  try {
    const result = runProgram(expression, variables, lookup);
    if (!isOverBudget()) return convert(result);
  } catch (error) {
    if (error === NOT_LOADED) throw error;
    const reason = error instanceof EvaluationError ? error.summary : messageOf(error);
    if (!isOverBudget())
      throw new SpecFault(expression.place, `${reason} in =${expression.source}`, { cause: error });
  }
  throw refuseInput([{ path: [], code: "cost", detail: "holds lists too long for this service's rules" }]);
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

/** Evaluates for the wire. An empty optional gives nothing, and so does a path to an unset field if those are omitted. */
export function evaluateJson(
  expression: Expression,
  variables: Variables,
  lookup: Lookup,
  writing: Writing,
): Json | undefined {
  if (expression.path === undefined) {
    return run(expression, variables, lookup, (result) => celToJson(result, writing.time));
  }
  const value = follow(expression, expression.path, variables, lookup);
  if (value === undefined) return writing.unset === "null" ? null : undefined;
  return writeValue(expression.type, value, writing);
}
