// The effects that run an operation on a stored record, or on each of a list.
import { z } from "zod";
import { listGuards } from "../../../core/expression/check.js";
import type { ChangeEffect } from "../../../core/model/effects.js";
import type { Path } from "../../../core/model/json.js";
import { findOperation, findResource, type Context } from "../../language/context.js";
import { compileExpression, type Site } from "../../language/templates.js";
import { expression } from "../../language/words.js";
import { compileValues, compileWhen, type SpecWith } from "./common.js";

export const changeKeys = {
  update: expression.optional().describe("The record, or list of records, to update, such as =self.owner."),
  transition: expression.optional().describe("The record, or list of records, to run a transition on."),
  delete: expression.optional().describe("The record, or list of records, to delete."),
  name: z.string().optional().describe("The transition to run."),
};

/** The site, knowing the paths that are set whenever `condition` is true. */
function guardedBy(condition: string | undefined, site: Site): Site {
  return {
    ...site,
    guarded: new Set([...(site.guarded ?? []), ...listGuards(condition?.slice(1) ?? "true")]),
  };
}

export function compileChange(
  context: Context,
  spec: SpecWith<typeof changeKeys>,
  at: Path,
  outer: Site,
  kind: ChangeEffect["kind"],
): ChangeEffect | undefined {
  const { reporter } = context;
  const target = compileExpression(context, spec[kind] ?? "", [...at, kind], guardedBy(spec.when, outer));
  if (target === undefined) return undefined;
  const item = target.type.kind === "array" ? target.type.items : undefined;
  const record = item ?? target.type;
  if (record.kind !== "ref")
    return reporter.report(
      [...at, kind],
      "wrong_type",
      "This must give a record, through a ref, or a list of them.",
    );
  const { when, site } = compileWhen(context, spec, at, outer, item);
  const namedAt = [...at, spec.name === undefined ? kind : "name"];
  const resource = findResource(context, record.to, [...at, kind]);
  const operation = resource && findOperation(context, `${resource.name}.${spec.name ?? kind}`, namedAt);
  if (operation === undefined) return undefined;
  if (operation.kind !== kind)
    return reporter.report(namedAt, "unsuitable", `${operation.id} is not a transition.`);
  const values = compileValues(context, operation, spec, at, site);
  return { kind, operation: operation.id, target, when, ...values, place: reporter.placeOf(at) };
}
