// The expressions of scenarios and properties. Steps hold them as text, so that `verify` can write steps too.
import { mapLeaves } from "../../core/versions/paths.js";
import { checkExpression, type Checked } from "../../core/expression/check.js";
import { evaluateJson, type Variables } from "../../core/expression/evaluate.js";
import type { Lookup } from "../../core/expression/lookup.js";
import { mentions } from "../../core/expression/reads.js";
import { tryParse } from "../../core/expression/syntax.js";
import { SpecFault } from "../../core/model/errors.js";
import type { Json, Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { refTo, type Resource } from "../../core/model/resource.js";
import {
  ANY_JSON,
  arrayOf,
  objectOf,
  STRING,
  TIMESTAMP,
  type Expression,
  type Scope,
  type TimeFormat,
} from "../../core/model/value.js";
import { isExpression } from "../../compiler/language/templates.js";

/** Those of which `stored` has the records. */
export function listOwnResources({ resources }: Model): Resource[] {
  return [...resources.values()].filter(({ builtIn, historyOf }) => !builtIn && historyOf === undefined);
}

export const propertyScopeOf = once((model: Model): Scope => {
  const lists = listOwnResources(model).map((one) => [one.name, arrayOf(refTo(one))] as const);
  return { now: TIMESTAMP, stored: objectOf(Object.fromEntries(lists)) };
});

const OF_STEPS: Scope = { got: ANY_JSON, callers: ANY_JSON, inbox: STRING, unique: STRING };

/** The variables that every step has. */
export const OWN_VARIABLES = ["now", "stored", ...Object.keys(OF_STEPS)];

/** `names` are those that earlier steps have given. */
export function checkInStep(model: Model, text: string, names: Iterable<string>): Checked {
  const named = Object.fromEntries([...names].map((name) => [name, ANY_JSON]));
  const scope = { ...named, ...OF_STEPS, ...propertyScopeOf(model) };
  return checkExpression(text.slice(1), "", { scope, resources: model.resources }, true);
}

export function readsName(text: string, name: string): boolean {
  const root = tryParse(text.slice(1));
  return root !== undefined && mentions(root, name);
}

export function listExpressions(tree: Json): [text: string, at: Path][] {
  const found: [string, Path][] = [];
  mapLeaves(tree, [], (leaf, at) => (isExpression(leaf) && found.push([leaf, at]), leaf));
  return found;
}

/** Something in a step is not as it should be. `at` leads there from the step. */
export class Mismatch extends Error {
  readonly at: Path;

  constructor(at: Path, message: string) {
    super(message);
    this.at = at;
  }
}

const compiledFor = once<Model, Map<string, Expression>>(() => new Map());

/** For text that the reader has passed, or that `verify` wrote. */
export function compileInStep(model: Model, text: string, names: Iterable<string>, at: Path): Expression {
  const compiled = compiledFor(model);
  const { expression, problems = [] } = compiled.has(text)
    ? { expression: compiled.get(text) }
    : checkInStep(model, text, names);
  if (expression === undefined) throw new Mismatch(at, problems[0]?.message ?? "");
  compiled.set(text, expression);
  return expression;
}

/** Run it in `resolve` if it reads `stored`. */
export function evaluateInStep(
  expression: Expression,
  variables: Variables,
  lookup: Lookup,
  time: TimeFormat,
  at: Path,
): Json {
  try {
    const value = evaluateJson(expression, variables, lookup, { time, unset: "omit" });
    if (value !== undefined) return value;
  } catch (error) {
    throw error instanceof SpecFault ? new Mismatch(at, `${error.message.slice(2)}.`) : error;
  }
  throw new Mismatch(at, `=${expression.source} has no value.`);
}
