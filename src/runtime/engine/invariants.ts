import { evaluateCondition, passes } from "../../core/expression/evaluate.js";
import { toFilter } from "../../core/expression/filter.js";
import { mustGet } from "../../core/model/model.js";
import { allOf, anyOf, type Condition } from "../../core/model/query.js";
import { idOf, type Invariant, type Resource } from "../../core/model/resource.js";
import { untrashed } from "../../core/model/trash.js";
import type { Value, Values } from "../../core/model/value.js";
import { columnFormOf } from "../../core/values/types/table.js";
import { toRefusal, type Occasion } from "./objections.js";
import type { Work } from "./work.js";

/** What is wrong with a record, in the runtime's own words. A `malformed` one is the fault of `field` alone. */
export type Breach = Pick<Occasion, "message" | "code" | "detail"> & {
  readonly field?: string;
  readonly malformed?: boolean;
};

/** The records that have the same values in `fields`. Unset values never clash. */
export function sharing(fields: readonly string[], values: Values): Condition {
  return allOf(
    fields.map((field) => values[field] !== undefined && { op: "eq", field, value: values[field] }),
  );
}

function isBefore(resource: Resource, field: string, from: Value, to: Value): boolean {
  const { orderKey } = columnFormOf(mustGet(resource.fields, field).type);
  return orderKey === undefined ? (from as number) < (to as number) : orderKey(from) < orderKey(to);
}

async function hasRival(
  work: Work,
  resource: Resource,
  { when }: Invariant,
  values: Values,
  clash: Condition,
): Promise<boolean> {
  const held = when === undefined || toFilter(when, resource, {}, work.records);
  const where = allOf([
    clash,
    held,
    untrashed(resource),
    { op: "ne", field: resource.id.field, value: idOf(resource, values) },
  ]);
  // Loading the rival fires its overdue timers first, which may take it out of the way.
  return where !== false && (await work.records.where(resource, where, 1)).length > 0;
}

/** Tests a stored record. */
export async function findBreach(
  work: Work,
  resource: Resource,
  invariant: Invariant,
  values: Values,
): Promise<Breach | undefined> {
  const { records } = work;
  const { when, name } = invariant;
  if (when !== undefined && !(await records.resolve(() => passes(when, { self: values }, records))))
    return undefined;
  if (invariant.kind === "condition") {
    if (await records.resolve(() => evaluateCondition(invariant.that, { self: values }, records)))
      return undefined;
    return {
      message: `The ${resource.name} would break its rule ${name}.`,
      code: name,
      detail: `breaks the rule ${name}`,
    };
  }
  if (invariant.kind === "unique") {
    if (!(await hasRival(work, resource, invariant, values, sharing(invariant.fields, values))))
      return undefined;
    return {
      message: `Another ${resource.name} has this ${invariant.fields.join(" and ")}.`,
      code: "unique",
      detail: "is taken",
    };
  }
  const { from, to, per } = invariant;
  const [start, end] = [values[from], values[to]];
  if (start === undefined) return undefined;
  if (end !== undefined && !isBefore(resource, from, start, end))
    return {
      message: "The range is empty.",
      code: "exclusiveMinimum",
      detail: `must come after ${from}`,
      field: to,
      malformed: true,
    };
  const overlap = allOf([
    sharing(per, values),
    end === undefined ? { op: "set", field: from } : { op: "lt", field: from, value: end },
    anyOf([
      { op: "gt", field: to, value: start },
      !mustGet(resource.fields, to).required && { op: "unset", field: to },
    ]),
  ]);
  if (!(await hasRival(work, resource, invariant, values, overlap))) return undefined;
  return {
    message: `Another ${resource.name} overlaps this one.`,
    code: "exclusive",
    detail: "overlaps another record",
  };
}

/** Refuses a record that breaks the invariant. `own` says that it is the one which the request is about. */
export async function checkInvariant(
  work: Work,
  resource: Resource,
  invariant: Invariant,
  values: Values,
  own: boolean,
): Promise<void> {
  const breach = await findBreach(work, resource, invariant, values);
  if (breach === undefined) return;
  const objection =
    breach.malformed === true ? { error: "validation_failed", field: breach.field } : invariant.objection;
  // Given by its id, a record shows in the message only to a caller who can see it.
  const variables = { self: own ? values : idOf(resource, values) };
  throw await toRefusal(work, own ? objection : { ...objection, field: undefined }, {
    ...breach,
    resource: resource.name,
    variables,
    by: invariant.name,
  });
}
