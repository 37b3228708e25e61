// Counts and sums to which each child adds an amount that depends on itself alone, so that they can be kept running.
import { hash } from "node:crypto";
import { mustGet, type Model } from "../model/model.js";
import { once } from "../model/once.js";
import { memberOf, type Resource } from "../model/resource.js";
import { expressionsOf, type Expression, type Field, type Values } from "../model/value.js";
import { targetsOf } from "../model/walk.js";
import { CelDecimal, Decimal } from "../values/decimal.js";
import { isOverBudget, withBudget } from "./budget.js";
import { CelRecord } from "./convert.js";
import { traceReading } from "./dependencies.js";
import type { Lookup, Sum, Total } from "./lookup.js";
import { toProgram } from "./program.js";
import { listOpenParts, readQuestion, type Loop, type Question } from "./question.js";
import { findReads } from "./reads.js";
import { toRunnable, treeOf, type Node } from "./syntax.js";

/** A term with more digits on either side, as a division may give, could not be taken out again exactly. */
const MOST_DIGITS = 85;
const [INTEGER, FAILED] = ["int", "failed"];

export const NO_SUM: Sum = { amount: "0", terms: {} };

/** The fields of the child that a loop reads. Nothing if it may read anything else. */
function listRead(resource: Resource, { variable, body }: Loop): Field[] | undefined {
  const fields: Field[] = [];
  for (const {
    variable: name,
    path: [member],
    use,
  } of findReads(body)) {
    if (name === undefined || (name === variable && member === undefined && use === "step")) continue;
    const field = name === variable && member !== undefined ? memberOf(resource, member) : undefined;
    if (field === undefined || targetsOf(field.type).length > 0) return undefined;
    fields.push(field);
  }
  return fields;
}

/** The expressions behind computed fields. Nothing if they read more than their own record. */
function traceComputed(
  resources: Lookup["resources"],
  resource: Resource,
  fields: readonly Field[],
): { sources: string[]; stored: Field[] } | undefined {
  const own = fields.flatMap(({ computed }) => expressionsOf(computed));
  const { dependencies, variables, expressions } = traceReading(resources, resource.name, own);
  const isClosed = variables.size === 0 && dependencies.every(({ links }) => links.length === 0);
  // A total is stored, and would outlast the value of a setting.
  if (!isClosed || [...expressions].some((one) => hasFunctions(one) || one.settings !== undefined))
    return undefined;
  const stored = dependencies.flatMap((one) => one.fields.map((name) => mustGet(resource.fields, name)));
  const sources = own.length === 0 ? [] : [...resource.computed.values()].map(describeComputed);
  return { sources, stored };
}

function describeComputed({ name, type, computed }: Field): string {
  return JSON.stringify([
    name,
    type,
    computed?.kind === "literal" && computed.value,
    expressionsOf(computed).map(({ source }) => source),
  ]);
}

/** The user's code may change while the spec does not. */
function hasFunctions({ functions = [] }: Expression): boolean {
  return functions.length > 0;
}

function toTerm(kind: Question["kind"], result: unknown): [kind: string, amount: Decimal] | undefined {
  // Of `all`, it counts the children that fail it.
  if (typeof result === "boolean") return [INTEGER, new Decimal(Number(result !== (kind === "all")))];
  if (typeof result === "bigint") return [INTEGER, new Decimal(String(result))];
  if (!(result instanceof CelDecimal)) return undefined;
  const { value, scale } = result;
  return value.decimalPlaces() > MOST_DIGITS || value.e > MOST_DIGITS ? undefined : [String(scale), value];
}

export function toTotal(
  expression: Expression,
  resources: Lookup["resources"],
  question: Question,
): Total | undefined {
  const { kind, node, list, loop, filters, children } = question;
  const resource = mustGet(resources, children.resource);
  // The runtime's own records are not written by operations.
  if (kind === "filter" || resource.builtIn || resource.historyOf || hasFunctions(expression))
    return undefined;
  const read = [...filters, ...(loop ? [loop] : [])].map((one) => listRead(resource, one));
  const fields = read.flatMap((some) => some ?? []);
  const traced = read.includes(undefined) ? undefined : traceComputed(resources, resource, fields);
  if (traced === undefined) return undefined;
  const replaced = new Map([[list, "children_"]]);
  const program = toProgram(expression, node, replaced);
  const evaluate = (child: Values, lookup: Lookup): unknown => {
    try {
      const result = withBudget(() => program({ children_: [new CelRecord(resource, child, lookup)] }));
      return isOverBudget() ? undefined : result;
    } catch {
      return undefined;
    }
  };
  const guarded = [
    ...fields,
    ...traced.stored,
    ...(traced.sources.length > 0 ? resource.computed.values() : []),
  ];
  return {
    key: hash("sha256", JSON.stringify([toRunnable(node, replaced), traced.sources]), "base64url").slice(
      0,
      16,
    ),
    resource,
    by: children.by,
    isOpen: guarded.every((field) => field.read === undefined),
    add({ amount, terms }, child, sign, lookup): Sum {
      const [name, term] = toTerm(kind, evaluate(child, lookup)) ?? [FAILED, new Decimal(0)];
      const count = (terms[name] ?? 0) + sign;
      const others = Object.entries(terms).filter(([other]) => other !== name);
      return {
        amount: term.times(sign).plus(amount).toFixed(),
        terms: Object.fromEntries(count === 0 ? others : [...others, [name, count]]),
      };
    },
  };
}

/** What CEL would have given. Nothing where a child's term has failed: what that means for the whole is for CEL to say. */
export function answerFrom({ kind }: Question, { amount, terms }: Sum): unknown {
  if (FAILED in terms) return undefined;
  if (kind === "exists" || kind === "all") return (amount !== "0") === (kind === "exists");
  const scales = Object.keys(terms).flatMap((name) => (name === INTEGER ? [] : Number(name)));
  return scales.length === 0 ? BigInt(amount) : new CelDecimal(new Decimal(amount), Math.max(...scales));
}

function listWatched({ resources, operations }: Model): Expression[] {
  return [
    ...[...resources.values()].flatMap(({ invariants, computed }) => [
      ...invariants.flatMap((rule) => [rule.when ?? [], rule.kind === "condition" ? rule.that : []].flat()),
      ...[...computed.values()].flatMap((field) => expressionsOf(field.computed)),
    ]),
    ...[...operations.values()].flatMap(({ require, set, returns }) => [
      ...require.map(({ that }) => that),
      ...[...set.values(), returns?.computed].flatMap(expressionsOf),
    ]),
  ];
}

const totalsByModel = once((model: Model): ReadonlyMap<string, readonly Total[]> => {
  const totals = new Map<string, Total[]>();
  const visit = (expression: Expression, node: Node): void => {
    const question = readQuestion(expression, model.resources, node);
    const total = question && toTotal(expression, model.resources, question);
    if (total === undefined) return listOpenParts(node).forEach((part) => visit(expression, part));
    const name = `${total.resource.name} ${total.by}`;
    totals.set(name, [...(totals.get(name) ?? []).filter(({ key }) => key !== total.key), total]);
  };
  for (const expression of listWatched(model)) visit(expression, treeOf(expression));
  return totals;
});

/** The totals that a model keeps of the children by one ref: those in invariants, computed fields, `require`, `set` and `returns`. */
export function totalsOf(model: Model, resource: Resource, by: string): readonly Total[] {
  return totalsByModel(model).get(`${resource.name} ${by}`) ?? [];
}
