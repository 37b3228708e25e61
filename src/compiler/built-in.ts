// The resources that defaults/ declares: which services have each, and how it differs from a spec's own.
import { EVENT_RESOURCE, type ResourceFacts } from "../core/model/resource.js";
import { DELIVERY_RESOURCE } from "../core/model/events.js";
import { listFeatures, OF_ACCOUNTS, type Entry } from "./built-in-accounts.js";
import type { Spec } from "./schema.js";

const WEBHOOK_RESOURCE = "$webhook";

function listEventTypes({ events }: Spec): string[] {
  return Object.keys(events?.types ?? {});
}

function declaresEvents(spec: Spec): boolean {
  return listEventTypes(spec).length > 0;
}

/** The mails of accounts go through the outbox too. Without events, its resources have no conventional routes. */
function deliversAnything(spec: Spec): boolean {
  return declaresEvents(spec) || listFeatures(spec).mail === true;
}

/** Whether subscriptions are neither off nor kept in a resource of the spec's own. */
export function keepsDefaultSubscriptions({ events }: Spec): boolean {
  const written = events?.webhooks?.subscriptions;
  return written !== false && (written?.resource ?? WEBHOOK_RESOURCE) === WEBHOOK_RESOURCE;
}

/** What holds for all that carry events. */
const CARRIER: ResourceFacts = {
  builtIn: true,
  unlessNamed: "refused",
  seenWithoutRule: true,
  silent: true,
  unreferable: true,
  unconstrained: true,
};

export const BUILT_IN: ReadonlyMap<string, Entry> = new Map<string, Entry>([
  [
    EVENT_RESOURCE,
    {
      facts: {
        ...CARRIER,
        holds: "events",
        commitOrdered: true,
        showsTenant: "Each gets only the events of resources whose records they may all get.",
      },
      onlyIn: "declares events",
      isWanted: deliversAnything,
      // A UUID has no prefix, unless the spec gives it one.
      adapt: ({ events }) => ({ id: { ...(events?.id?.kind === "uuid" && { prefix: "" }), ...events?.id } }),
    },
  ],
  [
    WEBHOOK_RESOURCE,
    {
      facts: {
        ...CARRIER,
        eventTypesField: "events",
        showsTenant: "Each subscription gets only what its subscriber may see.",
      },
      onlyIn: "declares events",
      isWanted: (spec) => declaresEvents(spec) && keepsDefaultSubscriptions(spec),
      adapt: (spec) => ({ fields: { events: { items: { enum: ["*", ...listEventTypes(spec)] } } } }),
    },
  ],
  [
    DELIVERY_RESOURCE,
    {
      facts: { ...CARRIER, holds: "deliveries", showsTenant: "All see where the whole tenant's events go." },
      onlyIn: "declares events",
      isWanted: deliversAnything,
    },
  ],
  ...OF_ACCOUNTS,
]);
