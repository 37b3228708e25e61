// The effect that makes a record, or one for each item of a list.
import { z } from "zod";
import type { CreateEffect } from "../../../core/model/effects.js";
import type { Path } from "../../../core/model/json.js";
import { creationOf } from "../../../core/model/resource.js";
import { ANY_JSON, arrayOf } from "../../../core/model/value.js";
import { findOperation, findResource, type Context } from "../../language/context.js";
import { compileExpression, type Site } from "../../language/templates.js";
import { expression } from "../../language/words.js";
import { compileValues, compileWhen, type SpecWith } from "./common.js";

export const createKeys = {
  create: z.string().optional().describe("The resource to create a record of."),
  each: expression.optional().describe("A list. `create` makes one record for each `item`."),
};

export function compileCreate(
  context: Context,
  spec: SpecWith<typeof createKeys>,
  at: Path,
  outer: Site,
): CreateEffect | undefined {
  const each =
    spec.each === undefined
      ? undefined
      : compileExpression(context, spec.each, [...at, "each"], outer, arrayOf(ANY_JSON));
  const item = each?.type.kind === "array" ? each.type.items : spec.each === undefined ? undefined : ANY_JSON;
  const { when, site } = compileWhen(context, spec, at, outer, item);
  const resource = findResource(context, spec.create ?? "", [...at, "create"]);
  const operation = resource && findOperation(context, creationOf(resource).id, [...at, "create"]);
  if (operation === undefined) return undefined;
  const values = compileValues(context, operation, spec, at, site);
  return {
    kind: "create",
    operation: operation.id,
    each,
    when,
    ...values,
    place: context.reporter.placeOf(at),
  };
}
