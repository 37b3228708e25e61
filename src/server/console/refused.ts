// What an operator cannot run whatever they send, so that the page can say why before they fill in a form.
import { Refusal } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { resourceOf, type Operation } from "../../core/model/resource.js";
import type { Desk } from "./call.js";
import { checkOperator } from "./run.js";
import { NOT_ALLOWED, type Status } from "./types.js";

/** The engine refuses these by the change that they make. */
function nameLasting({ resources, events }: Model, operation: Operation): string | undefined {
  const { id, does, writes } = operation;
  const { name, holds } = resourceOf(resources, operation);
  const { subscriptions } = events.webhooks;
  if (holds === "invitations" && writes && does !== "removes") return "invite anyone";
  if (holds === "members" && does === "makes") return "add a member";
  if (name === subscriptions?.resource && (does === "makes" || id === subscriptions.rotate))
    return "give a subscription its URL or its secret";
  return undefined;
}

function findReason(desk: Desk, operation: Operation): string | undefined {
  const lasting = nameLasting(desk.engine.model, operation);
  if (lasting !== undefined) return `An operator cannot ${lasting}, as that would outlast their role.`;
  try {
    checkOperator(desk, operation);
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return NOT_ALLOWED;
    throw error;
  }
}

export function listRefused(desk: Desk): Status["refused"] {
  const operations = desk.actor.operator === undefined ? [] : [...desk.engine.model.operations.values()];
  return Object.fromEntries(
    operations.flatMap((operation) => {
      const reason = findReason(desk, operation);
      return reason === undefined ? [] : [[operation.id, reason]];
    }),
  );
}
