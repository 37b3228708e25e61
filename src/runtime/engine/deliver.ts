// Decides, in an event's commit, where it goes.
import { readMember } from "../../core/expression/convert.js";
import { evaluateCondition, evaluateValue, type Variables } from "../../core/expression/evaluate.js";
import type { Letter } from "../../core/model/accounts.js";
import { DELIVERY_RESOURCE, type DeliveryKind, type Emitter, type Target } from "../../core/model/events.js";
import { isObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { idOf, memberOf, refTo, type StoredRecord } from "../../core/model/resource.js";
import { STRING, type Expression, type Id } from "../../core/model/value.js";
import { wantsEvent } from "../../core/model/versions.js";
import { targetsOf } from "../../core/model/walk.js";
import { dropDelivery, enqueueDelivery } from "../../store/outbox.js";
import { insertRecord } from "../../store/records.js";
import { createId } from "../../core/values/random.js";
import { renderEmail } from "./email.js";
import { isEnabled, readFact } from "./subscriptions.js";
import { toUse, type Readings } from "./readings.js";
import type { Change, Work } from "./work.js";

export type Addressed = {
  readonly kind: DeliveryKind;
  /** A subscription's id, or a name in the spec. */
  readonly destination: string;
  /** JSON: an email, or a `NamedWebhook`. A subscription and a handler have none. */
  readonly payload?: string;
};

/** What a webhook that the spec names takes from the commit. */
export interface NamedWebhook {
  readonly url?: string;
  /** Whose API secret signs it. */
  readonly subject?: string;
  /** Or the record that has the secret, and the way to it there. Like the URL, it stays if a ref changes. */
  readonly holder?: readonly [resource: string, id: Id, ...path: string[]];
}

/** In place of a payload that may have held personal values, once those are erased. */
export const ERASED_PAYLOAD = '{"erased":true}';

export type ChannelName = DeliveryKind | "subscription" | "letter";

/** No name in a spec starts with it. */
const LETTER_MARK = "$";

export function addressLetter(letter: Letter): Addressed {
  return { kind: "email", destination: LETTER_MARK + letter.purpose, payload: JSON.stringify(letter) };
}

/** The API shows both kinds of webhook as `webhook`. Only one that the spec names takes anything from the commit. */
export function channelOf({ kind, destination, payload }: Addressed): ChannelName {
  if (kind === "email" && destination.startsWith(LETTER_MARK)) return "letter";
  return kind === "webhook" && payload === undefined ? "subscription" : kind;
}

/** Deliveries share a lane if they wait for the same receiver. */
function laneOf(addressed: Addressed): string {
  const [channel, { destination, payload }] = [channelOf(addressed), addressed];
  if (addressed.kind === "email") return channel;
  const { url } = JSON.parse(payload ?? "{}") as NamedWebhook;
  const origin = url !== undefined && URL.canParse(url) ? ` ${new URL(url).origin.slice(0, 300)}` : "";
  return `${channel} ${destination}${origin}`;
}

/** The last record on the way to a secret. */
function findHolder(
  { model, records }: Work,
  { path = [], variables }: Expression,
  { self }: Variables,
): NamedWebhook["holder"] {
  let [resource, value] = [mustGet(model.resources, targetsOf(variables.self ?? STRING).join()), self];
  for (const [at, name] of path.slice(1).entries()) {
    const type = memberOf(resource, name)?.type;
    if (value === undefined) break;
    if (type?.kind !== "ref")
      return [resource.name, isObject(value) ? idOf(resource, value) : (value as Id), ...path.slice(at + 1)];
    value = readMember(refTo(resource), value, name, records);
    resource = mustGet(model.resources, type.to);
  }
  return undefined;
}

function addressTarget(work: Work, target: Target, variables: Variables): Addressed[] {
  const { records } = work;
  if (target.when !== undefined && !evaluateCondition(target.when, variables, records)) return [];
  const { kind, name: destination } = target;
  if (target.kind === "email") {
    const message = renderEmail(target.message, variables, records);
    return message === undefined ? [] : [{ kind, destination, payload: JSON.stringify(message) }];
  }
  const url = target.url && evaluateValue(target.url, STRING, variables, records);
  if (target.url !== undefined && (url === undefined || url === "")) return [];
  const subject = target.keyHolder
    ? evaluateValue(target.keyHolder, STRING, variables, records)
    : work.actor.caller.id;
  return [
    {
      kind,
      destination,
      payload: JSON.stringify({
        url,
        subject,
        holder: target.secret && findHolder(work, target.secret, variables),
      }),
    },
  ];
}

/** The subscriptions that take events of this type, unless its `matches` says otherwise. */
export function listListening(
  { events, versions }: Model,
  { type }: Emitter,
  all: readonly StoredRecord[],
): StoredRecord[] {
  const { subscriptions } = events.webhooks;
  return all.filter(({ values }) => {
    if (subscriptions === undefined || !isEnabled(subscriptions, values)) return false;
    if (readFact(values, subscriptions.url) === undefined) return false;
    const wanted = (readFact(values, subscriptions.types) ?? ["*"]) as string[];
    return wantsEvent(versions, wanted, type, readFact(values, subscriptions.version) as string | undefined);
  });
}

/** Run it in `resolve`. */
export function addressEvent(
  work: Work,
  emitter: Emitter,
  subscribers: readonly StoredRecord[],
  variables: Variables,
  readings: Readings | undefined,
): Addressed[] {
  const { model } = work;
  const { matches } = emitter;
  const addressed = emitter.targets.flatMap((target) => {
    const address = (): Addressed[] => addressTarget(work, target, variables);
    return readings ? readings.trace(toUse(target.kind, target.name), address) : address();
  });
  for (const { values } of subscribers) {
    if (matches && !evaluateCondition(matches, { ...variables, subscription: values }, work.records))
      continue;
    const resource = mustGet(model.resources, model.events.webhooks.subscriptions?.resource ?? "");
    addressed.push({ kind: "webhook", destination: String(idOf(resource, values)) });
  }
  for (const { name, on } of model.code?.handlers.values() ?? [])
    if (on.has(emitter.type)) addressed.push({ kind: "handler", destination: name });
  return addressed;
}

/** Gives its lane. */
export async function addDelivery(
  work: Work,
  event: string,
  type: string,
  addressed: Addressed,
): Promise<string> {
  const { sql, tenant, now } = work;
  const log = mustGet(work.model.resources, DELIVERY_RESOURCE);
  const id = createId(log.id.prefix);
  const times = { next_attempt_at: now, created_at: now, updated_at: now };
  const values = { id, event, type, ...addressed, attempts: [], status: "pending", ...times };
  await insertRecord(sql, log, tenant, { seq: 0, revision: 1, values });
  const name = laneOf(addressed);
  await enqueueDelivery(sql, { tenant, name }, id, now);
  return name;
}

/** Brings the outbox in line with a delivery that was replayed or canceled. Gives its lane, if it is to be sent. */
export async function followDelivery({ sql, tenant, now }: Work, { after = {} }: Change): Promise<string[]> {
  const [id, name] = [after.id as string, laneOf(after as Addressed)];
  await (after.status === "pending"
    ? enqueueDelivery(sql, { tenant, name }, id, now)
    : dropDelivery(sql, tenant, id));
  return after.status === "pending" ? [name] : [];
}
