import { evaluateCondition, type Variables } from "../../core/expression/evaluate.js";
import { renderTemplate } from "../../core/expression/template.js";
import { profilesOf } from "../../core/model/accounts.js";
import { TooCostly } from "../../core/model/errors.js";
import type { Emitter, Related } from "../../core/model/events.js";
import { roughSize, type Json } from "../../core/model/json.js";
import { merge } from "../../core/model/merge.js";
import { mustGet } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import {
  EVENT_RESOURCE,
  idOf,
  WATCHED_FIELD,
  type Resource,
  type StoredRecord,
} from "../../core/model/resource.js";
import { isTrashed } from "../../core/model/trash.js";
import { isSecret, type Field, type Id, type Value, type Values } from "../../core/model/value.js";
import { mapLeaves } from "../../core/versions/paths.js";
import { itemOf, mapValue } from "../../core/model/walk.js";
import { listMentions } from "../../core/model/mentions.js";
import { ABOUT } from "../../core/model/personal.js";
import { findEvery } from "../../store/find.js";
import { insertRecord } from "../../store/records.js";
import { authorOf } from "./call.js";
import {
  addDelivery,
  addressEvent,
  addressLetter,
  followDelivery,
  listListening,
  type Addressed,
} from "./deliver.js";
import { drawId } from "./ids.js";
import { checkOwnerRemains, copyRoles, followInvitation } from "./members.js";
import { Readings, SPARED, toUse } from "./readings.js";
import { followSubscriber } from "./recipients.js";
import { checkSubscriptionCount, followSubscription } from "./subscriptions.js";
import type { Change, Work } from "./work.js";

const listSecrets = once(({ fields }: Resource) =>
  [...fields.values()].filter(isSecret).map(({ name }) => name),
);

/** The record after the change, and the earlier values of what changed; never a secret. */
function snapshot({ resource, before, after, changed }: Change): { data: Values; previous?: Values } {
  const secrets = listSecrets(resource);
  const values = after ?? before ?? {};
  const data =
    secrets.length === 0
      ? values
      : Object.fromEntries(Object.entries(values).filter(([name]) => !secrets.includes(name)));
  if (before === undefined || after === undefined) return { data, previous: undefined };
  const previous: Record<string, Value> = {};
  for (const name of changed) if (!secrets.includes(name)) previous[name] = before[name] ?? null;
  return { data, previous };
}

/** Never a secret, at any depth. */
function listSent({ resource, operation, circumstances }: Change): Values {
  const fields = new Map([...resource.fields, ...operation.input]);
  const keeps = (field: Field | undefined): boolean => field !== undefined && !isSecret(field);
  return mapValue({ kind: "object", fields }, circumstances?.input ?? {}, [], {
    keeps,
    leaf: (_, value) => value,
  }) as Values;
}

/** What templates will read through refs, as it is now, by `RESOURCE ID`: by then it may have changed or gone. */
function captureRelated(
  work: Work,
  resource: Resource,
  values: Values,
  related: Related,
  captured: Record<string, Values> = {},
): Values {
  for (const [name, further] of related) {
    const { type } = mustGet(resource.fields, name);
    const ref = itemOf(type);
    if (ref.kind !== "ref") continue;
    const target = mustGet(work.model.resources, ref.to);
    for (const id of [values[name] ?? []].flat() as Id[]) {
      const record = work.records.find(ref.to, id);
      if (record === undefined) continue;
      const kept = [...target.fields.values()].filter((field) => !isSecret(field));
      captured[`${ref.to} ${id}`] = Object.fromEntries(
        kept.map((field) => [field.name, record[field.name] ?? null]),
      );
      captureRelated(work, target, record, further, captured);
    }
  }
  return captured;
}

interface Decision {
  readonly context?: Values;
  readonly addressed: readonly Addressed[];
}

/** Gives nothing if the type's condition is false. Run it in `resolve`. */
function decide(
  work: Work,
  change: Change,
  emitter: Emitter,
  event: Values,
  subscribers: readonly StoredRecord[],
  readings: Readings | undefined,
): Decision | undefined {
  const { records, model } = work;
  const self = change.after ?? change.before ?? {};
  const basic: Variables = merge(work.variables, {
    event,
    self,
    before: change.before ?? self,
    changed: change.changed,
    input: listSent(change),
    cause: change.circumstances?.cause?.id ?? "",
  });
  if (emitter.when !== undefined && !evaluateCondition(emitter.when, basic, records)) return undefined;
  const vars: Record<string, Json | undefined> = {};
  const writing = { time: model.endpoints.time.output, unset: "omit", exact: model.exact } as const;
  for (const [name, template] of emitter.vars) {
    const render = (): Json | undefined => renderTemplate(template, basic, records, writing);
    const value = readings ? readings.trace(toUse("var", name), render) : render();
    // Stored as any JSON is, which has no place for a bigint.
    vars[name] =
      model.exact && value
        ? mapLeaves(value, [], (leaf) => (typeof leaf === "bigint" ? String(leaf) : leaf))
        : value;
  }
  const context = {
    vars: emitter.vars.size > 0 ? vars : undefined,
    caller: emitter.shape.reads.has("caller") ? work.actor.caller : undefined,
    origin: emitter.shape.reads.has("request") ? (work.actor as { origin?: string }).origin : undefined,
    related:
      emitter.related.size > 0 ? captureRelated(work, change.resource, self, emitter.related) : undefined,
  };
  return {
    context: Object.values(context).some((part) => part !== undefined) ? context : undefined,
    addressed: addressEvent(work, emitter, subscribers, merge(basic, { vars }), readings),
  };
}

/** Whether `decide` has nothing to evaluate or keep. `bench/cpu.js` measures what skipping it is worth. */
function isPlain({ when, vars, related, targets, shape }: Emitter): boolean {
  return (
    when === undefined &&
    vars.size + related.size + targets.length === 0 &&
    !shape.reads.has("caller") &&
    !shape.reads.has("request")
  );
}

interface Due {
  readonly event: string;
  readonly type: string;
  readonly addressed: Addressed;
}

/** About what the rows of a delivery take. */
const DELIVERY_BYTES = 500;

const NOWHERE: Decision = { addressed: [] };

/** The event's context, with whom it is about. */
function addMentions(
  { model, actor }: Work,
  { resource }: Change,
  emitter: Emitter,
  data: Values,
  { context, addressed }: Decision,
  readings: Readings,
): Values | undefined {
  const mentionsWith = (more?: Values): string[] => listMentions(model.resources, resource, data, more);
  // Only variables and payloads keep anything of the records that were read.
  const keeps = context?.vars !== undefined || addressed.some(({ payload }) => payload !== undefined);
  const callers = keeps ? mentionsWith({ caller: actor.caller }) : [];
  const about = [
    ...new Set([...mentionsWith(context), ...callers, ...(keeps ? readings.listMentions() : [])]),
  ];
  if (about.length === 0) return context;
  const own = keeps ? mentionsWith() : about;
  const others = about.filter((one) => !own.includes(one));
  const spared = others.length === 0 ? undefined : readings.listSpared(model, emitter, others, callers);
  return { ...context, [ABOUT]: about, [SPARED]: spared };
}

/** Stores an event, and gives the deliveries that it needs. */
async function emit(
  work: Work,
  change: Change,
  emitter: Emitter,
  subscribers: readonly StoredRecord[],
): Promise<readonly Due[]> {
  const { model, now, actor } = work;
  const log = mustGet(model.resources, EVENT_RESOURCE);
  const id = String(await drawId(work, log));
  const { data, previous } = snapshot(change);
  const values: Record<string, Value | undefined> = {
    id,
    type: emitter.type,
    resource: change.resource.name,
    operation: change.operation.id,
    actor: authorOf(actor).id,
    request_id: actor.requestId,
    created_at: now,
    data,
    previous,
    context: undefined,
  };
  if (change.resource.operations.get("watch")?.kind === "watch")
    values[WATCHED_FIELD] = String(idOf(change.resource, data));
  const readings = log.mentions && new Readings(work.records);
  const decision =
    subscribers.length === 0 && model.code === undefined && isPlain(emitter)
      ? NOWHERE
      : await work.records.resolve(() =>
          decide(work, change, emitter, merge(values, { timestamp: now }), subscribers, readings),
        );
  if (decision === undefined) return [];
  values.context = readings ? addMentions(work, change, emitter, data, decision, readings) : decision.context;
  // Each event is a copy, so many about one large record hold far more than the write has loaded.
  if (work.changes.length > 1) work.meter.load(0, Math.min(roughSize(values), model.limits.record));
  await insertRecord(work.sql, log, work.tenant, { seq: 0, revision: 1, values });
  return decision.addressed.map((addressed) => ({ event: id, type: emitter.type, addressed }));
}

function checkDeliveries({ model, meter }: Work, more: readonly Due[]): void {
  const { deliveries } = model.limits;
  if ((meter.deliveries += more.length) > deliveries && meter.isOpen)
    throw new TooCostly(`would cause more than ${deliveries} deliveries (limits.deliveries)`);
  for (const { addressed } of more) meter.load(0, DELIVERY_BYTES + (addressed.payload?.length ?? 0));
}

function loadSubscriptions(work: Work, resource: string): Promise<StoredRecord[]> {
  const { model, meter } = work;
  const own = mustGet(model.resources, resource);
  const load = async (): Promise<StoredRecord[]> =>
    (await findEvery(work, own)).filter(({ values }) => !isTrashed(own, values));
  if (meter.hasSubscriptions) return meter.reload(load, () => 1);
  meter.hasSubscriptions = true;
  return load();
}

/** Writes the work's changes to the event log and the outbox. Gives the lanes in which there is something to deliver. */
export async function publishChanges(work: Work): Promise<string[]> {
  const { model, changes, meter } = work;
  const { subscriptions } = model.events.webhooks;
  const isNew = ({ resource, before }: Change): boolean =>
    resource.name === subscriptions?.resource && before === undefined;
  if (subscriptions !== undefined && changes.some(isNew)) await checkSubscriptionCount(work, subscriptions);
  let all: readonly StoredRecord[] | undefined;
  let listening: Map<Emitter, readonly StoredRecord[]> | undefined;
  const lanes: string[] = [];
  const due: Due[] = [];
  const profiles = profilesOf(model);
  for (const change of changes) {
    const { name, holds } = change.resource;
    if (holds === "deliveries") lanes.push(...(await followDelivery(work, change)));
    else if (holds === "members") {
      await checkOwnerRemains(work, change);
      await copyRoles(work, (change.after ?? change.before)?.id);
    } else if (holds === "invitations") await followInvitation(work, change);
    else if (name === subscriptions?.resource) {
      await followSubscription(work, subscriptions, change);
      await followSubscriber(work, subscriptions, change);
    }
    if (name === profiles?.name && change.after !== undefined)
      await copyRoles(work, idOf(profiles, change.after));
    // Its children's effects may still change it, but its deletion has been announced.
    if (
      change.after &&
      work.records.isBeingRemoved(change.resource, idOf(change.resource, change.after)) &&
      work.postponed.length === 0
    )
      continue;
    // Nor is it news that one in the trash has lost a ref.
    if (change.operation.finds === undefined && isTrashed(change.resource, change.before)) continue;
    for (const emitter of model.events.emittedBy.get(change.operation.id) ?? []) {
      all ??= subscriptions ? await loadSubscriptions(work, subscriptions.resource) : [];
      if (all.length > 0 && (listening ??= new Map()).has(emitter) === false)
        listening.set(emitter, listListening(model, emitter, all));
      const more = await emit(work, change, emitter, listening?.get(emitter) ?? all);
      checkDeliveries(work, more);
      for (const one of more) due.push(one);
    }
    if (changes.length > 1) await meter.breathe();
  }
  if (work.letters.length > 0) {
    const letters = work.letters.map((letter) => ({
      event: letter.account ?? letter.record ?? "",
      type: letter.purpose,
      addressed: addressLetter(letter),
    }));
    checkDeliveries(work, letters);
    for (const one of letters) due.push(one);
  }
  if (due.length === 0) return lanes;
  for (const { event, type, addressed } of due) lanes.push(await addDelivery(work, event, type, addressed));
  return [...new Set(lanes)];
}
