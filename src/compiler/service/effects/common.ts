// What the kinds of effect share: their condition, and what they hand to an operation.
import type { z } from "zod";
import type { EffectCall } from "../../../core/model/effects.js";
import type { Path } from "../../../core/model/json.js";
import { resourceOf, type Operation } from "../../../core/model/resource.js";
import type { Expression, ValueType } from "../../../core/model/value.js";
import type { Context } from "../../language/context.js";
import { compileCondition, type Site } from "../../language/templates.js";
import { expression, named, template } from "../../language/words.js";
import { compileInput, compileSet } from "../assignments.js";

export const commonKeys = {
  when: expression.optional().describe("The effect runs only if this is true."),
  set: named(template).optional().describe("The fields to write on the created or updated record."),
  input: named(template).optional().describe("The input of the operation that the effect runs."),
};

/** An effect as it is written, with the keys of one kind. */
export type SpecWith<Keys extends z.ZodRawShape> = z.output<z.ZodObject<Keys & typeof commonKeys>>;

type CommonSpec = z.output<z.ZodObject<typeof commonKeys>>;

/** Gives the condition, and the site of all else in the effect. `item` is the type of what it repeats over. */
export function compileWhen(
  context: Context,
  spec: CommonSpec,
  at: Path,
  outer: Site,
  item?: ValueType,
): { readonly when?: Expression; readonly site: Site } {
  const inner = item === undefined ? outer : { ...outer, scope: { ...outer.scope, item } };
  const when =
    spec.when === undefined ? undefined : compileCondition(context, spec.when, [...at, "when"], inner);
  const guarded = new Set([...(outer.guarded ?? []), ...(when?.guards ?? [])]);
  return { when: when?.expression, site: { ...inner, guarded } };
}

export function compileValues(
  context: Context,
  operation: Operation,
  spec: CommonSpec,
  at: Path,
  site: Site,
): Pick<EffectCall, "set" | "input"> {
  const resource = resourceOf(context.resources, operation);
  if (operation.code !== undefined)
    context.reporter.report(
      at,
      "unsuitable",
      `${operation.id} is in code, which cannot run inside a commit.`,
      {
        hint: "Emit an event, and run it from a handler.",
      },
    );
  if (operation.flow === true || resource.inDirectory === true)
    context.reporter.report(
      at,
      "unsuitable",
      `${operation.id} cannot run inside another operation's commit.`,
    );
  return {
    set: compileSet(context, resource, spec.set, [...at, "set"], site, operation.does === "makes"),
    input: compileInput(context, operation.input, spec.input, [...at, "input"], site),
  };
}
