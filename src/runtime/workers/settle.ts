// Stores what came of attempts.
import { ERASED_PAYLOAD } from "../engine/deliver.js";
import { findRetryTime } from "../engine/retry.js";
import type { Work } from "../engine/work.js";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import { merge } from "../../core/model/merge.js";
import { mustGet } from "../../core/model/model.js";
import type { Observation } from "../../core/model/observation.js";
import type { Values } from "../../core/model/value.js";
import { changeLeases, dropDelivery, failDelivery, listUnchanged, usesLeases } from "../../store/outbox.js";
import { findRecords } from "../../store/find.js";
import { updateRecord } from "../../store/records.js";
import { channelFor } from "./channels/index.js";
import type { Attempt } from "./courier.js";

/** Replays add attempts without end, so the log keeps the latest. */
const MOST_ATTEMPTS_KEPT = 200;
const LONGEST_ERROR = 500;

function toPlainText(text: string | undefined): string | undefined {
  return text?.slice(0, LONGEST_ERROR).replaceAll("\0", "").toWellFormed();
}

/** The fields of a $delivery once its place in the outbox is decided. */
async function requeue(work: Work, delivery: Values, attempt: Attempt): Promise<Values> {
  const { sql, tenant, now, model } = work;
  const { outcome, queued, retryAfter } = attempt;
  const reason = outcome === "delivered" ? undefined : toPlainText(attempt.error);
  if (outcome === "delivered" || outcome === "canceled") {
    await dropDelivery(sql, tenant, queued.id);
    return { status: outcome, next_attempt_at: undefined, reason };
  }
  const gaps =
    channelFor(delivery).retries?.(model, delivery.destination as string, delivery.type as string) ??
    model.events.webhooks.retries;
  // Counted from the failure, so that a clock that jumped meanwhile does not stretch the gap.
  const failedAt = Math.min(now, attempt.at + attempt.milliseconds);
  const retryAt =
    outcome === "retry" ? findRetryTime(gaps, queued.failures, failedAt, retryAfter) : undefined;
  await failDelivery(sql, tenant, queued.id, retryAt);
  return { status: retryAt === undefined ? "failed" : "pending", next_attempt_at: retryAt, reason };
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
  const found = await findRecords(work, log, { op: "in", field: "id", values: ids });
  const stored = new Map(found.map((record) => [record.values.id, record]));
  const observations: Observation[] = [];
  const toReview = new Map<string, Attempt[]>();
  for (const attempt of attempts) {
    const { queued, at, milliseconds, status, skipped = false } = attempt;
    const record = stored.get(queued.id);
    // It was on its way when it was erased, and must bring nothing back.
    const { error, payload } =
      record?.values.payload === ERASED_PAYLOAD
        ? { error: attempt.error && "erased", payload: undefined }
        : attempt;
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
    if (skipped || channelFor(values).review === undefined) continue;
    if (!toReview.has(destination)) toReview.set(destination, []);
    toReview.get(destination)?.push(attempt);
  }
  const overtaken = ids.filter((id) => !unchanged.has(id));
  if (overtaken.length > 0 && usesLeases(sql)) await changeLeases(sql, tenant, overtaken, node, "release");
  for (const [destination, made] of toReview) {
    const first = stored.get(made[0]?.queued.id)?.values ?? {};
    const reason = await channelFor(first).review?.(work, destination, made);
    if (reason === undefined) continue;
    const event = first.event as string;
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
