// Whose eyes a webhook is rendered for, where a caller chose its URL.
import { hash } from "node:crypto";
import {
  findRestricted,
  findRuled,
  findShownByEvents,
  isWritableByAll,
  listWritersRoles,
} from "../expression/gates.js";
import { SYSTEM, type Caller } from "../model/auth.js";
import type { Subscriptions } from "../model/events.js";
import { getOwn, isSame, toCanonicalJson, type Json } from "../model/json.js";
import type { Model } from "../model/model.js";
import { once } from "../model/once.js";
import { idOf, isBuiltIn, readsRecord, type Resource, type StoredRecord } from "../model/resource.js";
import type { Values } from "../model/value.js";
import { listKeysOf } from "../store/keys.js";
import { findRecord } from "../store/records.js";
import { findSubscriber, forgetSubscriber, keepSubscriber } from "../store/subscribers.js";
import { Sight } from "./access.js";
import { readFact } from "./subscriptions.js";
import type { Actor, Change, Work } from "./work.js";

/** What is known of a caller. A rule that reads what is missing is an error, and so has not said yes. */
export type Recipient = Partial<Caller>;

export interface Subscriber {
  readonly recipient: Recipient;
  /** Set where the subscription may be meant to get more, and an operator should look. */
  readonly doubt?: string;
}

const ADVICE = "Have a caller who may see the record change its URL, then replay this delivery.";

const hasReadRules = once(
  (model: Model) => findRuled(model.auth.allow, findShownByEvents(model, model.events)) !== undefined,
);

/** The built-in subscriptions show the whole tenant, unless anyone may make one and not all may see all. */
const followsSubscribers = once((model: Model): boolean => {
  const {
    auth: { allow },
    events,
  } = model;
  const name = events.webhooks.subscriptions?.resource ?? "";
  return (
    !isBuiltIn(name) ||
    (isWritableByAll(allow, name) && findRestricted(allow, findShownByEvents(model, events)) !== undefined)
  );
});

/** The caller who made a record, where a field that no request can write says so. */
function findOwner({ fields }: Resource, values: Values): string | undefined {
  const field = [...fields.values()].find(
    ({ readOnly, default: given }) =>
      readOnly === true && given?.kind === "expression" && given.expression.path?.join() === "caller,id",
  );
  const owner = field && values[field.name];
  return typeof owner === "string" && owner !== SYSTEM ? owner : undefined;
}

/** All that follows from having written a record of this resource. */
function guessWriter({ auth }: Model, resource: Resource, id: string | undefined): Recipient {
  const roles = listWritersRoles(auth.allow, resource.name);
  return { ...(id !== undefined && { id }), ...(roles.length > 0 && { roles }) };
}

function stampOf(resource: Resource, { url }: Subscriptions, values: Values): string {
  const facts = [values[resource.createdField] ?? null, readFact(values, url) ?? null];
  return hash("sha256", toCanonicalJson(facts), "base64url");
}

/** Whoever gives a subscription its URL is its subscriber. The system changes a URL for the one that it has. */
export async function followSubscriber(
  { model, sql, tenant, actor }: Work,
  subscriptions: Subscriptions,
  { resource, before, after }: Change,
): Promise<void> {
  const id = String(idOf(resource, after ?? before ?? {}));
  if (after === undefined) return forgetSubscriber(sql, tenant, id);
  const [old, stamp] = [
    before && stampOf(resource, subscriptions, before),
    stampOf(resource, subscriptions, after),
  ];
  if (old === stamp || !followsSubscribers(model)) return;
  let caller: Recipient | undefined = actor.caller;
  const owner = findOwner(resource, after);
  if (old !== undefined && caller.id === SYSTEM) caller = await findSubscriber(sql, tenant, id, old);
  // Made for someone else, as by the console or an effect.
  else if (old === undefined && owner !== undefined && owner !== caller.id) caller = { id: owner };
  if (caller !== undefined) await keepSubscriber(sql, tenant, id, stamp, caller);
}

/** A subject with API keys keeps only the roles and claims that a working one still has, and nothing without one. */
async function limitToKeys({ sql, tenant, now }: Work, known: Recipient): Promise<Recipient | undefined> {
  const { id, roles, claims } = known;
  const keys = id === undefined ? [] : await listKeysOf(sql, tenant, id);
  if (keys.length === 0) return known;
  const working = keys.filter(({ endsAt = Infinity }) => endsAt > now);
  const isHeld = ([name, value]: [string, Json | undefined]): boolean =>
    working.some((key) => isSame(getOwn(key.claims, name), value));
  if (working.length === 0) return undefined;
  return {
    id,
    ...(roles && { roles: roles.filter((role) => working.some((key) => key.roles.includes(role))) }),
    ...(claims && { claims: Object.fromEntries(Object.entries(claims).filter(isHeld)) }),
  };
}

/** Gives nothing for a subscription that gets the whole tenant. */
export async function identifySubscriber(
  work: Work,
  subscriptions: Subscriptions,
  resource: Resource,
  { values, revision }: StoredRecord,
): Promise<Subscriber | undefined> {
  const { model, sql, tenant } = work;
  if (!followsSubscribers(model)) return undefined;
  const id = String(idOf(resource, values));
  const noted = await findSubscriber(sql, tenant, id, stampOf(resource, subscriptions, values));
  // The two reads share no snapshot, and a change between them must not pass for a subscriber who is not known.
  if (
    noted === undefined &&
    (await findRecord(sql, resource, tenant, idOf(resource, values)))?.revision !== revision
  )
    throw new Error("the subscription was being changed");
  if (noted?.id === SYSTEM) return undefined;
  if (!hasReadRules(model)) return noted && { recipient: noted };
  // Where others can change the subscription, its owner may not be the one who gave the URL.
  const isPrivate = ["get", "update"].some((name) => {
    const rule = model.auth.allow.get(`${resource.name}.${name}`) ?? false;
    return rule === false || readsRecord(rule);
  });
  const owner = revision === 1 || isPrivate ? findOwner(resource, values) : undefined;
  const recipient = await limitToKeys(work, noted ?? guessWriter(model, resource, owner));
  if (recipient === undefined)
    return { recipient: {}, doubt: `the subscriber has no working key. ${ADVICE}` };
  return { recipient, doubt: noted ? undefined : `it is not known who made the subscription. ${ADVICE}` };
}

/** Who hears at a URL that an event's record gave. Nothing where there is no rule to keep. */
export function identifyCallback({ model }: Work, event: Values): Recipient | undefined {
  const resource = model.resources.get(event.resource as string);
  if (resource === undefined || !hasReadRules(model)) return undefined;
  const owner = findOwner(resource, event.data as Values);
  return guessWriter(model, resource, event.actor === owner || event.actor === SYSTEM ? owner : undefined);
}

/** Computed fields need a whole caller, so what is not known is empty. */
export function actorFor({ caller: { tenant } }: Actor, recipient: Recipient, version: string): Actor {
  return { caller: { id: "$unknown", tenant, roles: [], claims: {}, ...recipient }, version };
}

/** The same work, with rules that see only what is known. */
export function seenBy(work: Work, recipient: Recipient): Work {
  const variables = { ...work.variables, caller: { tenant: work.tenant, ...recipient } };
  return { ...work, variables, guard: new Sight({ ...work, variables }) };
}
