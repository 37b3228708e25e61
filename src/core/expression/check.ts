import { ParseError, TypeError as CelTypeError, type Environment } from "@marcbachmann/cel-js";
import { FILE_MEMBERS } from "../model/files.js";
import { suggest } from "../model/suggest.js";
import {
  ANY_JSON,
  arrayOf,
  idOr,
  type Expression,
  type Scope,
  type UserFunction,
  type ValueType,
} from "../model/value.js";
import { CEL_TIMESTAMP } from "../values/types/cel-form.js";
import { baseOf, entryOf, FIELD_TYPES } from "../values/types/table.js";
import { fieldsOf, guardsOf, Inspection, type Problem, type Setting } from "./inspect.js";
import { addRecordEquality, EXPRESSION_LIMITS, language } from "./language.js";
import { findReads } from "./reads.js";
import {
  blankComments,
  LOOPS,
  parseSource,
  pathOf,
  textOf,
  treeOf,
  tryParse,
  walk,
  type Node,
} from "./syntax.js";

export type { Problem, Setting } from "./inspect.js";

export interface Checked {
  /** Absent if any problem is more than a warning. */
  readonly expression?: Expression;
  readonly problems: readonly Problem[];
  /** The paths that are set whenever the expression is true. */
  readonly guards: readonly string[];
}

function celNameOf(type: ValueType): string {
  return entryOf(type).cel?.name ?? "dyn";
}

/** Declares types to the library, with only the fields that one expression names, so cost stays in proportion. */
class TypeTable {
  readonly environment: Environment = language.clone();
  readonly functions: readonly UserFunction[];
  readonly #names = new Map<unknown, string>();
  readonly #types = new Map<string, ValueType>();
  readonly #mentioned: ReadonlySet<string>;
  /** The methods that it calls. */
  readonly #methods: ReadonlySet<string>;
  readonly #setting: Setting;

  constructor(root: Node, variables: Scope, setting: Setting) {
    this.#setting = setting;
    this.#mentioned = new Set(
      [...walk(root)].map((node) =>
        node.op === "." || node.op === ".?" ? node.args[1] : (textOf(node) ?? ""),
      ),
    );
    this.#methods = new Set([...walk(root)].flatMap((node) => (node.op === "rcall" ? [node.args[0]] : [])));
    for (const [name, type] of Object.entries(variables))
      this.environment.registerVariable(name, this.#declare(type));
    this.environment.registerVariable(NOTHING, "dyn");
    const called = new Set([...walk(root)].flatMap((node) => (node.op === "call" ? [node.args[0]] : [])));
    this.functions = [...called].flatMap((name) => setting.functions?.get(name) ?? []);
    for (const { name, parameters, returns } of this.functions) {
      const signature = `${name}(${parameters.map((type) => this.#declare(type)).join(", ")}): ${this.#declare(returns)}`;
      this.environment.registerFunction(signature, () => undefined);
    }
  }

  #declare(type: ValueType): string {
    if (type.kind === "array") return `list<${this.#declare(type.items)}>`;
    if (type.kind === "map") return `map<string, ${this.#declare(type.values)}>`;
    if (type.kind !== "ref" && type.kind !== "object" && type.kind !== "file") return celNameOf(type);
    const identity = type.kind === "ref" ? type.to : type.kind === "file" ? FILE_MEMBERS : type;
    const known = this.#names.get(identity);
    if (known !== undefined) return known;
    const name = type.kind === "ref" ? `record.${type.to.replace("$", "_")}` : `object${this.#names.size}`;
    this.#names.set(identity, name);
    this.#types.set(name, type);
    const fields: Record<string, string> = {};
    for (const field of fieldsOf(type, this.#setting.resources)?.values() ?? []) {
      if (this.#mentioned.has(field.name)) fields[field.name] = this.#declare(field.type);
    }
    // Without a constructor of its own, the library cannot declare a type that leads back to itself.
    this.environment.registerType(name, { fields, ctor: class extends Map {} });
    addRecordEquality(this.environment, name);
    if (type.kind === "ref") {
      const id = celNameOf(idOr(type));
      for (const test of [`${name} in list<${id}>`, `${id} in list<${name}>`]) {
        this.environment.registerOperator(test, () => false);
      }
      this.#declareWithId(name, id);
    }
    return name;
  }

  /** A list of refs takes an id, and is then a list of ids. */
  #declareWithId(record: string, id: string): void {
    for (const [name, items] of Object.entries({ with: id, without: record })) {
      if (!this.#methods.has(name)) continue;
      const types = { receiverType: `list<${record}>`, params: [{ type: id }], returnType: `list<${items}>` };
      this.environment.registerFunction({ name, ...types, handler: () => undefined });
    }
  }

  /** From the library's name for a type back to ours. */
  read(name: string): ValueType {
    const [, outer, inner = "dyn"] = /^(list|optional|map)(?:<(?:[\w.]+, )?(.*)>)?$/.exec(name) ?? [];
    if (outer === "optional") return this.read(inner);
    if (outer === "list") return arrayOf(this.read(inner));
    if (outer === "map") return { kind: "map", values: this.read(inner) };
    const scalar = FIELD_TYPES.find(({ cel }) => cel?.name === name && cel.result !== undefined);
    return this.#types.get(name) ?? scalar?.cel?.result ?? ANY_JSON;
  }
}

// Stands in for `null` and `optional.none()` in a branch, which the library would refuse beside a value.
const NOTHING = "nil_";

function isNothing(node: Node): boolean {
  return (node.op === "value" && node.args === null) || (node.op === "rcall" && node.args[0] === "none");
}

function findEmptyBranches(root: Node): Node[] {
  return [...walk(root)].flatMap((node) => (node.op === "?:" ? node.args.slice(1).filter(isNothing) : []));
}

/** Text to put in place of part of the source, for the library's checker. */
interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/** Shows `sortBy(x, KEY)` as `filter(x, [KEY].size() > 0)`. */
function editSorting(
  { args: [name, receiver, [variable, key, extra]], end }: Node & { op: "rcall" },
  source: string,
): Edit[] {
  if (variable === undefined || key === undefined || extra !== undefined) return [];
  const [start, comma] = [source.indexOf(name, receiver.end), source.indexOf(",", variable.end)];
  return [
    { start, end: start + name.length, text: "filter" },
    { start: comma, end: comma + 1, text: ",[" },
    { start: end - 1, end, text: "].size() > 0)" },
  ];
}

/** The checker knows none of `count`, `sum` and `sortBy`, so it is shown something of the same type. */
function editAggregates(root: Node, source: string): Edit[] {
  return [...walk(root)].flatMap((node): Edit[] => {
    if (node.op === "rcall" && node.args[0] === "sortBy") return editSorting(node, source);
    if (node.op !== "rcall" || (node.args[0] !== "count" && node.args[0] !== "sum")) return [];
    const [name, receiver, { length: loops }] = node.args;
    const start = source.indexOf(name, receiver.end);
    const [method, then] =
      name === "sum"
        ? [loops ? "map" : "map(x, x)[0]", loops ? "[0]" : ""]
        : [loops ? "filter" : "size", loops ? ".size()" : ""];
    return [
      { start, end: name === "sum" && loops === 0 ? node.end : start + name.length, text: method },
      { start: node.end, end: node.end, text: then },
    ];
  });
}

function findHint(summary: string): string | undefined {
  if (/list<record\.\w+> [+-] |[+-] list<record\./.test(summary))
    return "Add a ref or its id with .with(…), and take it out with .without(…).";
  const [, receiver, called] = /no matching overload for '(?:([^(]*)\.)?(\w+)\(/.exec(summary) ?? [];
  if (called === undefined) return undefined;
  if (called === "sortBy") return "Write it as in .sortBy(item, item.name).";
  const { functions } = language.getDefinitions();
  const receivers = functions.filter(({ name }) => name === called).map(({ receiverType }) => receiverType);
  if (receivers.length === 0)
    return suggest(called, new Set([...functions.map(({ name }) => name), ...LOOPS]));
  if (receiver === undefined)
    return receivers.includes(null) ? undefined : `It follows its value, as in value.${called}(…).`;
  if (receiver === "string" && receivers.includes(CEL_TIMESTAMP))
    return "A date is text: convert it with timestamp(…), and back with date(…).";
  return called === "round" && receiver !== "Decimal" ? "Convert it with decimal(…) first." : undefined;
}

function toProblem(error: unknown, source: string): Problem {
  if (!(error instanceof ParseError || error instanceof CelTypeError)) throw error;
  const { start, end } = error.range ?? { start: 0, end: source.length };
  const hint = findHint(error.summary);
  const [code, kind] =
    error instanceof ParseError
      ? (["invalid_expression", "This is not valid CEL"] as const)
      : (["wrong_type", "The types do not fit"] as const);
  return {
    code,
    message: `${kind}: ${error.summary.replaceAll(CEL_TIMESTAMP, "timestamp")}.`,
    hint,
    start,
    end,
  };
}

/** Parses and type-checks CEL. With `mayBeUnset`, an expression that is just a path may give nothing. */
export function checkExpression(
  source: string,
  place: string,
  setting: Setting,
  mayBeUnset: boolean,
): Checked {
  if (source.length > EXPRESSION_LIMITS.characters) {
    const message = `An expression may have at most ${EXPRESSION_LIMITS.characters} characters.`;
    return { problems: [{ code: "too_large", message, start: 0, end: 1 }], guards: [] };
  }
  let root: Node;
  try {
    root = parseSource(source);
  } catch (error) {
    return { problems: [toProblem(error, source)], guards: [] };
  }
  const inspection = new Inspection(setting);
  const declared = inspection.run(root, mayBeUnset);
  const { problems, variables } = inspection;
  const guards = guardsOf(root, true);
  if (problems.some((problem) => problem.warning !== true)) return { problems, guards };

  const reads = findReads(root);
  const path = pathOf(root);
  if (path !== undefined && declared !== undefined) {
    const optional = mayBeUnset && inspection.mayBeUnset;
    const expression = {
      source,
      place,
      type: declared,
      variables,
      reads,
      path: mayBeUnset ? path : undefined,
      optional,
    };
    return { expression, problems, guards };
  }
  const table = new TypeTable(root, variables, setting);
  const emptyBranches = findEmptyBranches(root);
  const edits = [
    ...emptyBranches.map(({ start, end }) => ({ start, end, text: NOTHING.padEnd(end - start) })),
    ...editAggregates(root, blankComments(source, root)),
  ].toSorted((a, b) => b.start - a.start || b.end - a.end);
  const checkable = edits.reduce(
    (whole, { start, end, text }) => whole.slice(0, start) + text + whole.slice(end),
    source,
  );
  const { valid, type = "dyn", error } = table.environment.check(checkable);
  if (!valid) {
    const problem = toProblem(error, source);
    const unedited = (offset: number): number =>
      edits.reduceRight(
        (at, { start, end, text }) => (at > start ? Math.max(start, at - text.length + end - start) : at),
        offset,
      );
    return {
      problems: [...problems, { ...problem, start: unedited(problem.start), end: unedited(problem.end) }],
      guards,
    };
  }
  const optional = type.startsWith("optional") || emptyBranches.length > 0;
  return {
    expression: {
      source,
      place,
      type: declared ?? table.read(type),
      variables,
      reads,
      optional,
      functions: table.functions,
    },
    problems,
    guards,
  };
}

/** Whether a result of type `from` can be stored as `to`. Constraints are checked when it is. */
export function isAssignable(from: ValueType, to: ValueType): boolean {
  if (from.kind === "json" || to.kind === "json") return true;
  if (to.kind === "ref") return from.kind === "ref" ? from.to === to.to : from.kind === to.id;
  if (to.kind === "array") return from.kind === "array" && isAssignable(from.items, to.items);
  if (to.kind === "map")
    return from.kind === "object" || (from.kind === "map" && isAssignable(from.values, to.values));
  if (to.kind === "object") return from.kind === "object" || from.kind === "map";
  return (
    from.kind === to.kind ||
    baseOf(from).kind === to.kind ||
    entryOf(to).cel?.takes?.includes(from.kind) === true
  );
}

/** The literals that an expression chooses between, or nothing if a branch is anything else. */
export function listOutcomes(
  expression: Expression,
): { value: unknown; start: number; end: number }[] | undefined {
  const leavesOf = (node: Node): Node[] => (node.op === "?:" ? node.args.slice(1).flatMap(leavesOf) : [node]);
  const leaves = leavesOf(treeOf(expression));
  return leaves.every(({ op }) => op === "value")
    ? leaves.map(({ args, start, end }) => ({ value: args, start, end }))
    : undefined;
}

/** The paths that are set whenever a condition is true. One that does not parse has none. */
export function listGuards(source: string): string[] {
  const root = tryParse(source);
  return root === undefined ? [] : guardsOf(root, true);
}
