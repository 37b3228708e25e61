// Deliveries, each with the record that it is about and the receiver that it is for.
import { SpecFault } from "../../core/model/errors.js";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import type { Model } from "../../core/model/model.js";
import { allOf, type Condition } from "../../core/model/query.js";
import { EVENT_RESOURCE, idOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { notFound, readId } from "../../runtime/engine/call.js";
import { previewDelivery, previewEmail } from "../../runtime/workers/preview.js";
import { findResource, isAmong, pageOf, readOffset, readSome, type Call, type Desk } from "./call.js";
import { PAGE, type Attempt, type DeliveryDetails, type DeliveryView, type Listed } from "./types.js";
import { showTime } from "./values.js";

/** For all the events of a page together. */
const MOST_OF_EVENTS = 200;

type Stored = Readonly<Record<"id" | "event" | "type" | "kind" | "destination", string>> & {
  readonly status: DeliveryView["status"];
  readonly attempts: readonly (Omit<Attempt, "at"> & { readonly at: number })[];
  readonly payload?: string;
  readonly reason?: string;
  readonly created_at: number;
  readonly next_attempt_at?: number;
};

export function subscriptionsOf({ events, resources }: Model): Resource | undefined {
  return resources.get(events.webhooks.subscriptions?.resource ?? "");
}

/** The id of the subscription that it goes to, if it goes to one. */
export function subscriptionOf({ kind, payload, destination }: Values): string | undefined {
  return kind === "webhook" && payload === undefined ? (destination as string) : undefined;
}

/** The ids of those that are disabled: of all, or of some. */
export async function listDisabled(desk: Desk, limit: number, among?: readonly string[]): Promise<string[]> {
  const { model } = desk.engine;
  const [resource, enabled] = [subscriptionsOf(model), model.events.webhooks.subscriptions?.enabled];
  if (resource === undefined || enabled === undefined || among?.length === 0) return [];
  const where = allOf([
    { op: "eq", field: enabled.field, value: enabled.off },
    among === undefined ||
      isAmong(
        resource.id.field,
        among.flatMap((id) => readId(resource, id) ?? []),
      ),
  ]);
  const { records } = await desk.engine.execute(
    desk.actor,
    pageOf(resource, { where, limit, elastic: true }),
  );
  return records.map(({ values }) => String(idOf(resource, values)));
}

/** A subscription is shown by its label. A named webhook's address may be a setting, or hold a secret. */
function findRecipient(model: Model, stored: Stored): string {
  const { kind, destination, payload = "{}" } = stored;
  const { to, email } = JSON.parse(payload) as { to?: string[]; email?: string };
  if (to !== undefined && previewEmail(model, stored).email === undefined) return destination;
  return (kind === "email" && (to?.join(", ") ?? email)) || destination;
}

async function showDeliveries(
  desk: Desk,
  records: readonly StoredRecord[],
  events: readonly Values[],
): Promise<DeliveryView[]> {
  const receivers = records.flatMap(({ values }) => subscriptionOf(values) ?? []);
  const disabled = await listDisabled(desk, receivers.length, receivers);
  return records.map(({ values, revision }) => {
    const stored = values as Stored;
    const { id, type, kind, status, attempts, reason, next_attempt_at: next } = stored;
    const event = events.find((one) => one.id === stored.event);
    const resource = desk.engine.model.resources.get(event?.resource as string);
    const subscription = subscriptionOf(values);
    return {
      id,
      revision,
      type,
      kind,
      status,
      reason,
      event: event && stored.event,
      about: resource && { resource: resource.name, id: String(idOf(resource, event?.data as Values)) },
      to: findRecipient(desk.engine.model, stored),
      subscription,
      isDisabled: subscription !== undefined && disabled.includes(subscription),
      attempts: attempts.length,
      answer: attempts.at(-1)?.status,
      createdAt: showTime(stored.created_at),
      nextAt: next === undefined ? undefined : showTime(next),
    };
  });
}

function findEvents(desk: Desk, records: readonly StoredRecord[]): Promise<Values[]> {
  const log = desk.engine.model.resources.get(EVENT_RESOURCE);
  const ids = records.map(({ values }) => values.event as string);
  return log && ids.length > 0 ? readSome(desk, log, isAmong("id", ids), ids.length) : Promise.resolve([]);
}

export async function listDeliveriesOf(desk: Desk, events: readonly Values[]): Promise<DeliveryView[]> {
  if (events.length === 0) return [];
  const where = isAmong(
    "event",
    events.map(({ id }) => id as string),
  );
  const log = findResource(desk.engine.model, DELIVERY_RESOURCE);
  const call = pageOf(log, { where, limit: MOST_OF_EVENTS, elastic: true });
  return await showDeliveries(desk, (await desk.engine.execute(desk.actor, call)).records, events);
}

export async function listDeliveries(call: Call): Promise<Listed<DeliveryView>> {
  const { engine, actor, query } = call;
  const log = engine.model.resources.get(DELIVERY_RESOURCE);
  if (log === undefined) return { data: [], hasMore: false };
  const tests = ["status", "event", "destination"].map((field): Condition => {
    const value = query.get(field);
    return value === null || { op: "eq", field, value };
  });
  const { records, hasMore } = await engine.execute(
    actor,
    pageOf(log, { where: allOf(tests), start: { offset: readOffset(query) }, limit: PAGE }),
  );
  return { data: await showDeliveries(call, records, await findEvents(call, records)), hasMore };
}

export async function readDelivery(call: Call): Promise<DeliveryDetails> {
  const { engine, actor, query, sandbox, tenant } = call;
  const log = findResource(engine.model, DELIVERY_RESOURCE);
  const id = query.get("id") ?? "";
  const { records } = await engine.execute(actor, pageOf(log, { where: isAmong("id", [id]), limit: 1 }));
  const values = records[0]?.values;
  if (values === undefined) throw notFound(log);
  const events = await findEvents(call, records);
  const [delivery] = await showDeliveries(call, records, events);
  const caught = sandbox?.inbox
    .list(tenant)
    .filter((one) => (one.kind === "email" ? one.id : one.delivery) === id);
  return {
    ...(delivery as DeliveryView),
    log: (values as Stored).attempts.map((attempt) => ({ ...attempt, at: showTime(attempt.at) })),
    caught: caught?.slice(-PAGE) ?? [],
    preview: await previewDelivery(engine, actor, values, events[0]).catch((error: unknown) => {
      if (error instanceof SpecFault) return { withheld: `its template fails: ${error.message}` };
      throw error;
    }),
  };
}
