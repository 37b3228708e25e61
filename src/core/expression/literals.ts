// Literal text that a function is sure to refuse.
import { findPatternProblem } from "../values/pattern.js";
import { findOffset } from "../values/zone.js";
import { language, runtime } from "./language.js";
import { textOf, toRunnable, type Node } from "./syntax.js";
import { TIME_PARTS } from "./times.js";

interface Flaw {
  readonly message: string;
  readonly hint?: string;
  /** Spec format 1 lets this load. */
  readonly warning?: boolean;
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
  return { message, hint: "The units are h, m, s and ms: three days are '72h'.", warning };
}

export function findLiteralProblem(node: Node & { op: "call" | "rcall" }): Flaw | undefined {
  const [name] = node.args;
  const text = textOf((node.op === "call" ? node.args[1] : node.args[2])[0]);
  if (text === undefined) return undefined;
  if (node.op === "call") return findConversionProblem(node, name, text);
  if (Object.hasOwn(TIME_PARTS, name) && findOffset(text, 0) === undefined) {
    const hint = "Write a name such as 'Europe/Berlin', or an offset such as '+05:30'.";
    return { message: `"${text}" is not a time zone.`, hint, warning: true };
  }
  const message = name === "matches" ? findPatternProblem(text, "re2") : undefined;
  return message === undefined ? undefined : { message };
}
