// The event log, and a record's past.
import { notFound, readId, type PageCall, type PageResult, type Scene } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { CHANGES_FIELD, SUBJECT_FIELD, TIME_FIELD } from "../../core/model/history.js";
import { getOwn } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { allOf } from "../../core/model/query.js";
import { EVENT_RESOURCE, idOf, type Resource } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { eventVariables, renderEvent } from "../../core/render/event.js";
import { viewOf } from "../../core/render/record.js";
import { PAGE, pageOf, unlessFaulty } from "./records.js";
import type { EventView, History, HistoryEntry, Listed } from "./types.js";
import { showField, showTime } from "./values.js";

const MOST_ENTRIES = 100;
/** No index leads from a record to its events, so the search for them is bounded. */
const EVENTS_SEARCHED = 10_000;

function showEvent(scene: Scene, values: Values, origin: string): EventView {
  const { model } = scene;
  const view = viewOf(scene, model.versions.current, { request: { origin } });
  const resource = model.resources.get(values.resource as string);
  return {
    id: values.id as string,
    type: values.type as string,
    at: showTime(values[TIME_FIELD] as number),
    actor: values.actor as string,
    resource: values.resource as string,
    record: resource && String(idOf(resource, values.data as Values)),
    payload: unlessFaulty(() => renderEvent(view, eventVariables(view, values))) ?? null,
  };
}

export async function listEvents(
  engine: Engine,
  tenant: string,
  { type, page, origin }: { readonly type?: string; readonly page: number; readonly origin: string },
): Promise<Listed<EventView>> {
  const log = engine.model.resources.get(EVENT_RESOURCE);
  if (log === undefined) return { data: [], hasMore: false };
  const call = pageOf(log, {
    where: type === undefined || { op: "eq", field: "type", value: type },
    start: { offset: (page - 1) * PAGE },
    limit: PAGE,
  });
  return await engine.execute(engine.system(tenant), call, {
    render: ({ records, hasMore }, scene) => ({
      data: scene.records.each(records, ({ values }) => showEvent(scene, values, origin)),
      hasMore,
    }),
  });
}

function toEntry(
  resource: Resource,
  entry: Values,
  sidesOf: (name: string) => Values | undefined,
): HistoryEntry {
  const changes = [...resource.fields.values()].flatMap((field) => {
    const sides = field.role === "data" || field.role === "state" ? sidesOf(field.name) : undefined;
    return sides
      ? [{ field: field.name, from: showField(field, sides.from), to: showField(field, sides.to) }]
      : [];
  });
  const { id, operation, actor } = entry as Readonly<Record<"id" | "operation" | "actor", string>>;
  return { id, operation, actor, at: showTime(entry[TIME_FIELD] as number), changes };
}

type Read = (call: PageCall) => Promise<PageResult>;

async function findEventsOf(read: Read, log: Resource, resource: Resource, id: Id): Promise<Values[]> {
  const [edge] = (await read(pageOf(log, { where: true, start: { offset: EVENTS_SEARCHED }, limit: 1 })))
    .records;
  const { records } = await read(
    pageOf(log, {
      where: allOf([
        { op: "eq", field: "resource", value: resource.name },
        { op: "contains", field: "data", text: `${JSON.stringify(resource.id.field)}:${JSON.stringify(id)}` },
      ]),
      order: { field: TIME_FIELD, descending: false },
      start: edge && { after: { value: edge.values[TIME_FIELD], seq: edge.seq } },
      limit: EVENTS_SEARCHED,
    }),
  );
  const own = records.map(({ values }) => values).filter(({ data }) => idOf(resource, data as Values) === id);
  return own.slice(-MOST_ENTRIES).toReversed();
}

/** Newest first. A resource that keeps no history still has its events. */
export async function readHistory(
  engine: Engine,
  tenant: string,
  resource: Resource,
  text: string,
): Promise<History> {
  const { resources } = engine.model;
  const read: Read = (call) => engine.execute(engine.system(tenant), call);
  const id = readId(resource, text);
  if (id === undefined) throw notFound(resource);
  if (resource.history !== undefined) {
    const where = { op: "eq", field: SUBJECT_FIELD, value: id } as const;
    const { records } = await read(
      pageOf(mustGet(resources, resource.history), { where, limit: MOST_ENTRIES }),
    );
    const data = records.map(({ values }) =>
      toEntry(resource, values, (name) => getOwn(values[CHANGES_FIELD] as Record<string, Values>, name)),
    );
    return { source: "history", data };
  }
  const log = resources.get(EVENT_RESOURCE);
  const data = (log === undefined ? [] : await findEventsOf(read, log, resource, id)).map((event) =>
    toEntry(resource, event, (name) => {
      const from = getOwn((event.previous ?? {}) as Values, name);
      return from === undefined ? undefined : { from, to: getOwn(event.data as Values, name) };
    }),
  );
  return { source: "events", data };
}
