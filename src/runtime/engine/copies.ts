// Takes one record's personal values out of an event, an entry of its history, or a delivery.
import { ACCOUNT, MEMBER } from "../../core/model/accounts.js";
import { CHANGES_FIELD } from "../../core/model/history.js";
import { listOwners } from "../../core/model/mentions.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { ABOUT, listPersonal, readsPersonal, toMention, withoutPersonal } from "../../core/model/personal.js";
import { idOf } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { channelOf, ERASED_PAYLOAD, type Addressed } from "./deliver.js";
import type { Erased } from "./erased.js";
import { isSpared, listUses, toUse } from "./readings.js";

/** The variables and targets that read nothing personal, wherever the spec has them. What it has dropped may have. */
const listImpersonal = once(({ resources, events }: Model): ReadonlySet<string> => {
  const uses = [...events.emittedBy.values()].flat().flatMap((emitter) => listUses(emitter));
  const names = new Set<string>(uses.map(([name]) => name));
  for (const [name, expressions] of uses) if (readsPersonal(resources, expressions)) names.delete(name);
  return names;
});

/** Whether a variable or target of this event holds nothing of the erased record. */
function isUnrelated(
  model: Model,
  { resource, id }: Erased,
  use: string,
  event: Values | undefined,
): boolean {
  return listImpersonal(model).has(use) || isSpared(event?.context, use, toMention(resource.name, id));
}

/** The fields that change. */
export function scrubEvent(model: Model, erased: Erased, event: Values): Values {
  const { resource, id, patient } = erased;
  const { data = {}, previous, context } = event as Record<string, Values | undefined>;
  const { related, vars, caller } = (context ?? {}) as Record<string, Values | undefined>;
  const [key, mention] = [`${resource.name} ${id}`, toMention(resource.name, id)];
  const own = model.resources.get(event.resource as string);
  // What a deletion takes along is scrubbed by itself, and the rest stays.
  const isTheirs =
    own !== undefined &&
    [[own.name, idOf(own, data)], ...(patient ? [] : listOwners(own, data))].some(
      ([name, one]) => name === resource.name && one === id,
    );
  const isCaller = caller?.id === id && (resource.name === MEMBER || resource.name === ACCOUNT);
  const kept = Object.entries(vars ?? {}).map(([name, value]) => [
    name,
    isUnrelated(model, erased, toUse("var", name), event) ? value : null,
  ]);
  const about = ((context?.[ABOUT] ?? []) as string[]).filter((one) => one !== mention);
  return {
    ...(isTheirs && {
      data: withoutPersonal(own, data),
      previous: previous && withoutPersonal(own, previous),
    }),
    context: {
      ...context,
      related: related?.[key]
        ? { ...related, [key]: withoutPersonal(resource, related[key] as Values) }
        : related,
      vars: vars && (Object.fromEntries(kept) as Values),
      caller: isCaller ? { ...caller, claims: {} } : caller,
      [ABOUT]: about.length === 0 ? undefined : about,
    },
  };
}

/** It goes on saying that they changed. Nothing, if it has none of them. */
export function scrubEntry({ resource }: Erased, entry: Values): Values | undefined {
  const changes = entry[CHANGES_FIELD] as Record<string, Values | undefined>;
  const names = listPersonal(resource).filter((name) => Object.keys(changes[name] ?? {}).length > 0);
  if (names.length === 0) return undefined;
  return { [CHANGES_FIELD]: { ...changes, ...Object.fromEntries(names.map((name) => [name, {}])) } };
}

/** Nothing for one that is made from its event when it is sent, or whose templates read nothing of theirs. */
export function scrubDelivery(
  model: Model,
  erased: Erased,
  delivery: Values,
  event: Values | undefined,
  now: number,
): Values | undefined {
  const { kind, destination, payload } = delivery as Addressed;
  if (payload === undefined || payload === ERASED_PAYLOAD) return undefined;
  if (
    channelOf(delivery as Addressed) !== "letter" &&
    isUnrelated(model, erased, toUse(kind, destination), event)
  )
    return undefined;
  const isOpen = delivery.status === "pending" || delivery.status === "failed";
  return {
    payload: ERASED_PAYLOAD,
    // A mail server's answer names the address.
    attempts: (delivery.attempts as Values[]).map((one) => ({ ...one, error: one.error && "erased" })),
    reason: isOpen ? "erased" : undefined,
    ...(isOpen && { status: "canceled", next_attempt_at: undefined, updated_at: now }),
  };
}
