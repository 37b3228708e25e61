import type { Environment } from "@marcbachmann/cel-js";
import { once } from "../model/once.js";
import { ANY_JSON, type Expression, type Value } from "../model/value.js";
import { celToValue, toCel } from "./convert.js";
import { runtime } from "./language.js";
import { NO_RECORDS, type Lookup } from "./lookup.js";
import { SETTINGS, settingsOf } from "./settings.js";
import { toRunnable, type Node } from "./syntax.js";

/** The values of a scope's variables. A record is given whole or by its id. */
export type Variables = Readonly<Record<string, Value | undefined>>;

/** The same, as CEL has them. */
export type Bindings = Record<string, unknown>;

export type Program = (bindings: Bindings) => unknown;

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

/** Compiles one part of an expression. */
export function toProgram(expression: Expression, node: Node, replaced?: ReadonlyMap<Node, string>): Program {
  return environmentOf(expression).parse(toRunnable(node, replaced));
}

const settingsInCel = once((expression: Expression): unknown =>
  toCel(expression.settings?.type ?? ANY_JSON, settingsOf(expression), NO_RECORDS),
);

export function bind(expression: Expression, variables: Variables, lookup: Lookup): Bindings {
  const bindings: Bindings = {};
  for (const name in expression.variables) {
    const value = variables[name];
    if (value !== undefined) bindings[name] = toCel(expression.variables[name] ?? ANY_JSON, value, lookup);
  }
  if (expression.settings !== undefined) bindings[SETTINGS] = settingsInCel(expression);
  return bindings;
}
