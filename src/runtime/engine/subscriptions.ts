// Reads subscriptions, whatever shape their resource has, and follows what happens to them.
import { TooCostly } from "../../core/model/errors.js";
import type { Subscriptions } from "../../core/model/events.js";
import { getOwn, isObject } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { editorOf } from "../../core/model/operations.js";
import { idOf, type StoredRecord } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import { countMatches } from "../../store/pages.js";
import { clearFailing, forgetReceiver, keepPreviousSecret } from "../../store/receivers.js";
import { saveRecord } from "./save.js";
import type { Change, Work } from "./work.js";

export function readFact(values: Values, path: string | undefined): Value | undefined {
  if (path === undefined) return undefined;
  return path
    .split(".")
    .reduce<Value | undefined>((value, name) => (isObject(value) ? getOwn(value, name) : undefined), values);
}

export function isEnabled({ enabled }: Subscriptions, values: Values): boolean {
  return enabled === undefined || values[enabled.field] !== enabled.off;
}

/** Refuses a write that has added one too many. */
export async function checkSubscriptionCount(
  { model, sql, tenant }: Work,
  { resource }: Subscriptions,
): Promise<void> {
  const most = model.limits.subscriptions;
  if ((await countMatches(sql, mustGet(model.resources, resource), tenant, true)) > most)
    throw new TooCostly(
      `would give the tenant more than ${most} subscriptions (limits.subscriptions)`,
      resource,
    );
}

/** Keeps a replaced secret for the overlap, and gives a subscription that was mended a fresh start. */
export async function followSubscription(
  work: Work,
  subscriptions: Subscriptions,
  change: Change,
): Promise<void> {
  const { sql, tenant, now } = work;
  const { resource, before, after } = change;
  if (before === undefined) return;
  const id = String(idOf(resource, before));
  if (after === undefined) return forgetReceiver(sql, tenant, id);
  const secret = readFact(before, subscriptions.secret);
  if (typeof secret === "string" && secret !== readFact(after, subscriptions.secret))
    await keepPreviousSecret(sql, tenant, id, secret, now + subscriptions.overlap);
  const moved = readFact(before, subscriptions.url) !== readFact(after, subscriptions.url);
  if (moved || isEnabled(subscriptions, before) !== isEnabled(subscriptions, after))
    await clearFailing(sql, tenant, id);
}

/** Turns a subscription off, as its update or the transition to that state. Tells whether its resource allows that. */
export async function disableSubscription(
  work: Work,
  { resource: name, enabled }: Subscriptions,
  stored: StoredRecord,
  why: string,
): Promise<boolean> {
  const resource = mustGet(work.model.resources, name);
  const operations = [...resource.operations.values()];
  const operation =
    operations.find(
      ({ transition }) => transition?.field === enabled?.field && transition?.to === enabled?.off,
    ) ??
    editorOf(resource) ??
    operations.find(({ writes }) => !writes);
  if (enabled === undefined || operation === undefined) return false;
  const values = {
    ...stored.values,
    [enabled.field]: enabled.off,
    ...(enabled.reason && { [enabled.reason]: why }),
  };
  await saveRecord(work, resource, operation, stored, values);
  return true;
}
