// Whose eyes a webhook is rendered for, where a caller chose its URL.
import { hash } from "node:crypto";
import { passes } from "../../core/expression/evaluate.js";
import {
  findRestricted,
  findRuled,
  findShownByEvents,
  isWritableByAll,
  listWritersRoles,
  needsMoreThanCaller,
} from "../../core/expression/gates.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { isAccountId, MEMBER } from "../../core/model/accounts.js";
import { SYSTEM, type Caller } from "../../core/model/auth.js";
import { findWebhookTarget, type Subscriptions } from "../../core/model/events.js";
import { getOwn, isSame, toCanonicalJson, type Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { allOf } from "../../core/model/query.js";
import { creationOf, editorOf, viewingOf } from "../../core/model/operations.js";
import { idOf, readsRecord, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { listKeysOf } from "../../store/keys.js";
import { findRecord } from "../../store/find.js";
import { findSubscriber, forgetSubscriber, keepSubscriber } from "../../store/subscribers.js";
import { Sight } from "./access.js";
import { Book } from "./books.js";
import { rolesOf } from "./members.js";
import { readFact } from "./subscriptions.js";
import type { Actor } from "./call.js";
import type { Change, Work } from "./work.js";

/** What is known of a caller. A rule that reads what is missing is an error, and so has not said yes. */
export type Recipient = Partial<Caller>;

export interface Subscriber {
  /** It gets what all of them may see. The first is the one whose subscription it is. */
  readonly recipients: readonly Recipient[];
  /** Set where the subscription may be meant to get more, and an operator should look. */
  readonly doubt?: string;
  /** Why it gets nothing at all. */
  readonly barred?: string;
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
  const resource = model.resources.get(events.webhooks.subscriptions?.resource ?? "");
  return (
    resource?.showsTenant === undefined ||
    (isWritableByAll(allow, resource) &&
      findRestricted(allow, findShownByEvents(model, events)) !== undefined)
  );
});

/** A member's subscription ends with their membership, also where it shows the whole tenant. */
function notesSubscribers(model: Model): boolean {
  return followsSubscribers(model) || model.resources.has(MEMBER);
}

function isPerson({ resources }: Model, { id }: Recipient): boolean {
  return id !== undefined && isAccountId(id) && resources.has(MEMBER);
}

/** The caller who made a record, where a field that no request can write says so. */
function findOwner({ fields }: Resource, values: Values): string | undefined {
  const field = [...fields.values()].find(
    ({ readOnly, default: given }) =>
      readOnly === true && given?.kind === "expression" && given.expression.path?.join() === "caller,id",
  );
  const owner = field && values[field.name];
  return typeof owner === "string" && owner !== SYSTEM ? owner : undefined;
}

/** Where others can change a record, its owner may not be the one who gave its URL. */
function isPrivate({ auth }: Model, resource: Resource): boolean {
  return [viewingOf(resource), editorOf(resource)].some((operation) => {
    const rule = (operation && auth.allow.get(operation.id)) ?? false;
    return rule === false || readsRecord(rule);
  });
}

/** All that follows from having written a record of this resource. */
function guessWriter({ auth }: Model, resource: Resource, id: string | undefined): Recipient {
  const roles = listWritersRoles(auth.allow, resource);
  return { ...(id !== undefined && { id }), ...(roles.length > 0 && { roles }) };
}

function stampOf(resource: Resource, { url }: Subscriptions, values: Values): string {
  const facts = [values[resource.createdField] ?? null, readFact(values, url) ?? null];
  return hash("sha256", toCanonicalJson(facts), "base64url");
}

/** Someone who has a role that the subscriber lacks acts for them, and the URL may be either's. */
async function isActingFor(work: Work, subscriber: Recipient): Promise<boolean> {
  const { id, roles } = work.actor.caller;
  return (
    subscriber.id !== id &&
    subscriber.id !== SYSTEM &&
    roles.some((role) => subscriber.roles?.includes(role) !== true) &&
    (await limitToKeys(work, subscriber)) !== undefined
  );
}

/** Whoever gives a subscription its URL is its subscriber. The system changes a URL for the one that it has. */
export async function followSubscriber(
  work: Work,
  subscriptions: Subscriptions,
  { resource, before, after }: Change,
): Promise<void> {
  const { model, sql, tenant } = work;
  const { caller } = work.actor;
  const id = String(idOf(resource, after ?? before ?? {}));
  if (after === undefined) return forgetSubscriber(sql, tenant, id);
  const [old, stamp] = [
    before && stampOf(resource, subscriptions, before),
    stampOf(resource, subscriptions, after),
  ];
  if (old === stamp || !notesSubscribers(model)) return;
  const keep = (...callers: Recipient[]): Promise<void> => keepSubscriber(sql, tenant, id, stamp, callers);
  const ownerId = findOwner(resource, after);
  // It is someone else's, as when the console or an effect makes it.
  const owner = ownerId === undefined || ownerId === caller.id ? undefined : { id: ownerId };
  if (old === undefined) return keep(owner ?? caller);
  const earlier = await findSubscriber(sql, tenant, id, old);
  if (caller.id === SYSTEM) return earlier && keep(...earlier);
  const subscriber = followsSubscribers(model) ? (earlier?.[0] ?? owner) : undefined;
  return subscriber && (await isActingFor(work, subscriber)) ? keep(subscriber, caller) : keep(caller);
}

/** A subject keeps only the roles and claims that their membership or a working key still has, and nothing without one. */
async function limitToKeys(work: Work, known: Recipient): Promise<Recipient | undefined> {
  const { sql, tenant, now, model } = work;
  const { id, roles, claims } = known;
  if (isPerson(model, known)) {
    const member = await new Book(work, MEMBER).get(id);
    return member && { ...known, roles: rolesOf(member).filter((role) => roles?.includes(role) ?? true) };
  }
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

/** Whether they could still make the subscription, as far as its rule tells from the caller alone. */
function maySubscribe({ model, tenant, variables }: Work, resource: Resource, recipient: Recipient): boolean {
  const rule = model.auth.allow.get(creationOf(resource).id) ?? true;
  if (typeof rule === "boolean" || needsMoreThanCaller(rule)) return true;
  return passes(rule, { ...variables, caller: { tenant, ...recipient } }, NO_RECORDS);
}

/** Where no rule hides a record or a field, keys and tokens count as they were. People count as they are now. */
async function followPeople(
  work: Work,
  resource: Resource,
  noted: readonly Recipient[],
): Promise<Subscriber | undefined> {
  const whole = !followsSubscribers(work.model);
  const recipients: Recipient[] = [];
  for (const one of noted) {
    // For the whole tenant, any role that lets them subscribe will do, also one that they have got since.
    const known = whole ? { ...one, roles: undefined } : one;
    const present = isPerson(work.model, one) ? await limitToKeys(work, known) : one;
    if (present === undefined || (whole && present !== one && !maySubscribe(work, resource, present)))
      return { recipients, barred: `the subscriber has left, or may no longer subscribe. ${ADVICE}` };
    recipients.push(present);
  }
  return whole ? undefined : { recipients };
}

/** Gives nothing for a subscription that gets the whole tenant. */
export async function identifySubscriber(
  work: Work,
  subscriptions: Subscriptions,
  resource: Resource,
  { values, revision }: StoredRecord,
): Promise<Subscriber | undefined> {
  const { model, sql, tenant } = work;
  if (!notesSubscribers(model)) return undefined;
  const id = String(idOf(resource, values));
  const noted = await findSubscriber(sql, tenant, id, stampOf(resource, subscriptions, values));
  // The two reads share no snapshot, and a change between them must not pass for a subscriber who is not known.
  if (
    noted === undefined &&
    (await findRecord(work, resource, idOf(resource, values)))?.record.revision !== revision
  )
    throw new Error("the subscription was being changed");
  if (noted?.[0]?.id === SYSTEM) return undefined;
  if (!followsSubscribers(model) || !hasReadRules(model))
    return noted && (await followPeople(work, resource, noted));
  const owner = revision === 1 || isPrivate(model, resource) ? findOwner(resource, values) : undefined;
  const known = noted ?? [guessWriter(model, resource, owner)];
  const limited = await Promise.all(known.map((one) => limitToKeys(work, one)));
  const recipients = limited.map((one) => one ?? {});
  if (limited.includes(undefined))
    return {
      recipients,
      doubt: `the subscriber has no working key${model.resources.has(MEMBER) ? " or membership" : ""}. ${ADVICE}`,
    };
  return { recipients, doubt: noted ? undefined : `it is not known who made the subscription. ${ADVICE}` };
}

/** Whether the URL is a field that any caller who may see the record could have changed. */
function isOpenToChange(model: Model, resource: Resource, event: Values, destination: string): boolean {
  const operation = event.operation as string;
  if (model.operations.get(operation)?.does === "makes" || isPrivate(model, resource)) return false;
  const [root, name = ""] = findWebhookTarget(model.events, operation, destination)?.url?.path ?? [];
  const field = root === "self" ? resource.fields.get(name) : undefined;
  return field?.immutable !== true && !readsRecord(field?.write);
}

/** Who hears at a URL that an event's record gave. Nobody where there is no rule to keep. */
export function identifyCallback({ model }: Work, event: Values, destination: string): Recipient[] {
  const resource = model.resources.get(event.resource as string);
  if (resource === undefined || !hasReadRules(model)) return [];
  const owner = findOwner(resource, event.data as Values);
  const isOwners =
    (event.actor === owner || event.actor === SYSTEM) && !isOpenToChange(model, resource, event, destination);
  return [guessWriter(model, resource, isOwners ? owner : undefined)];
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

/** The same work, showing only what each of `views` shows. */
export function seenByAll(work: Work, views: readonly Work[]): Work {
  const guards = views.map(({ guard }) => guard);
  const guard: Work["guard"] = {
    sees: (resource, record) => guards.every((one) => one.sees(resource, record)),
    reads: (resource, record, field) => guards.every((one) => one.reads(resource, record, field)),
    rows: (resource, listed) => allOf(guards.map((one) => one.rows(resource, listed))),
    grants: [],
    broods: [],
    adopt: () => {},
  };
  return { ...work, guard };
}
