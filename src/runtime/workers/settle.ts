// Stores what came of attempts.
import { parseId } from "../engine/replay.js";
import { disableSubscription, isEnabled } from "../engine/subscriptions.js";
import type { Work } from "../engine/work.js";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import { merge } from "../../core/model/merge.js";
import { mustGet } from "../../core/model/model.js";
import type { Observation } from "../../core/model/observation.js";
import type { Values } from "../../core/model/value.js";
import {
  changeLeases,
  dropDelivery,
  failDelivery,
  listUnchanged,
  usesLeases,
  type Queued,
} from "../../store/outbox.js";
import { clearFailing, noteFailing } from "../../store/receivers.js";
import { findRecords, updateRecord } from "../../store/records.js";
import { formatDuration } from "../../core/values/units.js";
import { isToSubscription, retriesOf, type Result } from "./courier.js";

export interface Attempt extends Result {
  readonly queued: Queued;
  /** On the tenant's clock. */
  readonly at: number;
  readonly milliseconds: number;
}

/** Replays add attempts without end, so the log keeps the latest. */
const MOST_ATTEMPTS_KEPT = 200;
const LONGEST_ERROR = 500;

function toPlainText(text: string | undefined): string | undefined {
  return text?.slice(0, LONGEST_ERROR).replaceAll("\0", "").toWellFormed();
}

/** The fields of a $delivery once its place in the outbox is decided. */
async function requeue(work: Work, delivery: Values, attempt: Attempt): Promise<Values> {
  const { sql, tenant, now, model } = work;
  const { outcome, queued, retryAfter = 0 } = attempt;
  const reason = outcome === "delivered" ? undefined : toPlainText(attempt.error);
  if (outcome === "delivered" || outcome === "canceled") {
    await dropDelivery(sql, tenant, queued.id);
    return { status: outcome, next_attempt_at: undefined, reason };
  }
  const gap = outcome === "retry" ? retriesOf(model, delivery)[queued.failures] : undefined;
  // Counted from the failure, so that a clock that jumped meanwhile does not stretch the gap.
  const failedAt = Math.min(now, attempt.at + attempt.milliseconds);
  const retryAt = gap === undefined ? undefined : failedAt + Math.max(gap, retryAfter);
  await failDelivery(sql, tenant, queued.id, retryAt);
  return { status: retryAt === undefined ? "failed" : "pending", next_attempt_at: retryAt, reason };
}

/** Disables a subscription that is gone, or has failed for too long. Gives the reason if it did. */
async function judgeSubscription(
  work: Work,
  id: string,
  attempts: readonly Attempt[],
): Promise<string | undefined> {
  const { model, sql, tenant, now } = work;
  const { subscriptions } = model.events.webhooks;
  if (subscriptions?.enabled === undefined) return undefined;
  const gone = attempts.some(({ status }) => status === 410);
  if (!gone && attempts.some(({ outcome }) => outcome === "delivered")) {
    await clearFailing(sql, tenant, id);
    return undefined;
  }
  const resource = mustGet(model.resources, subscriptions.resource);
  const [stored] = await findRecords(sql, resource, tenant, {
    op: "eq",
    field: resource.id.field,
    value: parseId(resource, id),
  });
  if (stored === undefined || !isEnabled(subscriptions, stored.values)) return undefined;
  if (!gone && now - (await noteFailing(sql, tenant, id, now)) < subscriptions.disableAfter) return undefined;
  const why = gone
    ? "The receiver answered 410."
    : `No delivery succeeded for ${formatDuration(subscriptions.disableAfter)}.`;
  return (await disableSubscription(work, subscriptions, stored, why)) ? why : undefined;
}

/** Gives what there is to announce once it has committed. */
export async function settleAttempts(
  work: Work,
  attempts: readonly Attempt[],
  node: string,
): Promise<Observation[]> {
  const { sql, tenant, now } = work;
  const log = mustGet(work.model.resources, DELIVERY_RESOURCE);
  const taken = attempts.map(({ queued }) => queued);
  const ids = taken.map(({ id }) => id);
  const unchanged = await listUnchanged(sql, tenant, taken);
  const found = await findRecords(sql, log, tenant, { op: "in", field: "id", values: ids });
  const stored = new Map(found.map((record) => [record.values.id, record]));
  const observations: Observation[] = [];
  const bySubscription = new Map<string, Attempt[]>();
  for (const attempt of attempts) {
    const { queued, at, milliseconds, status, error, payload, skipped = false } = attempt;
    const record = stored.get(queued.id);
    if (record === undefined) {
      await dropDelivery(sql, tenant, queued.id);
      continue;
    }
    const { values } = record;
    const [event, destination, earlier] = [
      values.event as string,
      values.destination as string,
      values.attempts as Values[],
    ];
    const made = skipped ? earlier : [...earlier, { at, milliseconds, status, error: toPlainText(error) }];
    const decided = unchanged.has(queued.id) ? await requeue(work, values, attempt) : {};
    const noted = { attempts: made.slice(-MOST_ATTEMPTS_KEPT), updated_at: now, ...(payload && { payload }) };
    const changes = merge(decided, noted);
    const next = { ...record, revision: record.revision + 1, values: merge(values, changes) };
    await updateRecord(sql, log, tenant, next, Object.keys(changes));
    if (attempt.outcome !== "canceled") {
      const outcome =
        attempt.outcome === "delivered" ? "delivered" : decided.status === "failed" ? "failed" : "retrying";
      observations.push({
        kind: "delivery",
        tenant,
        event,
        destination,
        attempt: queued.failures + 1,
        outcome,
        reason: error,
      });
    }
    if (skipped || !isToSubscription(values)) continue;
    if (!bySubscription.has(destination)) bySubscription.set(destination, []);
    bySubscription.get(destination)?.push(attempt);
  }
  const overtaken = ids.filter((id) => !unchanged.has(id));
  if (overtaken.length > 0 && usesLeases(sql)) await changeLeases(sql, tenant, overtaken, node, "release");
  for (const [destination, made] of bySubscription) {
    const why = await judgeSubscription(work, destination, made);
    if (why === undefined) continue;
    const event = stored.get(made[0]?.queued.id)?.values.event as string;
    const reason = `The subscription is now disabled. ${why}`;
    observations.push({
      kind: "delivery",
      tenant,
      event,
      destination,
      attempt: 0,
      outcome: "failed",
      reason,
    });
  }
  return observations;
}
