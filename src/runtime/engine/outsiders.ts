// An operator's way into a tenant ends with their role, so they may leave no other behind.
import { Refusal } from "../../core/model/errors.js";
import type { Subscriptions } from "../../core/model/events.js";
import { OPERATOR } from "../../core/model/tenants.js";
import { authorOf } from "./call.js";
import { readFact } from "./subscriptions.js";
import type { Change, Work } from "./work.js";

function isRedirected({ url, secret }: Subscriptions, { before, after = {} }: Change): boolean {
  return (
    before === undefined || [url, secret].some((path) => readFact(before, path) !== readFact(after, path))
  );
}

function nameLasting({ model, actor }: Work, change: Change): string | undefined {
  const { resource, after } = change;
  const { subscriptions } = model.events.webhooks;
  if (after === undefined) return undefined;
  if (resource.holds === "invitations") return "invite anyone";
  if (resource.holds === "members" && `${OPERATOR}${after.id as string}` === authorOf(actor).id)
    return "change their own membership";
  if (resource.name === subscriptions?.resource && isRedirected(subscriptions, change))
    return "give a subscription its URL or its secret";
  return undefined;
}

/** For each change of an operator's, whether they asked for it or an effect made it. */
export function checkLeavesNoWayIn(work: Work): void {
  for (const change of work.changes) {
    const what = nameLasting(work, change);
    if (what !== undefined)
      throw new Refusal("forbidden", `An operator cannot ${what}, as that would outlast their role.`, {
        resource: change.resource.name,
      });
  }
}
