// Turns a condition on a record into one that the store can run, with the same answer as CEL for every record.
import { asTyped } from "../model/facets.js";
import { mustGet } from "../model/model.js";
import { allOf, anyOf, not, type Comparison, type Condition, type Reach } from "../model/query.js";
import { memberOf, type Resource } from "../model/resource.js";
import { untrashed } from "../model/trash.js";
import { isSecret, type Expression, type Field, type Kind, type ValueType } from "../model/value.js";
import { baseOf, entryOf, isNested, isSearchable } from "../values/types/table.js";
import { isOverBudget, withBudget } from "./budget.js";
import {
  applyTest,
  attempt,
  COMPARISONS,
  FAILURE,
  testField,
  TEXT_TESTS,
  verdictOf,
  type Test,
  type Verdict,
} from "./compare.js";
import type { Problem } from "./inspect.js";
import type { Lookup } from "./lookup.js";
import { bind, toProgram, type Bindings, type Program, type Variables } from "./program.js";
import { mentions } from "./reads.js";
import { pathOf, treeOf, type Node } from "./syntax.js";

export type Plan = (bindings: Bindings) => Verdict;

/** A part of an expression that has no form in SQL. */
export class Unfilterable extends Error {
  readonly node: Node;

  constructor(node: Node, reason: string) {
    super(reason);
    this.node = node;
  }
}

/** A field that a path names, and the resource that has it. */
interface Column {
  readonly through: Reach["through"];
  readonly owner: Resource;
  readonly field: Field;
}

const MIRRORED = { eq: "eq", ne: "ne", lt: "gt", lte: "gte", gt: "lt", gte: "lte" } as const;
const OPPOSITE = { eq: "ne", ne: "eq", lt: "gte", lte: "gt", gt: "lte", gte: "lt" } as const;
/** Fields of one family can be compared with each other. */
function familyOf(type: ValueType): Kind {
  const { kind } = baseOf(type);
  return kind === "integer" ? "number" : kind;
}

export function negate({ yes, no }: Verdict): Verdict {
  return { yes: no, no: yes };
}

function both(verdicts: readonly Verdict[]): Verdict {
  return { yes: allOf(verdicts.map(({ yes }) => yes)), no: anyOf(verdicts.map(({ no }) => no)) };
}

function either(verdicts: readonly Verdict[]): Verdict {
  return negate(both(verdicts.map(negate)));
}

export function choose(test: Verdict, then: Verdict, otherwise: Verdict): Verdict {
  const pick = (side: keyof Verdict): Condition =>
    anyOf([allOf([test.yes, then[side]]), allOf([test.no, otherwise[side]])]);
  return { yes: pick("yes"), no: pick("no") };
}

/** Moves a verdict on the column's own record to the record where its path starts. */
function lift({ through }: Column, { yes, no }: Verdict): Verdict {
  const wrap = (inner: Condition): Condition =>
    through.reduceRight<Condition>(
      (where, { field, resource }) =>
        where !== false && { op: "related", resource, own: field, other: resource.id.field, where },
      inner,
    );
  return { yes: wrap(yes), no: wrap(no) };
}

function isSet({ field: { name } }: Column): Verdict {
  return { yes: { op: "set", field: name }, no: { op: "unset", field: name } };
}

/** Plans conditions on the variable `row`. Whatever does not read it is evaluated by CEL when the plan runs. */
export class Planner {
  /** Whether the plan reads only the record's own fields, and none that has a read rule. */
  plain = true;
  readonly #expression: Expression;
  readonly #resources: Lookup["resources"];
  readonly #row: string;
  readonly #resource: Resource;

  constructor(expression: Expression, resources: Lookup["resources"], row: string, resource: Resource) {
    this.#expression = expression;
    this.#resources = resources;
    this.#row = row;
    this.#resource = resource;
  }

  plan(node: Node): Plan {
    if (!mentions(node, this.#row)) {
      const known = this.#known(node);
      return (bindings) => verdictOf(known(bindings));
    }
    // oxlint-disable-next-line typescript/switch-exhaustiveness-check -- CEL's other operators are alike here
    switch (node.op) {
      case "!_": {
        const inner = this.plan(node.args);
        return (bindings) => negate(inner(bindings));
      }
      case "&&":
      case "||": {
        const sides = node.args.map((side) => this.plan(side));
        return (bindings) => (node.op === "&&" ? both : either)(sides.map((side) => side(bindings)));
      }
      case "?:": {
        const [test, then, otherwise] = [
          this.plan(node.args[0]),
          this.plan(node.args[1]),
          this.plan(node.args[2]),
        ];
        return (bindings) => choose(test(bindings), then(bindings), otherwise(bindings));
      }
      case "==":
      case "!=":
      case "<":
      case "<=":
      case ">":
      case ">=":
        return this.#planComparison(node, COMPARISONS[node.op], node.args[0], node.args[1]);
      case "in":
        return mentions(node.args[0], this.#row)
          ? this.#planTest(node.args[0], "in", this.#known(node.args[1]))
          : this.#planTest(node.args[1], "has", this.#known(node.args[0]));
      case "call": {
        const [name, [tested]] = node.args;
        if (name !== "has" || tested === undefined) break;
        const column = this.#column(tested, true);
        return () => lift(column, isSet(column));
      }
      case "rcall": {
        const [name, receiver, [first, second]] = node.args;
        const test = TEXT_TESTS.find((known) => known === name);
        if (test !== undefined && first !== undefined)
          return this.#planTest(receiver, test, this.#known(first));
        if ((name === "exists" || name === "all") && first?.op === "id" && second !== undefined)
          return this.#planLoop(name, receiver, first.args, second);
      }
    }
    return this.#planTest(node, "eq", () => true);
  }

  #known(node: Node): Program {
    if (mentions(node, this.#row)) throw new Unfilterable(node, "this must not depend on the record");
    const program = toProgram(this.#expression, node);
    return (bindings) => attempt(() => program(bindings));
  }

  /** The field at the end of a path. With `whole`, it is only tested for being set. */
  #column(node: Node, whole = false): Column {
    const [root, ...names] = pathOf(node) ?? [];
    if (root !== this.#row)
      throw new Unfilterable(
        node,
        "a field can only be compared as it is, so put any arithmetic on the other side",
      );
    let column: Column = {
      through: [],
      owner: this.#resource,
      field: mustGet(this.#resource.fields, this.#resource.id.field),
    };
    if (names.length === 0) {
      const id = column.field.type.kind === "integer" ? "integer" : "string";
      return { ...column, field: { ...column.field, type: { kind: "ref", to: this.#resource.name, id } } };
    }
    for (const [index, name] of names.entries()) {
      const { type, name: via } = column.field;
      if (index > 0 && type.kind !== "ref") throw new Unfilterable(node, `"${via}" is stored as JSON`);
      const owner = index > 0 && type.kind === "ref" ? mustGet(this.#resources, type.to) : column.owner;
      const field = memberOf(owner, name);
      if (field === undefined || field.role === "computed")
        throw new Unfilterable(node, `"${name}" is not stored`);
      if (field.children !== undefined && whole) throw new Unfilterable(node, `"${name}" is not stored`);
      // A ref holds its target's id already.
      if (index > 0 && field.role === "id" && !whole) column = { ...column, field: { ...field, name: via } };
      else
        column = {
          owner,
          field,
          through: index === 0 ? [] : [...column.through, { field: via, resource: owner }],
        };
      this.plain &&= column.through.length === 0 && field.read === undefined && field.children === undefined;
    }
    if (isSecret(column.field) && !whole) throw new Unfilterable(node, `"${column.field.name}" is secret`);
    return column;
  }

  #checkTestable(node: Node, { field: { name, type, children } }: Column, test: Test): void {
    if (children !== undefined)
      throw new Unfilterable(node, `"${name}" can be tested only with exists and all`);
    if (test === "has" ? !isSearchable(type) : isNested(type))
      throw new Unfilterable(node, `"${name}" is stored as JSON`);
    // Neither NUL nor half a surrogate pair can be sent to a database, to be compared there.
    const { cel, linear } = entryOf(type);
    if ((type.kind === "ref" || (cel?.name === "string" && linear !== true)) && /^[gl]te?$/.test(test))
      throw new Unfilterable(node, `"${name}" has no order here`);
  }

  #planTest(subject: Node, test: Test, known: Program): Plan {
    if (subject.op === "rcall" && subject.args[0] === "orValue") {
      const [, optional, [fallback]] = subject.args;
      if (optional.op === ".?" && fallback !== undefined) {
        const path = { ...subject, op: ".", args: optional.args } as Node;
        const column = this.#column(path, true);
        const [tested, other] = [this.#planTest(path, test, known), this.#known(fallback)];
        return (bindings) => {
          const value = other(bindings);
          return choose(
            lift(column, isSet(column)),
            tested(bindings),
            verdictOf(applyTest(test, value, known(bindings))),
          );
        };
      }
    }
    const column = this.#column(subject);
    this.#checkTestable(subject, column, test);
    return (bindings) => lift(column, testField(this.#resources, column.field, test, known(bindings)));
  }

  #planComparison(node: Node, is: Comparison, one: Node, other: Node): Plan {
    if (!mentions(other, this.#row)) return this.#planTest(one, is, this.#known(other));
    if (!mentions(one, this.#row)) return this.#planTest(other, MIRRORED[is], this.#known(one));
    const [left, right] = [one, other].map((side) => {
      const column = this.#column(side);
      this.#checkTestable(side, column, is);
      return { through: column.through, field: asTyped(column.field), family: familyOf(column.field.type) };
    });
    if (left === undefined || right?.family !== left.family)
      throw new Unfilterable(node, "the two fields are of different types");
    return () => ({
      yes: { op: "compare", is, left, right },
      no: { op: "compare", is: OPPOSITE[is], left, right },
    });
  }

  #planLoop(name: "exists" | "all", receiver: Node, variable: string, body: Node): Plan {
    if (!mentions(receiver, this.#row)) {
      const [list, each] = [this.#known(receiver), this.plan(body)];
      return (bindings) => {
        const value = list(bindings);
        const items = value instanceof Map ? [...(value as Map<unknown, unknown>).keys()] : value;
        if (!Array.isArray(items)) return verdictOf(FAILURE);
        return (name === "all" ? both : either)(
          items.map((item: unknown) => each({ ...bindings, [variable]: item })),
        );
      };
    }
    const column = this.#column(receiver);
    const { children } = column.field;
    if (children === undefined)
      throw new Unfilterable(receiver, `"${column.field.name}" is stored as JSON, so test it with "in"`);
    if (variable !== this.#row && mentions(body, this.#row))
      throw new Unfilterable(body, "a test of children cannot read their parent");
    const resource = mustGet(this.#resources, children.resource);
    const each = new Planner(this.#expression, this.#resources, variable, resource).plan(body);
    const some = (where: Condition): Condition =>
      where !== false && {
        op: "related",
        resource,
        own: column.owner.id.field,
        other: children.by,
        where: allOf([where, untrashed(resource)]),
      };
    return (bindings) => {
      const { yes, no } = each(bindings);
      return lift(
        column,
        name === "all"
          ? { yes: not(some(not(yes))), no: some(no) }
          : { yes: some(yes), no: not(some(not(no))) },
      );
    };
  }
}

function planRule(expression: Expression, resources: Lookup["resources"], resource: Resource): Plan {
  return new Planner(expression, resources, "self", resource).plan(treeOf(expression));
}

/** Why a condition on `self` cannot be run by the store, if it cannot. */
export function findFilterProblem(
  expression: Expression,
  resources: Lookup["resources"],
  resource: Resource,
): Problem | undefined {
  try {
    planRule(expression, resources, resource);
    return undefined;
  } catch (error) {
    if (!(error instanceof Unfilterable)) throw error;
    return {
      code: "unsupported_expression",
      message: `The database has to apply this rule, and cannot: ${error.message}.`,
      start: error.node.start,
      end: error.node.end,
    };
  }
}

const plans = new WeakMap<Expression, Plan>();

/** The records of which a condition on `self` is true. */
export function toFilter(
  expression: Expression,
  resource: Resource,
  variables: Variables,
  lookup: Lookup,
): Condition {
  let plan = plans.get(expression);
  if (plan === undefined) plans.set(expression, (plan = planRule(expression, lookup.resources, resource)));
  const { yes } = withBudget(plan.bind(undefined, bind(expression, variables, lookup)));
  return !isOverBudget() && yes;
}
