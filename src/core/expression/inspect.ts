import type { DiagnosticCode } from "../model/diagnostic-codes.js";
import { FILE_MEMBERS } from "../model/files.js";
import { hasBuiltInName, membersOf, memberOf, type Resource } from "../model/resource.js";
import { suggest } from "../model/suggest.js";
import {
  ANY_JSON,
  arrayOf,
  idOr,
  isSecret,
  STRING,
  type Field,
  type Fields,
  type Scope,
  type UserFunction,
  type ValueType,
} from "../model/value.js";
import { EXPRESSION_LIMITS } from "./language.js";
import { REARRANGING } from "./lists.js";
import { findLiteralProblems } from "./literals.js";
import { childrenOf, LOOPS, pathOf, SELECTING, textOf, type Node } from "./syntax.js";

export interface Problem {
  readonly code: DiagnosticCode;
  readonly message: string;
  readonly hint?: string;
  readonly warning?: boolean;
  /** The name that was not found, if that is the problem. */
  readonly unknown?: string;
  /** Offsets in the expression's source. */
  readonly start: number;
  readonly end: number;
}

export interface Setting {
  readonly scope: Scope;
  readonly resources: ReadonlyMap<string, Resource>;
  readonly functions?: ReadonlyMap<string, UserFunction>;
  /** The result leaves the service, so it may not read a secret field. */
  readonly public?: boolean;
  /** Paths that are known to be set, such as `self.note`. */
  readonly guarded?: ReadonlySet<string>;
}

interface Context {
  /** Loop variables; one without a known type maps to nothing. */
  readonly locals: ReadonlyMap<string, ValueType | undefined>;
  readonly guarded: ReadonlySet<string>;
  readonly loops: number;
}

const NAMESPACES = new Set(
  "optional cel int uint double bool string bytes list map type null_type google".split(" "),
);

export function fieldsOf(type: ValueType, resources: Setting["resources"]): Fields | undefined {
  const resource = type.kind === "ref" ? resources.get(type.to) : undefined;
  if (resource !== undefined) return membersOf(resource);
  return type.kind === "object" ? type.fields : type.kind === "file" ? FILE_MEMBERS.fields : undefined;
}

/** One of `fieldsOf`, without listing them all. */
export function fieldOf(type: ValueType, name: string, resources: Setting["resources"]): Field | undefined {
  const resource = type.kind === "ref" ? resources.get(type.to) : undefined;
  if (resource !== undefined) return memberOf(resource, name);
  return fieldsOf(type, resources)?.get(name);
}

/** The paths that must be set if `node` came out as `outcome`. */
export function guardsOf(node: Node, outcome: boolean): string[] {
  if (node.op === "!_") return guardsOf(node.args, !outcome);
  if (node.op === "&&" || node.op === "||") {
    return outcome === (node.op === "&&") ? node.args.flatMap((side) => guardsOf(side, outcome)) : [];
  }
  const tested = outcome && node.op === "call" && node.args[0] === "has" ? node.args[1][0] : undefined;
  const path = tested && pathOf(tested);
  return path === undefined ? [] : [path.join(".")];
}

/** What a `filter` has shown to be set in each of its items, with `item` as their name. */
function guardsOfItems(list: Node, item: string): string[] {
  if (list.op !== "rcall" || !SELECTING.has(list.args[0])) return [];
  const [name, receiver, [variable, condition]] = list.args;
  const earlier = guardsOfItems(receiver, item);
  if (name !== "filter" || variable?.op !== "id" || condition === undefined) return earlier;
  const own = guardsOf(condition, true).filter((path) => path.startsWith(`${variable.args}.`));
  return [...earlier, ...own.map((path) => item + path.slice(variable.args.length))];
}

/** Finds what the library's checker lets through: names inside `has()`, enum values, reads of unset fields. */
export class Inspection {
  readonly problems: Problem[] = [];
  readonly variables: Record<string, ValueType> = {};
  /** Whether the last field that was read may be unset. */
  mayBeUnset = false;
  readonly #setting: Setting;

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  /** Gives the declared type of the result, where it comes straight from a field. */
  run(root: Node, mayBeUnset: boolean): ValueType | undefined {
    const guarded = this.#setting.guarded ?? new Set<string>();
    const context = { locals: new Map(), guarded, loops: 0 };
    if (!mayBeUnset) return this.#visit(root, context);
    // A bare path gives nothing as soon as any step is unset.
    const steps = pathOf(root)?.map((_, index, path) => path.slice(0, index + 1).join(".")) ?? [];
    return this.#visit(root, { ...context, guarded: new Set([...guarded, ...steps]) });
  }

  #report(node: Node, problem: Omit<Problem, "start" | "end">, length?: number): undefined {
    this.problems.push({
      ...problem,
      start: length === undefined ? node.start : node.end - length,
      end: node.end,
    });
    return undefined;
  }

  #visit(node: Node, context: Context, tested = false): ValueType | undefined {
    const knowing = (condition: Node, outcome: boolean): Context => ({
      ...context,
      guarded: new Set([...context.guarded, ...guardsOf(condition, outcome)]),
    });
    // oxlint-disable-next-line typescript/switch-exhaustiveness-check -- CEL's other operators are alike here
    switch (node.op) {
      case "id":
        return this.#visitVariable(node, context);
      case ".":
      case ".?":
        return this.#visitMember(node, node.args[0], node.args[1], context, tested || node.op === ".?");
      case "[]":
      case "[?]": {
        this.#visit(node.args[1], context);
        return this.#visitMember(node, node.args[0], textOf(node.args[1]), context, node.op === "[?]");
      }
      case "&&":
      case "||": {
        // CEL's logic is commutative, so either side guards the other.
        this.#visit(node.args[0], knowing(node.args[1], node.op === "&&"));
        this.#visit(node.args[1], knowing(node.args[0], node.op === "&&"));
        return undefined;
      }
      case "?:":
        this.#visit(node.args[0], context);
        this.#visit(node.args[1], knowing(node.args[0], true));
        this.#visit(node.args[2], knowing(node.args[0], false));
        return undefined;
      case "==":
      case "!=":
      case "in":
        return this.#visitComparison(node.op, node.args, context);
      case "call":
        return this.#visitCall(node, context);
      case "rcall":
        return this.#visitMethod(node, context);
      default:
        for (const child of childrenOf(node)) this.#visit(child, context);
        return undefined;
    }
  }

  #visitVariable(node: Node & { op: "id" }, context: Context): ValueType | undefined {
    const name = node.args;
    const { scope } = this.#setting;
    if (context.locals.has(name)) return context.locals.get(name);
    if (Object.hasOwn(scope, name)) return (this.variables[name] = scope[name] ?? ANY_JSON);
    if (NAMESPACES.has(name)) return undefined;
    const ownField = scope.self && fieldsOf(scope.self, this.#setting.resources)?.has(name);
    const hint = ownField ? `Did you mean "self.${name}"?` : suggest(name, Object.keys(scope));
    return this.#report(node, {
      code: "unknown_name",
      message: `There is no variable "${name}" here.`,
      hint,
    });
  }

  #visitMember(
    node: Node,
    of: Node,
    name: string | undefined,
    context: Context,
    tested: boolean,
  ): ValueType | undefined {
    const owner = this.#visit(of, context);
    if (owner === undefined) return undefined;
    if (owner.kind === "array") return node.op === "." ? undefined : owner.items;
    const fields = fieldsOf(owner, this.#setting.resources);
    if (fields === undefined) {
      this.mayBeUnset = true;
      return owner.kind === "map" ? owner.values : owner.kind === "json" ? owner : undefined;
    }
    if (name === undefined)
      return this.#report(node, {
        code: "unsupported_expression",
        message: "A field must be named outright, not computed.",
      });
    const field = fields.get(name);
    const length = node.op === "." || node.op === ".?" ? name.length : undefined;
    if (field === undefined) {
      const message = `${owner.kind === "ref" ? owner.to : (pathOf(of)?.join(".") ?? "This")} has no field "${name}".`;
      return this.#report(
        node,
        { code: "unknown_name", message, hint: suggest(name, fields.keys()), unknown: name },
        length,
      );
    }
    if (this.#setting.public === true && isSecret(field)) {
      this.#report(
        node,
        { code: "exposes_data", message: `"${name}" is secret, so it cannot be shown.` },
        length,
      );
    }
    const path = pathOf(node)?.join(".");
    // A built-in record is deleted, and never erased.
    const erasable = field.personal === true && !(owner.kind === "ref" && hasBuiltInName(owner.to));
    const certain =
      !erasable &&
      (field.required ||
        field.role === "computed" ||
        (field.default !== undefined && (field.readOnly === true || pathOf(of)?.join() === "input")) ||
        field.generate !== undefined);
    this.mayBeUnset ||= erasable || !field.required;
    if (!certain && !tested && path !== undefined && !context.guarded.has(path)) {
      const hint = `Test has(${path}) first, or give a fallback: ${path.replace(/\.(?=[^.]*$)/, ".?")}.orValue(…).`;
      this.#report(node, {
        code: "unset_value",
        message: `${path} may be ${erasable ? "erased" : "unset"}, and reading it then is an error.`,
        hint,
        warning: true,
      });
    }
    return field.type;
  }

  #checkEnum(type: ValueType | undefined, literal: Node): void {
    const text = textOf(literal);
    if (type?.kind !== "string" || text === undefined || type.enum?.includes(text) !== false) return;
    const message = `"${text}" is not one of the possible values.`;
    this.#report(literal, { code: "invalid_value", message, hint: suggest(text, type.enum), unknown: text });
  }

  #visitComparison(operator: string, [left, right]: readonly [Node, Node], context: Context): undefined {
    const [leftType, rightType] = [this.#visit(left, context), this.#visit(right, context)];
    if (operator === "in") {
      if (right.op === "list") for (const item of right.args) this.#checkEnum(leftType, item);
      if (rightType?.kind === "array") this.#checkEnum(rightType.items, left);
      return undefined;
    }
    this.#checkEnum(leftType, right);
    this.#checkEnum(rightType, left);
    const typed = leftType ?? rightType;
    const nothing = [left, right].find((side) => side.op === "value" && side.args === null);
    if (nothing === undefined || typed === undefined || typed.kind === "json") return undefined;
    return this.#report(nothing, {
      code: "wrong_type",
      message: "A field is never null: it is set or unset.",
      hint: "Use has(…).",
    });
  }

  #visitCall(node: Node & { op: "call" }, context: Context): undefined {
    const [name, args] = node.args;
    for (const arg of args) this.#visit(arg, context, name === "has");
    return this.#checkLiterals(node);
  }

  #checkLiterals(node: Node & { op: "call" | "rcall" }): undefined {
    for (const { at = node, ...flaw } of findLiteralProblems(node))
      this.#report(at, { ...flaw, code: "invalid_value" });
    return undefined;
  }

  #checkOrdered(node: Node, type: ValueType | undefined): void {
    if (type?.kind !== "object" && type?.kind !== "map") return;
    const hint = "Order them by a member, as in .sortBy(item, item.name).";
    this.#report(node, { code: "wrong_type", message: "Objects and maps have no order.", hint });
  }

  #visitMethod(node: Node & { op: "rcall" }, context: Context): ValueType | undefined {
    const [name, receiver, args] = node.args;
    const owner = this.#visit(receiver, context);
    const [variable, ...rest] = args;
    if (variable?.op === "id" && (LOOPS.has(name) || name === "bind")) {
      const loops = context.loops + (name === "bind" ? 0 : 1);
      if (loops > EXPRESSION_LIMITS.loops) {
        return this.#report(node, {
          code: "too_large",
          message: `Loops nest more than ${EXPRESSION_LIMITS.loops} deep.`,
        });
      }
      const bound = name === "bind" && rest[0] ? this.#visit(rest.shift() as Node, context) : undefined;
      const item = owner?.kind === "array" ? owner.items : owner?.kind === "map" ? STRING : bound;
      const guarded = new Set([...context.guarded, ...guardsOfItems(receiver, variable.args)]);
      const inner = { guarded, loops, locals: new Map(context.locals).set(variable.args, item) };
      const results = rest.map((arg) => {
        const result = this.#visit(arg, inner);
        // In `map(item, condition, value)`, the condition guards the value.
        for (const path of guardsOf(arg, true)) guarded.add(path);
        return result;
      });
      if (name === "sortBy") this.#checkOrdered(node, results[0]);
      return SELECTING.has(name) && owner?.kind === "array" ? owner : undefined;
    }
    const types = args.map((arg) => this.#visit(arg, context));
    this.#checkLiterals(node);
    if (owner?.kind === "array") {
      const { items } = owner;
      if (name === "sort" || name === "min" || name === "max") this.#checkOrdered(node, items);
      if ((name === "with" || name === "without") && args[0]) this.#checkEnum(items, args[0]);
      if (name === "min" || name === "max") return items;
      // With an id among them, refs are ids.
      if (name === "with")
        return items.kind === "ref" && types[0]?.kind !== "ref" ? arrayOf(idOr(items)) : owner;
      if (REARRANGING.has(name)) return owner;
    }
    return name === "orValue" || name === "value" ? owner : undefined;
  }
}
