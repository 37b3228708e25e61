// Follows an expression through values that CEL knows only as JSON, such as a record on the wire.
import type { DiagnosticCode } from "../model/diagnostic-codes.js";
import { once } from "../model/once.js";
import { suggest } from "../model/suggest.js";
import type { Expression } from "../model/value.js";
import { CEL_TIMESTAMP } from "../values/types/cel-form.js";
import type { Problem } from "./inspect.js";
import { language } from "./language.js";
import { REARRANGING } from "./lists.js";
import { childrenOf, LOOPS, pathOf, SELECTING, textOf, treeOf, type Node } from "./syntax.js";

/** What is known of a value. The empty outline is anything. */
export interface Outline {
  /** The CEL types that it may have. */
  readonly types?: readonly string[];
  /** Its members. One that may have any name gives `wanted` among them. */
  readonly members?: (wanted: string) => ReadonlyMap<string, Outline>;
  readonly items?: Outline;
  readonly values?: readonly unknown[];
  /** How it shows when it has no value. */
  readonly unset?: "null" | "omit";
  /** It has its members only where a request expands it. */
  readonly expandable?: boolean;
}

export type Outlines = Readonly<Record<string, Outline>>;

export interface Misreading extends Problem {
  /** The expression fails whenever it gets this far. Otherwise it may be testing for just this. */
  readonly fatal: boolean;
}

export function listOutline(items: Outline): Outline {
  return { types: ["list"], items };
}

export function objectOutline(members: Iterable<readonly [string, Outline]>): Outline {
  const known = new Map(members);
  return { types: ["map"], members: () => known };
}

const OPERATORS = new Set(["+", "-", "*", "/", "%", "<", "<=", ">", ">="]);
const SCALARS = ["string", "int", "double", "bool", "Decimal", CEL_TIMESTAMP, "google.protobuf.Duration"];
const NUMBERS = ["int", "double", "Decimal"];
const CONVERT_FIRST = "On the wire, decimals and times are text and whole numbers are int: convert it first.";
const LITERALS: Outlines = {
  string: { types: ["string"] },
  bigint: { types: ["int"] },
  number: { types: ["double"] },
};

/** A variable of each type, so that the library's checker can be asked about one operation at a time. */
const STAND_INS = [...SCALARS, "list", "map", "dyn"];
const standingIn = once((base: typeof language) =>
  STAND_INS.reduce((all, type, index) => all.registerVariable(`v${index}`, type), base.clone()),
);

// A shared template asks the same for every route and version.
const answersFor = once<Expression, Map<string, string | undefined>>(() => new Map());

function isOptional(node: Node): boolean {
  if (node.op === "." || node.op === "[]") return isOptional(node.args[0]);
  return node.op === ".?" || node.op === "[?]";
}

/** An optional is no operand, until orValue() has opened it. */
function reachedBy(node: Node, outline: Outline): Outline {
  return isOptional(node) ? { ...outline, types: undefined, unset: undefined } : outline;
}

class Reading {
  readonly problems: Misreading[] = [];
  readonly #answers: Map<string, string | undefined>;

  constructor(expression: Expression) {
    this.#answers = answersFor(expression);
  }

  /** `sure` is false where a test may keep the node from being evaluated, or from failing. */
  visit(node: Node, known: Outlines, sure: boolean): Outline {
    const inner = (child: Node): Outline => this.visit(child, known, sure);
    // oxlint-disable-next-line typescript/switch-exhaustiveness-check -- CEL's other operators are alike here
    switch (node.op) {
      case "value":
        return LITERALS[typeof node.args] ?? {};
      case "id":
        return (Object.hasOwn(known, node.args) && known[node.args]) || {};
      case ".":
      case ".?":
        return this.#member(node, node.args[0], node.args[1], known, sure);
      case "[]":
      case "[?]":
        inner(node.args[1]);
        return this.#member(node, node.args[0], textOf(node.args[1]), known, sure);
      case "?:":
      case "&&":
      case "||":
        node.args.forEach((child, index) =>
          this.visit(child, known, sure && node.op === "?:" && index === 0),
        );
        return {};
      case "==":
      case "!=":
        return this.#compare(node.args, node.args.map(inner));
      case "list":
        node.args.forEach(inner);
        return listOutline({});
      case "map": {
        const members = node.args.map(([key, value]) => [textOf(key) ?? "", inner(value)] as const);
        return members.some(([name]) => name === "") ? {} : objectOutline(members);
      }
      case "call": {
        const [name, args] = node.args;
        if (name !== "has")
          return this.#apply(node, args, args.map(inner), (all) => `${name}(${all.join(", ")})`, sure);
        for (const arg of args) this.visit(arg, known, false);
        return {};
      }
      case "rcall":
        return this.#method(node, known, sure);
      default: {
        const operands = childrenOf(node);
        const outlines = operands.map(inner);
        return OPERATORS.has(node.op)
          ? this.#apply(node, operands, outlines, (all) => all.join(` ${node.op} `), sure)
          : {};
      }
    }
  }

  #report(
    { start, end }: Pick<Node, "start" | "end">,
    fatal: boolean,
    code: DiagnosticCode,
    message: string,
    hint?: string,
  ): Outline {
    this.problems.push({ code, start, end, fatal, message, hint, warning: true });
    return {};
  }

  #member(node: Node, of: Node, name: string | undefined, known: Outlines, outer: boolean): Outline {
    const sure = outer && !isOptional(node);
    const owner = this.visit(of, known, outer);
    if (name === undefined) return reachedBy(node, owner.items ?? {});
    if (owner.members === undefined && owner.types === undefined) return {};
    const [subject, members] = [
      pathOf(of)?.join(".") ?? "This",
      owner.members?.(name) ?? new Map<string, Outline>(),
    ];
    const member = members.get(name);
    if (member === undefined) {
      const span =
        node.op === "." || node.op === ".?" ? { start: node.end - name.length, end: node.end } : node;
      return this.#report(
        span,
        sure,
        "unknown_name",
        `${subject} has no member "${name}".`,
        suggest(name, members.keys()),
      );
    }
    if (sure && owner.expandable === true)
      this.#report(
        of,
        true,
        "wrong_type",
        `${subject} is an id unless it is expanded.`,
        'Give the ref "embed: true".',
      );
    else if (sure) this.#checkSet(of, owner);
    if (sure && member.unset === "omit") {
      const message = `${subject}.${name} may be left out, and reading it then is an error.`;
      this.#report(node, true, "unset_value", message, `Test it with has(), or write ${subject}.?${name}.`);
    }
    return reachedBy(node, member);
  }

  #checkSet(node: Node, { unset }: Outline): void {
    if (unset !== "null") return;
    const subject = pathOf(node)?.join(".") ?? "This";
    this.#report(
      node,
      true,
      "unset_value",
      `${subject} may be null, and using it then is an error.`,
      "Compare it with null first.",
    );
  }

  #compare(sides: readonly Node[], outlines: readonly Outline[]): Outline {
    for (const [index, side] of sides.entries()) {
      const [text, values] = [textOf(side), outlines[1 - index]?.values];
      if (text !== undefined && values?.includes(text) === false)
        this.#report(
          side,
          false,
          "invalid_value",
          `"${text}" is not one of the possible values.`,
          suggest(text, values.map(String)),
        );
    }
    return {};
  }

  #typeOf(print: (operands: string[]) => string, types: readonly string[]): string | undefined {
    const source = print(types.map((one) => `v${STAND_INS.indexOf(one)}`));
    if (!this.#answers.has(source)) {
      const { valid, type } = standingIn(language).check(source);
      this.#answers.set(source, valid ? type : undefined);
    }
    return this.#answers.get(source);
  }

  #checkSum(node: Node, { types }: Outline, sure: boolean): Outline {
    if (types === undefined || types.some((type) => NUMBERS.includes(type))) return {};
    return this.#report(node, sure, "wrong_type", "Only numbers have a sum.", CONVERT_FIRST);
  }

  /** Checks one operator or function, which `print` writes with these operands. */
  #apply(
    node: Node,
    operands: readonly Node[],
    outlines: readonly Outline[],
    print: (operands: string[]) => string,
    sure: boolean,
  ): Outline {
    const vague = outlines.map(() => "dyn");
    // The user's own functions are not known here.
    if (this.#typeOf(print, vague) === undefined) return {};
    const choices = [0, -1].map((at) => outlines.map(({ types }) => types?.at(at) ?? "dyn"));
    const results = choices.map((types) => this.#typeOf(print, types));
    const unfit = choices[results.indexOf(undefined)]?.map((type) =>
      type.replace("google.protobuf.", "").toLowerCase(),
    );
    if (unfit !== undefined) {
      return this.#report(
        node,
        sure,
        "wrong_type",
        `The types do not fit: there is no ${print(unfit)}.`,
        CONVERT_FIRST,
      );
    }
    const takesNull = node.op === "call" && (node.args[0] === "type" || node.args[0] === "dyn");
    if (sure && !takesNull)
      operands.forEach((operand, index) => this.#checkSet(operand, outlines[index] ?? {}));
    return results.every((type) => SCALARS.includes(type ?? "")) ? { types: results as string[] } : {};
  }

  #method(node: Node & { op: "rcall" }, known: Outlines, sure: boolean): Outline {
    const [name, receiver, args] = node.args;
    const owner = this.visit(receiver, known, sure);
    const [variable, first, ...rest] = args;
    if (variable?.op === "id" && first !== undefined && name === "bind" && rest[0] !== undefined)
      return this.visit(rest[0], { ...known, [variable.args]: this.visit(first, known, sure) }, sure);
    if (variable?.op === "id" && first !== undefined && LOOPS.has(name)) {
      if (sure) this.#checkSet(receiver, owner);
      const within = { ...known, [variable.args]: owner.items ?? {} };
      // What a filter lets through may have been tested.
      const tested = receiver.op === "rcall" && receiver.args[0] === "filter";
      const results = [first, ...rest].map((part, index) =>
        this.visit(part, within, sure && !tested && index === 0),
      );
      if (name === "sum") return this.#checkSum(node, results[0] ?? {}, sure);
      return name === "map"
        ? listOutline(results.at(-1) ?? {})
        : SELECTING.has(name)
          ? listOutline(owner.items ?? {})
          : {};
    }
    if (name === "sum") return this.#checkSum(node, owner.items ?? {}, sure);
    const outlines = [owner, ...args.map((arg) => this.visit(arg, known, sure))];
    if (owner.types === undefined) return {};
    const result = this.#apply(
      node,
      [receiver, ...args],
      outlines,
      ([on, ...all]) => `${on}.${name}(${all.join(", ")})`,
      sure,
    );
    return REARRANGING.has(name) && owner.items !== undefined ? listOutline(owner.items) : result;
  }
}

/** What an expression gives, as far as `known` tells, and what it reads that is not there. */
export function followOutlines(expression: Expression, known: Outlines): [Outline, Misreading[]] {
  const reading = new Reading(expression);
  const now: Outlines = { now: { types: [CEL_TIMESTAMP] } };
  // A bare path gives nothing as soon as a step is missing.
  const outline = reading.visit(treeOf(expression), { ...now, ...known }, expression.path === undefined);
  return [outline, reading.problems];
}
