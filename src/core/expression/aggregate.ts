// Lets the store count, add up and select children, so that an expression need not load them all.
import { mustGet } from "../model/model.js";
import { allOf } from "../model/query.js";
import { idOf, type Resource } from "../model/resource.js";
import type { Expression, Field } from "../model/value.js";
import { entryOf } from "../values/types/table.js";
import { verdictOf } from "./compare.js";
import { CelRecord } from "./convert.js";
import { choose, negate, Planner, Unfilterable, type Plan } from "./filter.js";
import { broodOf, openRecord, type Lookup, type Total } from "./lookup.js";
import { toProgram, type Bindings } from "./program.js";
import { listOpenParts, readQuestion, type Question } from "./question.js";
import { pathOf, treeOf, type Node } from "./syntax.js";
import { answerFrom, toTotal } from "./total.js";

type Runner = (bindings: Bindings, lookup: Lookup) => unknown;

/** The field that a sum adds up, if its term is no more than that. */
function findTerm(resource: Resource, { kind, loop }: Question): Field | undefined {
  const [item, name = "", deeper] = (kind === "sum" && loop && pathOf(loop.body)) || [];
  return item === loop?.variable && deeper === undefined ? resource.fields.get(name) : undefined;
}

function planQuestion(
  expression: Expression,
  resources: Lookup["resources"],
  question: Question,
): Runner | undefined {
  const { kind, loop, children, node } = question;
  const filters = [...question.filters];
  const resource = mustGet(resources, children.resource);
  const term = findTerm(resource, question);
  const cel = term && entryOf(term.type).cel;
  if (kind === "sum" && cel?.fromSum === undefined) return undefined;
  if (kind !== "sum" && loop !== undefined) filters.push(loop);
  let plain = term?.read === undefined;
  const plans = filters.map(({ variable, body }, index): Plan => {
    const planner = new Planner(expression, resources, variable, resource);
    const plan = planner.plan(body);
    plain &&= planner.plain;
    return kind === "all" && index === filters.length - 1 ? (bindings) => negate(plan(bindings)) : plan;
  });
  const [findParent, byLoading] = [toProgram(expression, question.parent), toProgram(expression, node)];

  return (bindings, lookup) => {
    const parent = findParent(bindings);
    const { derive } = lookup;
    if (!(parent instanceof CelRecord) || derive === undefined || (lookup.guard !== undefined && !plain))
      return byLoading(bindings);
    if (lookup.guard !== undefined) openRecord(lookup, parent.resource, parent.given);
    const brood = broodOf(lookup, children);
    const verdict = plans.reduce(
      (sofar, plan) => choose(sofar, plan(bindings), verdictOf(false)),
      verdictOf(true),
    );
    const { count, sum, exact } = derive.tally({ ...brood, ...verdict, sum: term?.name }, parent.id);
    // What an error in one child means for the whole is for CEL to say.
    if (!exact) return byLoading(bindings);
    if (kind === "exists" || kind === "all") return count > 0 === (kind === "exists");
    if (kind === "count") return BigInt(count);
    if (term !== undefined) return cel?.fromSum?.(term.type, BigInt(sum));
    const matching =
      count === 0 ? [] : derive.children({ ...brood, where: allOf([brood.where, verdict.yes]) }, parent.id);
    return matching.map((child) => new CelRecord(resource, idOf(resource, child), lookup));
  };
}

function tryToPlan(
  expression: Expression,
  resources: Lookup["resources"],
  question: Question,
): Runner | undefined {
  try {
    return planQuestion(expression, resources, question);
  } catch (error) {
    if (!(error instanceof Unfilterable)) throw error;
    return undefined;
  }
}

/** Answers from a running total where there is one, and otherwise as `usual` does. */
function preferTotal(
  expression: Expression,
  question: Question,
  total: Total,
  usual: Runner,
  term?: Field,
): Runner {
  const findParent = toProgram(expression, question.parent);
  return (bindings, lookup) => {
    const parent = findParent(bindings);
    const { derive, guard } = lookup;
    if (!(parent instanceof CelRecord) || derive === undefined || (guard !== undefined && !total.isOpen))
      return usual(bindings, lookup);
    if (guard !== undefined) openRecord(lookup, parent.resource, parent.given);
    const sum = derive.total?.(total, broodOf(lookup, question.children), parent.id);
    const answer = sum && answerFrom(question, sum);
    if (answer === undefined) return usual(bindings, lookup);
    // Of one decimal field, even a sum without terms has the field's places.
    return answer === 0n && term !== undefined
      ? (entryOf(term.type).cel?.fromSum?.(term.type, 0n) ?? answer)
      : answer;
  };
}

/** Gives nothing for a part that asks no question of children, or one that only loading them can answer. */
function answerQuestion(
  expression: Expression,
  resources: Lookup["resources"],
  node: Node,
): Runner | undefined {
  const question = readQuestion(expression, resources, node);
  if (question === undefined) return undefined;
  const planned = tryToPlan(expression, resources, question);
  const total = toTotal(expression, resources, question);
  if (total === undefined) return planned;
  const usual = planned ?? compileAround(expression, resources, node, listOpenParts(node));
  return preferTotal(expression, question, total, usual, planned && findTerm(total.resource, question));
}

/** Compiles `root`, with the questions in its `parts` answered apart. */
function compileAround(
  expression: Expression,
  resources: Lookup["resources"],
  root: Node,
  parts: readonly Node[],
): Runner {
  const runners = new Map<string, Runner>();
  const replaced = new Map<Node, string>();
  const visit = (node: Node): void => {
    const runner = answerQuestion(expression, resources, node);
    if (runner === undefined) return listOpenParts(node).forEach(visit);
    const name = `answer_${runners.size}_`;
    runners.set(name, runner);
    replaced.set(node, name);
  };
  parts.forEach(visit);
  const program = toProgram(expression, root, replaced);
  if (runners.size === 0) return program;
  return (bindings, lookup) => {
    const lazy = { ...bindings };
    for (const [name, runner] of runners)
      Object.defineProperty(lazy, name, { get: () => runner(bindings, lookup), enumerable: true });
    return program(lazy);
  };
}

export function compileProgram(expression: Expression, resources: Lookup["resources"]): Runner {
  const root = treeOf(expression);
  return compileAround(expression, resources, root, [root]);
}
