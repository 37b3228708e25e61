// The effect that makes a record, or one for each item of a list.
import { z } from "zod";
import type { CreateEffect } from "../../../core/model/effects.js";
import type { Path } from "../../../core/model/json.js";
import { creationOf } from "../../../core/model/operations.js";
import { resourceOf } from "../../../core/model/resource.js";
import { ANY_JSON, arrayOf } from "../../../core/model/value.js";
import { findOperation, findResource, type Context } from "../../language/context.js";
import { compileExpression, type Site } from "../../language/templates.js";
import { expression, identifier, oneOrMore } from "../../language/words.js";
import { compileValues, compileWhen, type SpecWith } from "./common.js";
import { mustGet } from "../../../core/model/model.js";

export const createKeys = {
  create: z.string().optional().describe("The resource to create a record of."),
  each: expression.optional().describe("A list. `create` makes one record for each `item`."),
  key: oneOrMore(z.string())
    .optional()
    .describe("Entries of `set` that identify a record. `create` makes none if one has these values."),
  as: identifier.optional().describe("Names the record that `create` made or found, as `effects.NAME`."),
};

function compileKey(
  { reporter }: Context,
  { key, set = {} }: SpecWith<typeof createKeys>,
  at: Path,
): readonly string[] | undefined {
  if (key === undefined) return undefined;
  const fields = [...new Set([key].flat())];
  const unset = fields.find((field) => !Object.hasOwn(set, field));
  return unset === undefined
    ? reporter.notePath(fields, at)
    : reporter.report(at, "missing_key", `This effect's "set" must give "${unset}", which is in its key.`);
}

/** Only a unique key will do, or there might be several records to choose from. It runs once the keys are known. */
export function checkEffectKeys({ reporter, operations, resources }: Context): void {
  for (const effect of [...operations.values()].flatMap(({ effects }) => effects)) {
    if (effect.kind !== "create" || effect.key === undefined) continue;
    const fields = effect.key;
    const { name, keys, id } = resourceOf(resources, mustGet(operations, effect.operation));
    const usable = keys.filter((key) => id.kind === "client" || !key.includes(id.field));
    if (usable.some((key) => key.length === fields.length && key.every((field) => fields.includes(field))))
      continue;
    const known = usable.map((key) => key.join(" with ")).join("; ");
    reporter.report(
      reporter.pathOf(fields) ?? [],
      "unsuitable",
      `Several records of ${name} may have the same ${fields.join(" and ")}.`,
      { hint: known === "" ? 'Declare it "unique".' : `Its keys are: ${known}.` },
    );
  }
}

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
    key: compileKey(context, spec, [...at, "key"]),
    as: spec.as,
    when,
    ...values,
    place: context.reporter.placeOf(at),
  };
}
