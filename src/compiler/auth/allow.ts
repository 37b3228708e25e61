import { z } from "zod";
import { findRuled, isOpenToAll } from "../../core/expression/gates.js";
import { findFilterProblem } from "../../core/expression/filter.js";
import { kindOf } from "../../core/model/operation-kinds.js";
import type { Rule } from "../../core/model/auth.js";
import { isInner } from "../../core/model/reach.js";
import { BATCH, listingOf, viewingIdOf, viewingOf } from "../../core/model/operations.js";
import { readsRecord, SERVICE, type Operation, type Resource } from "../../core/model/resource.js";
import type { Expression } from "../../core/model/value.js";
import { findOperations, type Context } from "../language/context.js";
import { checkFilterable } from "../resources/invariants.js";
import { operationScope } from "../language/scopes.js";
import { compileCondition } from "../language/templates.js";
import { expression, named } from "../language/words.js";

export const allowSchema = named(z.union([z.boolean(), expression]));

type AllowSpec = z.output<typeof allowSchema>;

function listGuarded(resource: Resource): Operation[] {
  return [...new Set([...resource.operations.values(), viewingOf(resource)])];
}

export function allowAll(context: Context): Map<string, Rule> {
  const guarded = [...[...context.resources.values()].flatMap(listGuarded), ...context.operations.values()];
  return new Map(guarded.map(({ id }) => [id, true]));
}

/** Whether the rule of another operation means anything for this one. */
function suits({ resources }: Context, resource: Resource, { target }: Operation, rule: Expression): boolean {
  if ("input" in rule.variables) return false;
  return (
    target !== "many" || !readsRecord(rule) || findFilterProblem(rule, resources, resource) === undefined
  );
}

function compileRule(
  context: Context,
  resource: Resource,
  operation: Operation,
  spec: AllowSpec,
  allow: ReadonlyMap<string, Rule>,
): Rule | undefined {
  const { only, unlessNamed: ownDefault } = operation.usual ?? {};
  const unlessNamed = ownDefault ?? resource.unlessNamed;
  const wildcards =
    operation.id === BATCH
      ? ["$batch.*"]
      : [`${resource.name}.*`, ...(unlessNamed === undefined ? ["*"] : [])];
  const alike = (kindOf(operation).standard?.allowedAs ?? []).map((name) => `${resource.name}.${name}`);
  const { operations } = resource;
  // No rule was written with these in mind where nobody could delete a record, or read one.
  const lends =
    alike.length === 0 ||
    operation.output === "stream" ||
    (operations.has("delete") && (operation.writes || operations.has("get")));
  const entries = [
    operation.id,
    ...(lends ? [...alike, ...(ownDefault === "refused" ? [] : wildcards)] : []),
  ];
  const entry = entries.find((key) => Object.hasOwn(spec, key));
  const written = entry === undefined ? unlessNamed === "allowed" || undefined : spec[entry];
  if (written === undefined && operation.writes) return undefined;
  if (written === false || (only === undefined && typeof written !== "string"))
    return written as boolean | undefined;
  const at = ["auth", "allow", entry ?? operation.id];
  const lender = alike.length > 0 && entry !== operation.id ? allow.get(alike.at(-1) ?? "") : undefined;
  if (
    typeof lender === "object" &&
    alike.includes(entry ?? "") &&
    !suits(context, resource, operation, lender)
  )
    return context.reporter.report(
      at,
      "unsuitable",
      `${operation.id} cannot take this rule, as it otherwise would.`,
      {
        hint: "Give it an entry of its own.",
      },
    );
  const compile = (text: string): Expression | undefined =>
    compileCondition(context, text, at, { scope: operationScope(context, resource, operation) }).expression;
  // The spec's own comes first, so that a mistake in it is shown where it stands.
  const own = typeof written === "string" ? compile(written) : true;
  const rule =
    only === undefined || own === undefined
      ? (own as Expression | undefined)
      : compile(own === true ? `=${only}` : `=(${own.source}\n) && (${only})`);
  if (!operation.writes && operation.output !== "value" && readsRecord(rule))
    checkFilterable(context, rule, resource, at);
  return rule ?? false;
}

/** Events and webhooks show the whole tenant, so they would be a way around row and field rules. */
function checkWholeTenant(context: Context, spec: AllowSpec, allow: ReadonlyMap<string, Rule>): void {
  const guarded = findRuled(allow, new Map([...context.resources].filter(([, { builtIn }]) => !builtIn)));
  for (const [entry, rule] of guarded === undefined ? [] : Object.entries(spec)) {
    const [owner = "", name] = entry.split(".");
    const resource = context.resources.get(owner);
    // A stream shows each caller only what they may see.
    if (resource?.showsTenant === undefined || context.operations.get(entry)?.output === "stream") continue;
    const at = ["auth", "allow", entry];
    const hint = "Give it to a role that may see everything.";
    const compiled = allow.get(name === "*" ? listingOf(resource).id : entry);
    if (rule === true) {
      const message = `This shows every caller the whole tenant's changes, though ${guarded?.name} has read rules.`;
      context.reporter.report(at, "exposes_data", message, { hint });
    } else if (typeof compiled === "object" && !readsRecord(compiled) && isOpenToAll(compiled)) {
      const message = `Any caller passes this, though ${guarded?.name} has read rules. ${resource.showsTenant}`;
      context.reporter.report(at, "exposes_data", message, { hint, warning: true });
    }
  }
}

/** Finds the deciding entry for each operation. */
export function compileAllow(context: Context, spec: AllowSpec): Map<string, Rule> {
  for (const entry of Object.keys(spec)) {
    const guardsReading = [...context.resources.values()].some(
      (one) => !isInner(one) && viewingIdOf(one.name) === entry,
    );
    if (entry !== "*" && !guardsReading) findOperations(context, entry, ["auth", "allow", entry], true);
  }
  const allow = new Map<string, Rule>();
  for (const resource of context.resources.values()) {
    const guarded = listGuarded(resource);
    for (const operation of guarded) {
      const rule = compileRule(context, resource, operation, spec, allow);
      if (rule !== undefined) allow.set(operation.id, rule);
    }
    const usable = guarded.some(({ id, target }) => target !== "none" && (allow.get(id) ?? false) !== false);
    if (usable && !allow.has(viewingIdOf(resource.name)) && !resource.seenWithoutRule) {
      const hint = `Add an entry for ${viewingIdOf(resource.name)}.`;
      const message = `Nobody may get a record of ${resource.name}, so its records are missing from every operation.`;
      context.reporter.report(["auth", "allow"], "unreachable", message, {
        hint,
        onKey: true,
        warning: true,
      });
    }
  }
  for (const action of context.operations.values()) {
    const rule =
      action.resource === SERVICE.name ? compileRule(context, SERVICE, action, spec, allow) : undefined;
    if (rule !== undefined) allow.set(action.id, rule);
  }
  checkWholeTenant(context, spec, allow);
  return allow;
}
