// The event log, and a record's past.
import { Refusal } from "../../core/model/errors.js";
import { CHANGES_FIELD, SUBJECT_FIELD, TIME_FIELD } from "../../core/model/history.js";
import { writeExact } from "../../core/model/exact-json.js";
import { getOwn, type Json } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { allOf } from "../../core/model/query.js";
import { EVENT_RESOURCE, idOf, type Resource } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { eventVariables, renderEvent } from "../../core/render/event.js";
import { viewOf } from "../../core/render/record.js";
import { notFound, readId } from "../../runtime/engine/call.js";
import { findResource, isAmong, pageOf, readOffset, type Call, type Desk } from "./call.js";
import { listDeliveriesOf } from "./deliveries.js";
import { unlessFaulty } from "./records.js";
import { findEventsOf } from "./trail.js";
import { PAGE, type EventDetails, type EventView, type HistoryEntry, type Listed } from "./types.js";
import { showField, showTime } from "./values.js";

function toEntry(
  resource: Resource | undefined,
  entry: Values,
  sidesOf: (name: string) => Values | undefined,
): HistoryEntry {
  const changes = [...(resource?.fields.values() ?? [])].flatMap((field) => {
    const sides = field.role === "data" || field.role === "state" ? sidesOf(field.name) : undefined;
    return sides
      ? [{ field: field.name, from: showField(field, sides.from), to: showField(field, sides.to) }]
      : [];
  });
  const { id, operation, actor, request_id } = entry as Record<
    "id" | "operation" | "actor" | "request_id",
    string
  >;
  return { id, operation, actor, request: request_id, at: showTime(entry[TIME_FIELD] as number), changes };
}

async function showEvents(desk: Desk, events: readonly Values[]): Promise<EventView[]> {
  const deliveries = await listDeliveriesOf(desk, events);
  return events.map((event) => {
    const resource = desk.engine.model.resources.get(event.resource as string);
    return {
      ...toEntry(resource, event, (name) => {
        const from = getOwn((event.previous ?? {}) as Values, name);
        return from === undefined ? undefined : { from, to: getOwn(event.data as Values, name) };
      }),
      type: event.type as string,
      resource: event.resource as string,
      record: resource && String(idOf(resource, event.data as Values)),
      deliveries: deliveries.filter((delivery) => delivery.event === event.id),
    };
  });
}

function readSubject(model: Model, query: URLSearchParams): [Resource, Id] {
  const resource = findResource(model, query.get("resource"));
  const id = readId(resource, query.get("id") ?? "");
  if (id === undefined) throw notFound(resource);
  return [resource, id];
}

/** Newest first: of the tenant, or with `resource` and `id` of one record. */
export async function listEvents(call: Call): Promise<Listed<EventView>> {
  const { engine, actor, query } = call;
  const log = engine.model.resources.get(EVENT_RESOURCE);
  if (log === undefined) return { data: [], hasMore: false };
  const type = query.get("type");
  const subject = query.has("resource") ? readSubject(engine.model, query) : undefined;
  const where = allOf([
    type === null || { op: "eq", field: "type", value: type },
    subject === undefined || isAmong("id", await findEventsOf(call, log, ...subject)),
  ]);
  const { records, hasMore } = await engine.execute(
    actor,
    pageOf(log, { where, start: { offset: readOffset(query) }, limit: PAGE }),
  );
  // A member of another record may look like this one's id.
  const events = records
    .map(({ values }) => values)
    .filter(({ data }) => subject === undefined || idOf(subject[0], data as Values) === subject[1]);
  return { data: await showEvents(call, events), hasMore };
}

export async function readEvent(call: Call): Promise<EventDetails> {
  const { engine, actor, query, request } = call;
  const log = engine.model.resources.get(EVENT_RESOURCE);
  const where = { op: "eq", field: "id", value: query.get("id") ?? "" } as const;
  const found =
    log &&
    (await engine.execute(actor, pageOf(log, { where, limit: 1 }), {
      render({ records: [record] }, scene) {
        const view = viewOf(scene, engine.model.versions.current, { request: { origin: request.origin } });
        const render = (values: Values): Json => renderEvent(view, eventVariables(view, values));
        return record && { values: record.values, body: unlessFaulty(() => render(record.values)) };
      },
    }));
  if (found === undefined)
    throw new Refusal("not_found", "There is no such event. It may have left the log.");
  const [event] = await showEvents(call, [found.values]);
  return { ...(event as EventView), body: writeExact(found.body ?? null, 2) };
}

/** Newest first. Nothing, for a resource that keeps none. */
export async function readHistory({ engine, actor, query }: Call): Promise<Listed<HistoryEntry>> {
  const [resource, id] = readSubject(engine.model, query);
  if (resource.history === undefined) return { data: [], hasMore: false };
  const { records, hasMore } = await engine.execute(
    actor,
    pageOf(mustGet(engine.model.resources, resource.history), {
      where: { op: "eq", field: SUBJECT_FIELD, value: id },
      start: { offset: readOffset(query) },
      limit: PAGE,
    }),
  );
  const data = records.map(({ values }) =>
    toEntry(resource, values, (name) => getOwn(values[CHANGES_FIELD] as Record<string, Values>, name)),
  );
  return { data, hasMore };
}
