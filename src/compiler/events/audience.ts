// Warns where events would reach callers who may not see all that they hold, and so are cut down.
import {
  findRestricted,
  findShownByEvents,
  hasFieldRules,
  isWritableByAll,
} from "../../core/expression/gates.js";
import type { Auth } from "../../core/model/auth.js";
import type { Events } from "../../core/model/events.js";
import { mustGet } from "../../core/model/model.js";
import { viewingIdOf } from "../../core/model/operations.js";
import type { Context } from "../language/context.js";

function checkSubscriptions(context: Context, { allow }: Auth, events: Events): void {
  const { webhooks, emittedBy } = events;
  const name = webhooks.subscriptions?.resource;
  const holder = context.resources.get(name ?? "");
  if (holder === undefined || holder.showsTenant !== undefined) return;
  const at = ["events", "webhooks", "subscriptions", "resource"];
  const restricted = findRestricted(allow, findShownByEvents(context, events));
  if (restricted !== undefined && isWritableByAll(allow, holder)) {
    const message = `Any caller may subscribe with a ${name}, though ${restricted.name} has read rules. Each subscription gets only what its subscriber may see.`;
    context.reporter.report(at, "exposes_data", message, {
      hint: `Give ${name}.create and ${name}.update to a role, if they are not for everyone.`,
      warning: true,
    });
  }
  const emitting = [...emittedBy.keys()].map((id) => mustGet(context.operations, id).resource);
  for (const resource of new Set(emitting.filter((one) => !allow.get(viewingIdOf(one))))) {
    const message = `Nobody may get a record of ${resource}, so no caller's ${name} gets its events.`;
    context.reporter.report(at, "unreachable", message, {
      hint: `Allow ${resource}.get to those who subscribe.`,
      warning: true,
    });
  }
}

function checkCallbacks(context: Context, { emittedBy }: Events): void {
  const found = new Map<string, string>();
  for (const [id, emitters] of emittedBy) {
    const resource = mustGet(context.resources, mustGet(context.operations, id).resource);
    for (const { targets, shape } of hasFieldRules(resource) ? emitters : [])
      for (const target of shape.reads.has("record") || shape.reads.has("self") ? targets : [])
        if (target.kind === "webhook" && target.url !== undefined) found.set(target.name, resource.name);
  }
  for (const [name, resource] of found) {
    const message = `This URL comes from a record, so it gets only the fields of ${resource} that the record's maker may read.`;
    context.reporter.report(["events", "webhooks", "destinations", name, "url"], "exposes_data", message, {
      hint: "To send another all the same, put it in the type's vars.",
      warning: true,
    });
  }
}

export function checkAudience(context: Context, auth: Auth, events: Events): void {
  checkSubscriptions(context, auth, events);
  checkCallbacks(context, events);
}
