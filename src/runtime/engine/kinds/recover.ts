// Enables a subscription, and queues again what it has missed.
import { Refusal } from "../../../core/model/errors.js";
import { DELIVERY_RESOURCE, missedBy, type Subscriptions } from "../../../core/model/events.js";
import { mustGet } from "../../../core/model/model.js";
import { standardOperation } from "../../../core/model/operations.js";
import { idOf, type Resource, type State, type StoredRecord } from "../../../core/model/resource.js";
import type { Field, Value } from "../../../core/model/value.js";
import { countMatches } from "../../../store/pages.js";
import { clearFailing } from "../../../store/receivers.js";
import { applyStep } from "../apply.js";
import type { Echo, RecordCall, RecordResult } from "../call.js";
import { toStep } from "../nested.js";
import type { Step } from "../step.js";
import { isEnabled } from "../subscriptions.js";
import type { Work } from "../work.js";
import { changeRecord } from "./change.js";

const MOST_AT_ONCE = 1000;

/** Its default, or else the first value that is not the one for disabled. */
function findEnabling({ type, default: usual }: Field, off: Value): Value | undefined {
  const others = type.kind === "boolean" ? [true, false] : (type.kind === "string" && type.enum) || [];
  return [...(usual?.kind === "literal" ? [usual.value] : []), ...others].find((value) => value !== off);
}

/** The resource's own update, or the transition that best undoes its disabling, under the rules of that. */
function toEnabling(
  resource: Resource,
  { field, off, reason }: NonNullable<Subscriptions["enabled"]>,
  target: StoredRecord,
): Step {
  const fields = reason === undefined ? {} : { [reason]: undefined };
  const machine = resource.states.find((one) => one.field === field);
  if (machine === undefined) {
    const on = findEnabling(mustGet(resource.fields, field), off);
    return {
      ...toStep(standardOperation(resource, "update"), target, resource.operations.has("update") ? 0 : 1),
      fields: { ...fields, [field]: on },
    };
  }
  const ways = machine.transitions.filter(({ from, to }) => from.includes(off as State) && to !== off);
  const way = ways.find(({ to }) => to === machine.initial) ?? (ways.length === 1 ? ways[0] : undefined);
  if (way === undefined)
    throw new Refusal("invalid_state", `No one transition enables this ${resource.name}. Enable it first.`, {
      resource: resource.name,
    });
  return { ...toStep(mustGet(resource.operations, way.name), target, 0), fields };
}

export async function recoverSubscription(work: Work, call: RecordCall, echo?: Echo): Promise<RecordResult> {
  const { model, records, sql, tenant, now } = work;
  const { resource } = call.selection;
  const subscriptions = model.events.webhooks.subscriptions as Subscriptions;
  const result = await changeRecord(work, call, echo);
  const id = String(idOf(resource, result.record.values));
  const off = isEnabled(subscriptions, result.record.values) ? undefined : subscriptions.enabled;
  const { record } = off ? await applyStep(work, toEnabling(resource, off, result.record)) : result;
  // Or its next failure would count from before it was mended.
  await clearFailing(sql, tenant, id);
  const log = mustGet(model.resources, DELIVERY_RESOURCE);
  const total = await countMatches(sql, log, tenant, missedBy(id, now));
  const room = Math.min(MOST_AT_ONCE, model.limits.deliveries, Math.ceil(model.limits.records / 4));
  const missed = await records.where(log, missedBy(id, now), room);
  for (const delivery of missed) {
    await applyStep(work, toStep(mustGet(log.operations, "replay"), delivery, 1));
    await work.meter.breathe();
  }
  const deliveries = missed.map(({ values }) => values.id as string);
  const value = { was_disabled: off !== undefined, deliveries, remaining: total - missed.length };
  return { ...result, record, value };
}
