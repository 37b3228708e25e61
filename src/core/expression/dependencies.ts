// Finds what an expression over `self` can read, so that a change to any of it can be followed back.
import { mustGet } from "../model/model.js";
import { memberOf, type Dependency, type Link, type Resource } from "../model/resource.js";
import { expressionsOf, type Expression, type Field } from "../model/value.js";
import { itemOf, targetsOf } from "../model/walk.js";
import { childrenOf, LOOPS, SELECTING, textOf, treeOf, type Node } from "./syntax.js";

/** Records that a value may hold, and the way to them from `self`. */
interface Trail {
  readonly links: readonly Link[];
  readonly resource: string;
  /** The records lie inside an object or map, so a member's name may be one of its keys. */
  readonly enclosed?: boolean;
}

type Trails = ReadonlyMap<string, readonly Trail[]>;

export interface Reading {
  readonly dependencies: readonly Dependency[];
  /** The variables besides `self` that it reads, through computed fields too. */
  readonly variables: ReadonlySet<string>;
  /** They, and those of the computed fields that they read. */
  readonly expressions: ReadonlySet<Expression>;
  /** A computed field that it found to depend on itself. */
  readonly cycle?: string;
}

/** It errs on the side of too much: a value may hold any record that went into it. */
class Tracer {
  readonly found = new Map<string, Trail & { fields: Set<string> }>();
  readonly variables = new Set<string>();
  readonly expressions = new Set<Expression>();
  cycle: string | undefined;
  readonly #resources: ReadonlyMap<string, Resource>;
  readonly #computing = new Set<Field>();

  constructor(resources: ReadonlyMap<string, Resource>) {
    this.#resources = resources;
  }

  note({ links, resource }: Trail, field: string): void {
    const key = JSON.stringify([links, resource]);
    if (!this.found.has(key)) this.found.set(key, { links, resource, fields: new Set() });
    this.found.get(key)?.fields.add(field);
  }

  trace(expression: Expression, self: Trail): readonly Trail[] {
    this.expressions.add(expression);
    for (const name of Object.keys(expression.variables)) if (name !== "self") this.variables.add(name);
    return this.#visit(treeOf(expression), new Map([["self", [self]]]));
  }

  #compute(trail: Trail, field: Field): readonly Trail[] {
    if (this.#computing.has(field)) this.cycle = field.name;
    if (this.cycle !== undefined || field.computed === undefined) return [];
    this.#computing.add(field);
    const trails = expressionsOf(field.computed).flatMap((expression) => this.trace(expression, trail));
    this.#computing.delete(field);
    return targetsOf(field.type).length === 0 ? [] : trails.map((found) => ({ ...found, enclosed: true }));
  }

  #member(trail: Trail, name: string | undefined): readonly Trail[] {
    const field = name === undefined ? undefined : memberOf(mustGet(this.#resources, trail.resource), name);
    if (field === undefined) return [trail];
    const kept = trail.enclosed === true ? [trail] : [];
    if (field.role === "id") return kept;
    if (field.role === "computed") return [...kept, ...this.#compute(trail, field)];
    const links = [...trail.links, { resource: trail.resource, field: field.name }];
    if (field.children === undefined) this.note(trail, field.name);
    else this.note({ links, resource: field.children.resource }, field.children.by);
    const enclosed = itemOf(field.type).kind !== "ref";
    return [...kept, ...targetsOf(field.type).map((resource) => ({ links, resource, enclosed }))];
  }

  #visit(node: Node, scope: Trails): readonly Trail[] {
    if (node.op === "id") return scope.get(node.args) ?? [];
    if (node.op === "." || node.op === ".?" || node.op === "[]" || node.op === "[?]") {
      const [owner, key] = node.args;
      if (typeof key !== "string") this.#visit(key, scope);
      return this.#visit(owner, scope).flatMap((trail) =>
        this.#member(trail, typeof key === "string" ? key : textOf(key)),
      );
    }
    const [variable, ...rest] = node.op === "rcall" ? node.args[2] : [];
    if (
      node.op === "rcall" &&
      variable?.op === "id" &&
      (LOOPS.has(node.args[0]) || node.args[0] === "bind")
    ) {
      const items = this.#visit(node.args[0] === "bind" ? (rest.shift() ?? variable) : node.args[1], scope);
      const results = rest.flatMap((body) => this.#visit(body, new Map(scope).set(variable.args, items)));
      return SELECTING.has(node.args[0]) ? items : results;
    }
    const trails = childrenOf(node).flatMap((child) => this.#visit(child, scope));
    return node.op === "map" ? trails.map((trail) => ({ ...trail, enclosed: true })) : trails;
  }
}

/** What `expressions` read, where `self` is a record of `resource`, together with its fields `own`. */
export function traceReading(
  resources: ReadonlyMap<string, Resource>,
  resource: string,
  expressions: readonly Expression[],
  own: readonly string[] = [],
): Reading {
  const tracer = new Tracer(resources);
  const self = { links: [], resource };
  for (const field of [mustGet(resources, resource).id.field, ...own]) tracer.note(self, field);
  for (const expression of expressions) tracer.trace(expression, self);
  const dependencies = [...tracer.found.values()].map((found) => ({ ...found, fields: [...found.fields] }));
  return { dependencies, variables: tracer.variables, expressions: tracer.expressions, cycle: tracer.cycle };
}
