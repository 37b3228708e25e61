// Literal text that a function is sure to refuse.
import { suggest } from "../model/suggest.js";
import { findUnit, parsePeriod, UNITS } from "../values/calendar.js";
import { countGroups, findPatternProblem } from "../values/pattern.js";
import { findTimePatternProblem } from "../values/time-pattern.js";
import { isZone, ZONE_HINT } from "../values/zone.js";
import { parseWallClock } from "./calendar.js";
import { ROUNDING_MODES } from "./decimals.js";
import { language, runtime } from "./language.js";
import { textOf, toRunnable, type Node } from "./syntax.js";
import { GROUP } from "./text.js";
import { TIME_PARTS } from "./times.js";

type Call = Node & { op: "call" | "rcall" };

interface Flaw {
  readonly message: string;
  readonly hint?: string;
  /** Spec format 1 lets this load. */
  readonly warning?: boolean;
  /** By default, the whole call. */
  readonly at?: Node;
}

const CONVERSIONS = new Set(["duration", "timestamp", "decimal", "int", "uint", "double", "bool"]);

function fails(evaluate: () => unknown): boolean {
  try {
    evaluate();
    return false;
  } catch {
    return true;
  }
}

function findConversionProblem(node: Node, name: string, text: string): Flaw | undefined {
  if (!CONVERSIONS.has(name) || !fails(() => runtime.evaluate(toRunnable(node)))) return undefined;
  const message = `"${text}" is not ${name === "int" ? "an" : "a"} ${name}.`;
  if (name !== "duration") return { message, warning: name !== "timestamp" && name !== "decimal" };
  const warning = !fails(() => language.evaluate(`duration(${JSON.stringify(text)})`));
  const hint = parsePeriod(text)?.months
    ? `Months and years differ in length: write time.add('${text}').`
    : "The units are w, d, h, m, s and ms, as in '1d12h'. ISO 8601 works too: 'P1DT12H'.";
  return { message, hint, warning };
}

/** Judges one argument. It may need the others. */
type Test = (text: string, args: readonly Node[]) => Flaw | undefined;

function refuse(text: string, what: string, hint: string | undefined): Flaw {
  return { message: `"${text}" is not ${what}.`, hint };
}

const zone: Test = (text) => (isZone(text) ? undefined : refuse(text, "a time zone", ZONE_HINT));

const unit: Test = (text) =>
  findUnit(text)
    ? undefined
    : refuse(text, "a unit of time", `The units are ${Object.keys(UNITS).join(", ")}.`);

const period: Test = (text) =>
  parsePeriod(text)
    ? undefined
    : refuse(
        text,
        "a period",
        "The units are y, mo, w, d, h, m, s and ms, as in '1mo' or '-1y6mo'. ISO 8601 works too: 'P1M'.",
      );

const mode: Test = (text) =>
  ROUNDING_MODES.has(text) ? undefined : refuse(text, "a way to round", suggest(text, ROUNDING_MODES.keys()));

const wallClock: Test = (text) =>
  parseWallClock(text) === undefined
    ? refuse(text, "a date, or a time without an offset", "Write '2030-01-31' or '2030-01-31T09:30'.")
    : undefined;

const timePattern: Test = (text) => {
  const problem = findTimePatternProblem(text);
  const hint = "A pattern is written as in '%Y-%m-%d %H:%M'.";
  return problem === undefined ? undefined : { message: `The pattern "${text}" ${problem}.`, hint };
};

const pattern: Test = (text) => {
  const message = findPatternProblem(text, "re2");
  return message === undefined ? undefined : { message };
};

const replacement: Test = (text, args) => {
  const source = textOf(args[0]);
  if (source === undefined || pattern(source, args) !== undefined) return undefined;
  const missing = text.match(GROUP)?.find((sign) => Number(sign[1]) > countGroups(source));
  const hint = "Write $$ for a dollar sign.";
  return missing === undefined ? undefined : { message: `The pattern has no group ${missing}.`, hint };
};

const filler: Test = (text) => (text === "" ? { message: "Empty text cannot pad." } : undefined);

/** In `add(A, B)`, B is a zone after a period and a unit after a count. */
const unitOrZone: Test = (text, args) => {
  if (args[0]?.op === "value") return (textOf(args[0]) === undefined ? unit : zone)(text, args);
  return findUnit(text) || isZone(text) ? undefined : (text.includes("/") ? zone : unit)(text, args);
};

/** The test of each argument. A method's name starts with a dot. */
const TESTS = new Map<string, readonly (Test | undefined)[]>([
  ["date", [undefined, zone]],
  ["timestamp", [wallClock, zone]],
  [".add", [period, unitOrZone, zone]],
  [".startOf", [unit, zone]],
  [".until", [undefined, unit, zone]],
  [".format", [timePattern, zone]],
  [".round", [undefined, mode]],
  [".replaceMatches", [pattern, replacement]],
  [".padStart", [undefined, filler]],
  [".padEnd", [undefined, filler]],
]);

function openCall(node: Call): { args: readonly Node[]; tests?: readonly (Test | undefined)[] } {
  if (node.op === "rcall") return { args: node.args[2], tests: TESTS.get(`.${node.args[0]}`) };
  const [name, args] = node.args;
  return { args, tests: args.length > 1 ? TESTS.get(name) : undefined };
}

/** The values that a node chooses between, or falls back on. */
function listChoices(node: Node): Node[] {
  if (node.op === "rcall" && node.args[0] === "orValue") return node.args[2].flatMap(listChoices);
  return node.op === "?:" ? node.args.slice(1).flatMap(listChoices) : [node];
}

/** For the functions of one argument that spec format 1 came with, which let some mistakes load. */
function findSoleProblem(node: Call, text: string): Flaw | undefined {
  const [name] = node.args;
  if (node.op === "call") return findConversionProblem(node, name, text);
  const flaw = Object.hasOwn(TIME_PARTS, name) ? zone(text, []) : undefined;
  return name === "matches" ? pattern(text, []) : flaw && { ...flaw, warning: true };
}

export function findLiteralProblems(node: Call): Flaw[] {
  const { args, tests } = openCall(node);
  if (tests === undefined) {
    const text = args.length === 1 ? textOf(args[0]) : undefined;
    const flaw = text === undefined ? undefined : findSoleProblem(node, text);
    return flaw === undefined ? [] : [flaw];
  }
  return args.flatMap((arg, index) =>
    listChoices(arg).flatMap((at) => {
      const text = textOf(at);
      const flaw = text === undefined ? undefined : tests[index]?.(text, args);
      return flaw === undefined ? [] : { ...flaw, at };
    }),
  );
}

/** Whether a call may read the rules of a time zone, which change over the years. */
export function readsZone(node: Call): boolean {
  const { args, tests = [] } = openCall(node);
  if (node.op === "rcall" && Object.hasOwn(TIME_PARTS, node.args[0])) return args.length > 0;
  return tests.slice(0, args.length).some((test) => test === zone || test === unitOrZone);
}
