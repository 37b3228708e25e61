import { mustGet } from "../model/model.js";
import { EVENT_RESOURCE, idOf } from "../model/resource.js";
import { isSecret, type Value, type Values } from "../model/value.js";
import { enqueueDelivery } from "../store/outbox.js";
import { findRecords, insertRecord } from "../store/records.js";
import { createId } from "../values/random.js";
import type { Change, Work } from "./work.js";

/** The record after the change, and the earlier values of what changed; never a secret. */
function snapshot({ resource, before, after, changed }: Change): { data: Values; previous?: Values } {
  const values = after ?? before ?? {};
  const data: Record<string, Value | undefined> = {};
  const previous: Record<string, Value> = {};
  for (const field of resource.fields.values()) {
    if (isSecret(field)) continue;
    data[field.name] = values[field.name];
    if (before !== undefined && changed.includes(field.name))
      previous[field.name] = before[field.name] ?? null;
  }
  return before === undefined || after === undefined ? { data } : { data, previous };
}

/** Writes the work's changes to the event log and the outbox. Tells whether there is anything to deliver. */
export async function publishChanges(work: Work): Promise<boolean> {
  const { model, sql, tenant, now } = work;
  const emitting = work.changes.filter(({ operation }) => model.events.emittedBy.has(operation.id));
  if (emitting.length === 0) return false;
  const log = mustGet(model.resources, EVENT_RESOURCE);
  const { subscriptions } = model.events.webhooks;
  const subscribers = mustGet(model.resources, subscriptions.resource);
  const destinations = await findRecords(sql, subscribers, tenant, true);
  let enqueued = false;
  for (const change of emitting) {
    for (const type of mustGet(model.events.emittedBy, change.operation.id)) {
      const id = createId(log.id.prefix);
      const values = {
        id,
        type,
        resource: change.resource.name,
        operation: change.operation.id,
        actor: work.actor.caller.id,
        request_id: work.actor.requestId,
        created_at: now,
        ...snapshot(change),
      };
      await insertRecord(sql, log, tenant, { seq: 0, revision: 1, values });
      for (const destination of destinations) {
        const wanted = (destination.values[subscriptions.types] ?? []) as string[];
        if (!wanted.includes(type) && !wanted.includes("*")) continue;
        await enqueueDelivery(sql, tenant, id, String(idOf(subscribers, destination.values)), now);
        enqueued = true;
      }
    }
  }
  return enqueued;
}
