// Lets the store count, add up and select children, so that an expression need not load them all.
import { mustGet } from "../model/model.js";
import { allOf } from "../model/query.js";
import { idOf } from "../model/resource.js";
import type { Children, Expression, Field, ValueType } from "../model/value.js";
import { entryOf } from "../values/types/table.js";
import { verdictOf } from "./compare.js";
import { CelRecord } from "./convert.js";
import { choose, negate, Planner, Unfilterable, type Plan } from "./filter.js";
import { fieldOf } from "./inspect.js";
import { broodOf, openRecord, type Lookup } from "./lookup.js";
import { toProgram, type Bindings } from "./program.js";
import { childrenOf, LOOPS, pathOf, treeOf, type Node } from "./syntax.js";

type Runner = (bindings: Bindings, lookup: Lookup) => unknown;

interface Loop {
  readonly variable: string;
  readonly body: Node;
}

/** `PARENT.FIELD`, any number of filters, and what is asked of the result. */
interface Question {
  readonly kind: "count" | "exists" | "all" | "sum" | "filter";
  readonly list: Node;
  readonly loop?: Loop;
}

function readQuestion(node: Node): Question | undefined {
  if (node.op === "call" && node.args[0] === "size")
    return node.args[1][0] && { kind: "count", list: node.args[1][0] };
  if (node.op !== "rcall") return undefined;
  const [name, list, [variable, body, extra]] = node.args;
  if (variable === undefined)
    return name === "size" || name === "count" ? { kind: "count", list } : undefined;
  const kind = (["count", "exists", "all", "sum", "filter"] as const).find((known) => known === name);
  if (kind === undefined || variable.op !== "id" || body === undefined || extra !== undefined)
    return undefined;
  return { kind, list, loop: { variable: variable.args, body } };
}

function findChildren(
  expression: Expression,
  resources: Lookup["resources"],
  node: Node,
): Children | undefined {
  const [root = "", ...names] = pathOf(node) ?? [];
  let type: ValueType | undefined = expression.variables[root];
  let field: Field | undefined;
  for (const name of names) type = (field = type && fieldOf(type, name, resources))?.type;
  // A read rule is applied where the field is read in the usual way.
  return field?.read === undefined ? field?.children : undefined;
}

function planQuestion(
  expression: Expression,
  resources: Lookup["resources"],
  node: Node,
): Runner | undefined {
  const question = readQuestion(node);
  if (question === undefined) return undefined;
  const { kind, loop } = question;
  const filters: Loop[] = [];
  let { list } = question;
  for (let inner = readQuestion(list); inner?.kind === "filter" && inner.loop; inner = readQuestion(list)) {
    filters.unshift(inner.loop);
    list = inner.list;
  }
  const children = findChildren(expression, resources, list);
  if (children === undefined || list.op !== ".") return undefined;
  const resource = mustGet(resources, children.resource);
  const [item, name = "", deeper] = (kind === "sum" && loop && pathOf(loop.body)) || [];
  const term = item === loop?.variable && deeper === undefined ? resource.fields.get(name) : undefined;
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
  const [findParent, byLoading] = [toProgram(expression, list.args[0]), toProgram(expression, node)];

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

export function compileProgram(expression: Expression, resources: Lookup["resources"]): Runner {
  const root = treeOf(expression);
  const runners = new Map<string, Runner>();
  const replaced = new Map<Node, string>();
  const visit = (node: Node): void => {
    try {
      const runner = planQuestion(expression, resources, node);
      if (runner !== undefined) {
        const name = `answer_${runners.size}_`;
        runners.set(name, runner);
        return void replaced.set(node, name);
      }
    } catch (error) {
      if (!(error instanceof Unfilterable)) throw error;
    }
    // The inside of a loop has variables of its own, which a runner would not see.
    const binds = node.op === "rcall" && (LOOPS.has(node.args[0]) || node.args[0] === "bind");
    for (const child of childrenOf(node).slice(0, binds ? 1 : undefined)) visit(child);
  };
  visit(root);
  const program = toProgram(expression, root, replaced);
  if (runners.size === 0) return program;
  return (bindings, lookup) => {
    const lazy = { ...bindings };
    for (const [name, runner] of runners)
      Object.defineProperty(lazy, name, { get: () => runner(bindings, lookup), enumerable: true });
    return program(lazy);
  };
}
