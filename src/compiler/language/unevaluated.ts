// Text that looks like an expression, and that no part of the compiler took for one.
import { z } from "zod";
import { isList, isObject, type Json, type Path } from "../../core/model/json.js";
import type { Reporter } from "./reporter.js";
import { isExpression } from "./templates.js";
import { expression, template } from "./words.js";

type Schema = z.core.$ZodType;

/** Data and prose. */
const LITERAL_KEYS: ReadonlySet<string | number> = new Set(["enum", "const", "pattern", "description"]);

/** What a schema may come to, past its wrappers and unions. */
function listBranches(schema: Schema): Schema[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodLazy)
    return listBranches(schema.unwrap());
  if (schema instanceof z.ZodPipe) return listBranches(schema.out);
  return schema instanceof z.ZodUnion ? schema.options.flatMap(listBranches) : [schema];
}

/** What the schema says of the text at a path. Only it can tell the key `description` from a field of that name. */
function classify(schema: Schema, [step, ...rest]: Path): ("literal" | "evaluable")[] {
  return listBranches(schema).flatMap((branch) => {
    if (branch._zod.def === template._zod.def || branch._zod.def === expression._zod.def) return "evaluable";
    if (step === undefined) return [];
    if (branch instanceof z.ZodArray) return classify(branch.element, rest);
    if (branch instanceof z.ZodRecord) return classify(branch.valueType, rest);
    if (!(branch instanceof z.ZodObject) || !Object.hasOwn(branch.shape, step)) return [];
    return LITERAL_KEYS.has(step) ? "literal" : classify(branch.shape[step] as Schema, rest);
  });
}

/** Signs alone, such as `=` or `=~`, are nobody's attempt at an expression. */
function looksEvaluable(value: Json | undefined): boolean {
  return isExpression(value) && /[\w'"[{]/.test(value);
}

/** Warns of each such value and key in what the spec wrote. It runs last, and only on a spec without mistakes. */
export function checkUnevaluated(
  reporter: Reporter,
  schema: Schema,
  value: Json | undefined,
  at: Path = [],
): void {
  const key = at.at(-1);
  if (looksEvaluable(key) && !reporter.isEvaluated(at, true) && !classify(schema, at).includes("literal")) {
    const hint = "Only =resource and =plural are, in the body of an operation's reply.";
    reporter.report(at, "not_evaluated", "A key is not evaluated: this one is plain text.", {
      hint,
      onKey: true,
      warning: true,
    });
  }
  if (isList(value) || isObject(value)) {
    for (const [step, item] of isList(value) ? value.entries() : Object.entries(value))
      checkUnevaluated(reporter, schema, item, [...at, step]);
  }
  if (!looksEvaluable(value) || reporter.isEvaluated(at)) return;
  const kinds = classify(schema, at);
  if (kinds.includes("literal")) return;
  const name = at.findLast((step) => typeof step === "string");
  const message = kinds.includes("evaluable")
    ? "This is not evaluated, or checked: nothing uses it."
    : `This is not evaluated: "${name}" takes plain text here.`;
  reporter.report(at, "not_evaluated", message, { warning: true });
}
