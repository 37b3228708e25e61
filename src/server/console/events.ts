// The event log, and a record's past.
import { readPage } from "../../runtime/engine/read.js";
import type { Work } from "../../runtime/engine/work.js";
import { CHANGES_FIELD, SUBJECT_FIELD, TIME_FIELD } from "../../core/model/history.js";
import { getOwn } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { allOf } from "../../core/model/query.js";
import { EVENT_RESOURCE, idOf, type Resource } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { eventVariables, renderEvent } from "../../core/render/event.js";
import { viewOf } from "../../core/render/record.js";
import { PAGE, readKey, unlessFaulty } from "./records.js";
import type { EventView, History, HistoryEntry, Listed } from "./types.js";
import { showField, showTime } from "./values.js";

const NEWEST_FIRST = { field: TIME_FIELD, descending: true };
const MOST_ENTRIES = 100;
/** No index leads from a record to its events, so the search for them is bounded. */
const EVENTS_SEARCHED = 10_000;

export async function listEvents(
  work: Work,
  { type, page, origin }: { readonly type?: string; readonly page: number; readonly origin: string },
): Promise<Listed<EventView>> {
  const { model } = work;
  const log = model.resources.get(EVENT_RESOURCE);
  if (log === undefined) return { data: [], hasMore: false };
  const { records, hasMore } = await readPage(work, log, {
    where: type === undefined || { op: "eq", field: "type", value: type },
    order: NEWEST_FIRST,
    offset: (page - 1) * PAGE,
    limit: PAGE,
  });
  const view = viewOf(work, model.versions.current, { request: { origin } });
  const data: EventView[] = [];
  for (const { values } of records) {
    const resource = model.resources.get(values.resource as string);
    data.push({
      id: values.id as string,
      type: values.type as string,
      at: showTime(values[TIME_FIELD] as number),
      actor: values.actor as string,
      resource: values.resource as string,
      record: resource && String(idOf(resource, values.data as Values)),
      payload: (await unlessFaulty(work, () => renderEvent(view, eventVariables(view, values)))) ?? null,
    });
  }
  return { data, hasMore };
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

async function findEventsOf(work: Work, resource: Resource, id: Id): Promise<Values[]> {
  const log = work.model.resources.get(EVENT_RESOURCE);
  if (log === undefined) return [];
  const edge = await readPage(work, log, {
    where: true,
    order: NEWEST_FIRST,
    offset: EVENTS_SEARCHED,
    limit: 1,
  });
  const { records } = await readPage(work, log, {
    where: allOf([
      { op: "eq", field: "resource", value: resource.name },
      { op: "contains", field: "data", text: `${JSON.stringify(resource.id.field)}:${JSON.stringify(id)}` },
    ]),
    order: { field: TIME_FIELD, descending: false },
    after: edge.records[0] && { value: edge.records[0].values[TIME_FIELD], seq: edge.records[0].seq },
    limit: EVENTS_SEARCHED,
  });
  const own = records.map(({ values }) => values).filter(({ data }) => idOf(resource, data as Values) === id);
  return own.slice(-MOST_ENTRIES).toReversed();
}

/** Newest first. A resource that keeps no history still has its events. */
export async function readHistory(work: Work, resource: Resource, text: string): Promise<History> {
  const id = idOf(resource, readKey(resource, text));
  if (resource.history !== undefined) {
    const { records } = await readPage(work, mustGet(work.model.resources, resource.history), {
      where: { op: "eq", field: SUBJECT_FIELD, value: id },
      order: NEWEST_FIRST,
      limit: MOST_ENTRIES,
    });
    const data = records.map(({ values }) =>
      toEntry(resource, values, (name) => getOwn(values[CHANGES_FIELD] as Record<string, Values>, name)),
    );
    return { source: "history", data };
  }
  const data = (await findEventsOf(work, resource, id)).map((event) =>
    toEntry(resource, event, (name) => {
      const from = getOwn((event.previous ?? {}) as Values, name);
      return from === undefined ? undefined : { from, to: getOwn(event.data as Values, name) };
    }),
  );
  return { source: "events", data };
}
