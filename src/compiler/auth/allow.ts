import { z } from "zod";
import { findRuled, isOpenToAll } from "../../core/expression/gates.js";
import type { Rule } from "../../core/model/auth.js";
import {
  bareOperation,
  isBuiltIn,
  readsRecord,
  type Operation,
  type Resource,
} from "../../core/model/resource.js";
import { findOperations, type Context } from "../language/context.js";
import { checkFilterable } from "../resources/invariants.js";
import { operationScope } from "../language/scopes.js";
import { compileCondition } from "../language/templates.js";
import { expression, named } from "../language/words.js";

export const allowSchema = named(z.union([z.boolean(), expression]));

type AllowSpec = z.output<typeof allowSchema>;

/** A resource's operations, and `get` even if it was removed: its rule decides which records a caller can see. */
function listGuarded(resource: Resource): Operation[] {
  const removed = resource.operations.has("get") ? [] : [bareOperation(resource.name, "get")];
  return [...resource.operations.values(), ...removed];
}

export function allowAll(context: Context): Map<string, Rule> {
  return new Map(
    [...context.resources.values()].flatMap((resource) =>
      listGuarded(resource).map(({ name }): [string, Rule] => [`${resource.name}.${name}`, true]),
    ),
  );
}

function compileRule(
  context: Context,
  resource: Resource,
  operation: Operation,
  spec: AllowSpec,
): Rule | undefined {
  const builtIn = isBuiltIn(resource.name);
  const isHistory = resource.historyOf !== undefined;
  const entries = [
    `${resource.name}.${operation.name}`,
    `${resource.name}.*`,
    ...(builtIn || isHistory ? [] : ["*"]),
  ];
  const entry = entries.find((key) => Object.hasOwn(spec, key));
  // A history is open to all who see its record, unless an entry of its own says otherwise.
  const written = entry === undefined ? isHistory || undefined : spec[entry];
  if (entry === undefined || typeof written !== "string") return written as boolean | undefined;
  const at = ["auth", "allow", entry];
  const rule = compileCondition(context, written, at, {
    scope: operationScope(context, resource, operation),
  }).expression;
  if (!operation.writes && readsRecord(rule)) checkFilterable(context, rule, resource, at);
  return rule ?? false;
}

const CONSEQUENCES: Readonly<Record<string, string>> = {
  $event: "Each gets only the events of resources whose records they may all get.",
  $webhook: "Each subscription gets only what its subscriber may see.",
  $delivery: "All see where the whole tenant's events go.",
};

/** Events and webhooks show the whole tenant, so they would be a way around row and field rules. */
function checkWholeTenant(context: Context, spec: AllowSpec, allow: ReadonlyMap<string, Rule>): void {
  const guarded = findRuled(allow, context.resources);
  for (const [entry, rule] of guarded === undefined ? [] : Object.entries(spec)) {
    // A stream shows each caller only what they may see.
    const [, resource = "", name] = /^(\$(?:event|webhook|delivery))\.(?!stream$)(.*)/.exec(entry) ?? [];
    if (name === undefined) continue;
    const at = ["auth", "allow", entry];
    const hint = "Give it to a role that may see everything.";
    const compiled = allow.get(`${resource}.${name === "*" ? "list" : name}`);
    if (rule === true) {
      const message = `This shows every caller the whole tenant's changes, though ${guarded?.name} has read rules.`;
      context.reporter.report(at, message, { hint });
    } else if (typeof compiled === "object" && !readsRecord(compiled) && isOpenToAll(compiled)) {
      const message = `Any caller passes this, though ${guarded?.name} has read rules. ${CONSEQUENCES[resource]}`;
      context.reporter.report(at, message, { hint, warning: true });
    }
  }
}

/** Finds the deciding entry for each operation. */
export function compileAllow(context: Context, spec: AllowSpec): Map<string, Rule> {
  for (const entry of Object.keys(spec)) {
    const guardsReading = entry.endsWith(".get") && context.resources.has(entry.slice(0, -4));
    if (entry !== "*" && !guardsReading) findOperations(context, entry, ["auth", "allow", entry], true);
  }
  const allow = new Map<string, Rule>();
  for (const resource of context.resources.values()) {
    const rules = listGuarded(resource).map(
      (operation) => [operation.name, compileRule(context, resource, operation, spec)] as const,
    );
    for (const [name, rule] of rules) if (rule !== undefined) allow.set(`${resource.name}.${name}`, rule);
    const usable = rules.some(([name, rule]) => name !== "create" && rule !== undefined && rule !== false);
    if (usable && !allow.has(`${resource.name}.get`) && !isBuiltIn(resource.name)) {
      const hint = `Add an entry for ${resource.name}.get.`;
      const message = `Nobody may get a record of ${resource.name}, so its records are missing from every operation.`;
      context.reporter.report(["auth", "allow"], message, { hint, onKey: true, warning: true });
    }
  }
  checkWholeTenant(context, spec, allow);
  return allow;
}
