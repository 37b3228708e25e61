import { evaluateCondition, type Variables } from "../expression/evaluate.js";
import { NO_RECORDS, NOT_LOADED, type Lookup } from "../expression/lookup.js";
import { isClosedTo, SYSTEM, type Rule } from "../model/auth.js";
import { Refusal } from "../model/errors.js";
import type { Model } from "../model/model.js";
import type { Condition } from "../model/query.js";
import { isBuiltIn, type Operation, type Resource } from "../model/resource.js";
import type { Values } from "../model/value.js";
import type { Actor, Work } from "./work.js";

function ruleFor(model: Model, actor: Actor, operation: string, fallback = false): Rule {
  return actor.caller.id === SYSTEM || (model.auth.allow.get(operation) ?? fallback);
}

function passes(rule: Rule, variables: Variables, lookup: Lookup): boolean {
  try {
    return typeof rule === "boolean" ? rule : evaluateCondition(rule, variables, lookup);
  } catch (error) {
    if (error === NOT_LOADED) throw error;
    // A rule that cannot be evaluated has not said yes.
    return false;
  }
}

function needsMoreThanCaller(rule: Rule): boolean {
  return typeof rule !== "boolean" && ["self", "next", "input"].some((name) => name in rule.variables);
}

function forbid(operation: Operation): Refusal {
  return new Refusal("forbidden", `These credentials do not allow ${operation.id}.`, {
    resource: operation.resource,
  });
}

/** Applies the operation's rule if it needs neither record nor input, so that a refusal costs no lookup. */
export function checkCaller(model: Model, actor: Actor, operation: Operation, now: number): void {
  const rule = ruleFor(model, actor, operation.id);
  if (rule === true || needsMoreThanCaller(rule)) return;
  if (!passes(rule, { caller: actor.caller, version: actor.version, now }, NO_RECORDS))
    throw forbid(operation);
}

/** Applies the operation's rule, with the record and input in `variables`. */
export async function checkAllowed(work: Work, operation: Operation, variables: Variables): Promise<void> {
  const rule = ruleFor(work.model, work.actor, operation.id);
  if (rule === true) return;
  if (!(await work.records.resolve(() => passes(rule, variables, work.records)))) throw forbid(operation);
}

function readRule(work: Work, resource: Resource): Rule {
  if (isClosedTo(work.model.auth, work.actor.caller, resource.name)) return false;
  // A built-in resource can be listed or deleted without an entry for get.
  return ruleFor(work.model, work.actor, `${resource.name}.get`, isBuiltIn(resource.name));
}

/** Whether the caller may get this record. One that they may not is missing everywhere. Run it in `resolve`. */
export function isVisible(work: Work, resource: Resource, values: Values): boolean {
  const rule = readRule(work, resource);
  return rule === true || passes(rule, { ...work.variables, self: values }, work.records);
}

/** The same test, for the store to run on a list. */
export function visibleRecords(work: Work, resource: Resource): Condition {
  return passes(readRule(work, resource), work.variables, work.records);
}
