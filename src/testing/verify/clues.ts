// The constants in a spec's expressions. Its behaviour changes at these, so they are worth trying.
import type { Property } from "../scenarios/format.js";
import { treeOf, walk } from "../../core/expression/syntax.js";
import type { Model } from "../../core/model/model.js";
import type { Expression } from "../../core/model/value.js";
import { parseDecimal } from "../../core/values/decimal.js";
import { parseDuration } from "../../core/values/units.js";

export interface Clues {
  readonly texts: string[];
  /** As decimal text. */
  readonly numbers: string[];
  /** Milliseconds. */
  readonly spans: number[];
  /** The fields and inputs that they read. */
  readonly names: ReadonlySet<string>;
}

function isExpression(part: object): part is Expression {
  return "source" in part && "reads" in part && "variables" in part;
}

/** All that are anywhere in a part of a model. */
export function listExpressionsIn(part: unknown, seen = new Set<unknown>()): Expression[] {
  if (typeof part !== "object" || part === null || seen.has(part)) return [];
  seen.add(part);
  if (isExpression(part)) return [part];
  const inner: unknown[] = part instanceof Map ? [...part.values()] : Object.values(part);
  return inner.flatMap((one) => listExpressionsIn(one, seen));
}

export function cluesIn(expressions: readonly Expression[]): Clues {
  const constants = expressions.flatMap((expression) =>
    [...walk(treeOf(expression))].flatMap((node): unknown[] => (node.op === "value" ? [node.args] : [])),
  );
  for (const { settings } of expressions) constants.push(...Object.values(settings?.values ?? {}).flat());
  const texts = [...new Set(constants.filter((one) => typeof one === "string"))];
  const numbers = constants.filter((one) => typeof one === "number" || typeof one === "bigint").map(String);
  return {
    texts,
    numbers: [...new Set([...numbers, ...texts].filter((text) => parseDecimal(text) !== undefined))],
    names: new Set(expressions.flatMap(({ reads }) => reads.flatMap(({ path }) => path.at(-1) ?? []))),
    spans: texts.flatMap((text) => parseDuration(text) ?? []),
  };
}

export const NO_CLUES = cluesIn([]);

/** In place of a name. A rule may be about a value that it does not read, as through a sum. */
export const ANY_NAME = "";

/** By the name of a field or input, those of the expressions that read one of that name. */
export function gatherClues(model: Model, properties: readonly Property[]): Map<string, Clues> {
  const { resources, operations, auth, events, endpoints } = model;
  const readers = new Map<string, Expression[]>();
  for (const expression of listExpressionsIn([
    resources,
    operations,
    auth.allow,
    events,
    endpoints.routes,
    properties,
  ]))
    for (const name of new Set([ANY_NAME, ...expression.reads.flatMap(({ path }) => path.at(-1) ?? [])]))
      readers.set(name, [...(readers.get(name) ?? []), expression]);
  return new Map([...readers].map(([name, expressions]) => [name, cluesIn(expressions)]));
}
