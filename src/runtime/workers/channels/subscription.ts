// A webhook to a subscription, which is a record.
import { isGone } from "../../engine/family.js";
import { identifySubscriber } from "../../engine/recipients.js";
import { parseId } from "../../engine/call.js";
import { disableSubscription, isEnabled, readFact } from "../../engine/subscriptions.js";
import type { Work } from "../../engine/work.js";
import { mustGet } from "../../../core/model/model.js";
import { formatDuration } from "../../../core/values/units.js";
import { clearFailing, findPreviousSecret, noteFailing } from "../../../store/receivers.js";
import { findRecords } from "../../../store/find.js";
import { skip, type Attempt, type Channel, type Receiver, type Result } from "../courier.js";
import { findRetries, post } from "./post.js";

export async function findReceiver(work: Work, id: string, evenDisabled = false): Promise<Receiver | Result> {
  const { model, records, sql, tenant, now } = work;
  const { subscriptions } = model.events.webhooks;
  if (subscriptions === undefined) return skip("failed", "the spec has no subscriptions");
  const resource = mustGet(model.resources, subscriptions.resource);
  const stored = await records.get(resource, parseId(resource, id));
  if (stored === undefined || (await records.resolve(() => isGone(records, resource, stored.values))))
    return skip("canceled", "the subscription was deleted");
  const { values } = stored;
  const url = readFact(values, subscriptions.url);
  if (!(evenDisabled || isEnabled(subscriptions, values)) || typeof url !== "string")
    return skip("failed", "the subscription is disabled");
  const secret = readFact(values, subscriptions.secret) as string | undefined;
  const previous = secret ? await findPreviousSecret(sql, tenant, id, now) : undefined;
  const version = model.versions.all.get(readFact(values, subscriptions.version) as string);
  const secrets = [secret, previous].filter((text): text is string => Boolean(text));
  const subscriber = await identifySubscriber(work, subscriptions, resource, stored);
  if (subscriber?.barred !== undefined) return skip("failed", subscriber.barred);
  return { url, secrets, version: version ?? model.versions.default, subscriber };
}

/** Disables a subscription that is gone, or has failed for too long. */
async function review(work: Work, id: string, attempts: readonly Attempt[]): Promise<string | undefined> {
  const { model, sql, tenant, now } = work;
  const { subscriptions } = model.events.webhooks;
  if (subscriptions?.enabled === undefined) return undefined;
  const gone = attempts.some(({ status }) => status === 410);
  if (!gone && attempts.some(({ outcome }) => outcome === "delivered")) {
    await clearFailing(sql, tenant, id);
    return undefined;
  }
  const resource = mustGet(model.resources, subscriptions.resource);
  const [stored] = await findRecords(work, resource, {
    op: "eq",
    field: resource.id.field,
    value: parseId(resource, id),
  });
  if (stored === undefined || !isEnabled(subscriptions, stored.values)) return undefined;
  if (!gone && now - (await noteFailing(sql, tenant, id, now)) < subscriptions.disableAfter) return undefined;
  const why = gone
    ? "The receiver answered 410."
    : `No delivery succeeded for ${formatDuration(subscriptions.disableAfter)}.`;
  return (await disableSubscription(work, subscriptions, stored, why))
    ? `The subscription is now disabled. ${why}`
    : undefined;
}

export const subscription: Channel = {
  send: (courier, delivery, event) =>
    post(courier, delivery, event, () => findReceiver(courier.work, delivery.destination as string)),
  retries: (model, _, type) => findRetries(model, type),
  review,
};
