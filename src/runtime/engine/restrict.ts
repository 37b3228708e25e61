// Keeps what a caller asks from telling them of a field or record that they may not read. Run these in `resolve`.
import { findFilterProblem } from "../../core/expression/filter.js";
import { SYSTEM } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import { ownerOf } from "../../core/model/facets.js";
import { alongHops } from "../../core/model/field-paths.js";
import { allOf, not, type Condition, type Order, type Reach, type Search } from "../../core/model/query.js";
import { readsRecord, type Resource } from "../../core/model/resource.js";
import { rowsOf, visibleRecords } from "./access.js";
import type { Work } from "./work.js";

function forbid({ name: resource }: Resource, doing: string, field: string): Refusal {
  return new Refusal("forbidden", `These credentials do not allow ${doing} ${ownerOf(field)}.`, { resource });
}

/** The records whose field the caller may read. Nothing where the rule says no for all, or the store cannot ask it. */
function findReadable(work: Work, resource: Resource, field: string): Condition | undefined {
  const rule = resource.fields.get(ownerOf(field))?.read;
  if (rule === undefined || work.actor.caller.id === SYSTEM) return true;
  if (!readsRecord(rule)) return rowsOf(work, resource, rule) || undefined;
  return findFilterProblem(rule, work.model.resources, resource) ? undefined : rowsOf(work, resource, rule);
}

/** A search passes over the fields that the caller may not read. */
function restrictSearch(work: Work, resource: Resource, search: Search): Search {
  const among = search.among
    .map(({ field }) => ({ field, where: findReadable(work, resource, field) ?? false }))
    .filter(({ where }) => where !== false);
  return { ...search, among };
}

/** The records from which a reach leads to a value. */
export function leadsToValue({ through, field }: Reach): Condition {
  const hops = through.map(({ field: own, resource }) => ({ resource, own, other: resource.id.field }));
  return alongHops(hops, { op: "set", field });
}

/** Each test then holds only where the caller may read what it tests. `doing` names the use in a refusal. */
export function restrict(
  work: Work,
  resource: Resource,
  where: Condition,
  doing = "filtering by",
): Condition {
  if (typeof where === "boolean") return where;
  const inner = (part: Condition): Condition => restrict(work, resource, part, doing);
  const readable = (field: string): Condition => {
    const rows = findReadable(work, resource, field);
    if (rows === undefined) throw forbid(resource, doing, field);
    return rows;
  };
  if ("of" in where) return { ...where, of: where.of.map(inner) };
  if (where.op === "not") return not(inner(where.condition));
  if (where.op === "search") {
    const search = restrictSearch(work, resource, where);
    return search.among.length > 0 && search;
  }
  if (where.op === "under" || (work.actor.caller.id === SYSTEM && where.op !== "related")) return where;
  if (where.op === "compare")
    return allOf([where, ...[where.left, where.right].map(leadsToValue).map(inner)]);
  if (where.op !== "related") return allOf([where, readable(where.field)]);
  // Children are seen as a list of them is.
  const visible = visibleRecords(work, where.resource, where.other !== where.resource.id.field);
  const related = allOf([visible, restrict(work, where.resource, where.where, doing)]);
  return allOf([{ ...where, where: related }, readable(where.own)]);
}

/** It refuses an order that would give a field away. */
export function restrictOrder(work: Work, resource: Resource, order: Order): Order {
  const { field, relevance } = order;
  if (relevance !== undefined) return { ...order, relevance: restrictSearch(work, resource, relevance) };
  const rule = resource.fields.get(field)?.read;
  if (rule === undefined || work.actor.caller.id === SYSTEM) return order;
  if (readsRecord(rule) || findReadable(work, resource, field) === undefined)
    throw forbid(resource, "sorting by", field);
  return order;
}

function negates(condition: Condition): boolean {
  if (typeof condition === "boolean") return false;
  if ("of" in condition) return condition.of.some(negates);
  return condition.op === "not" || (condition.op === "related" && negates(condition.where));
}

/**
 * What must hold beside `restrict` of a condition that the spec wrote. Under a negation, a record that the caller
 * cannot see, such as one that blocks them, would otherwise count as none.
 */
export function asWritten(condition: Condition): Condition {
  return !negates(condition) || condition;
}
