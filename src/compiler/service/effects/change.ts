// The effects that run an operation on a stored record, or on each of a list.
import { z } from "zod";
import { listGuards } from "../../../core/expression/check.js";
import type { ChangeEffect } from "../../../core/model/effects.js";
import type { Path } from "../../../core/model/json.js";
import { findOperation, findResource, type Context } from "../../language/context.js";
import { compileExpression, type Site } from "../../language/templates.js";
import { expression } from "../../language/words.js";
import { compileValues, compileWhen, type SpecWith } from "./common.js";
import { listServiceActions } from "../../../core/model/operations.js";

export const changeKeys = {
  update: expression.optional().describe("The record, or list of records, to update, such as =self.owner."),
  transition: expression.optional().describe("The record, or list of records, to run a transition on."),
  action: z
    .string()
    .optional()
    .describe(
      "The record, or list of records, to run an action on. Or the name of an action of the service.",
    ),
  delete: expression.optional().describe("The record, or list of records, to delete."),
  name: z.string().optional().describe("The transition or action to run on the record."),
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
  if (operation.kind !== kind && !(kind === "action" && operation.erases === true))
    return reporter.report(
      namedAt,
      "unsuitable",
      `${operation.id} is not ${kind === "action" ? "an" : "a"} ${kind}.`,
    );
  const values = compileValues(context, operation, spec, at, site);
  return { kind, operation: operation.id, target, when, ...values, place: reporter.placeOf(at) };
}

export function compileAction(
  context: Context,
  spec: SpecWith<typeof changeKeys>,
  at: Path,
  outer: Site,
): ChangeEffect | undefined {
  const { reporter, operations } = context;
  const { action: name = "" } = spec;
  if (name.startsWith("=")) return compileChange(context, spec, at, outer, "action");
  const actions = listServiceActions(operations);
  const operation = actions.find(({ id }) => id === name);
  if (operation === undefined && operations.has(name))
    return reporter.report([...at, "action"], "unsuitable", `${name} is not an action of the service.`, {
      hint: "For a record's, write { action: =RECORD, name: NAME }.",
    });
  if (operation === undefined)
    return reporter.reportUnknown(
      [...at, "action"],
      "action",
      name,
      actions.map(({ id }) => id),
    );
  const { when, site } = compileWhen(context, spec, at, outer);
  const values = compileValues(context, operation, spec, at, site);
  return { kind: "action", operation: name, when, ...values, place: reporter.placeOf(at) };
}
