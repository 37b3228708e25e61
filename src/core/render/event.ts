import { evaluateValue, type Variables } from "../expression/evaluate.js";
import { renderTemplate } from "../expression/template.js";
import { shapeOf, type EventShape } from "../model/events.js";
import { isObject, isSame, type Json, type JsonObject } from "../model/json.js";
import { mustGet } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import type { Id, Values } from "../model/value.js";
import { eventTypeIn } from "../model/versions.js";
import { expandValue, NO_EXPANSION, renderRecord, type View } from "./record.js";

/** Stored JSON has null for what was unset. */
function withoutNulls(values: Values): Values {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value ?? undefined]));
}

/** The earlier values of what differs on the wire, where a field may have another name or shape. */
function renderPrevious(view: View, resource: Resource, stored: Values, record: JsonObject): JsonObject {
  if (!isObject(stored.previous)) return {};
  const data = stored.data as Values;
  const earlier = { ...data, ...withoutNulls(stored.previous) };
  const { guard } = view.lookup;
  // The change that opens a record to its reader does not open what it held before.
  if (guard?.sees(resource, earlier) === false && guard.sees(resource, data)) return {};
  const before = renderRecord(view, resource, earlier);
  const differing = Object.keys({ ...before, ...record }).filter((key) => !isSame(before[key], record[key]));
  return Object.fromEntries(differing.map((key) => [key, before[key] ?? null]));
}

function renderRecords(view: View, { records }: EventShape, self: Values): JsonObject {
  const shown = [...(records ?? [])].map(([name, expression]): [string, Json] => {
    const ids = evaluateValue(expression, expression.type, { self }, view.lookup);
    return [name, ids === undefined ? null : expandValue(view, expression.type, ids, NO_EXPANSION)];
  });
  return Object.fromEntries(shown);
}

/** The same view, with the records that the event refers to as they were in its commit. */
export function viewAtEvent(view: View, stored: Values): View {
  const related = (stored.context as Values | undefined)?.related as Record<string, Values> | undefined;
  if (related === undefined) return view;
  const { resources, derive, variables, guard } = view.lookup;
  const find = (name: string, id: Id): Values | undefined => {
    const current = view.lookup.find(name, id);
    const captured = related[`${name} ${id}`];
    if (captured === undefined) return current;
    // What the reader may no longer see, they may not see as it was either.
    if (current !== undefined && guard?.sees(mustGet(resources, name), current) === false) return current;
    // The current values stand in for fields that the spec has added or renamed since.
    return { ...current, ...withoutNulls(captured) };
  };
  return { ...view, lookup: { resources, derive, variables, guard, find }, expanded: undefined };
}

export function findShape(view: View, stored: Values): EventShape {
  const { events, versions } = view.model;
  return shapeOf(
    events,
    eventTypeIn(versions, versions.current, stored.type as string),
    stored.resource as string,
  );
}

/** What the templates of an event see, given its row in the log. */
export function eventVariables(reader: View, stored: Values): Variables {
  // An event is passed on, and a link in it would be its reader's credential.
  const view = viewAtEvent(reader.watch ? { ...reader, watch: undefined } : reader, stored);
  const type = eventTypeIn(view.model.versions, view.version, stored.type as string);
  const { id, created_at: timestamp, resource: name, operation, actor, request_id } = stored;
  const shape = findShape(view, stored);
  const data = stored.data as Values;
  const { vars = {}, caller } = (stored.context ?? {}) as Values;
  // The log outlives a resource that the spec has dropped.
  const resource = view.model.resources.get(name as string);
  const record = resource === undefined ? data : renderRecord(view, resource, data);
  return {
    event: { id, type, timestamp, resource: name, operation, actor, request_id },
    record,
    previous: resource && shape.reads.has("previous") ? renderPrevious(view, resource, stored, record) : {},
    records: renderRecords(view, shape, data),
    self: data,
    // An event may be older than the template that first read its caller.
    caller: caller ?? { id: actor, tenant: "", roles: [], claims: {} },
    vars,
    version: view.version.name,
    stored,
  };
}

/** Run it in `resolve`, with what `eventVariables` gave. */
export function renderEvent(view: View, variables: Variables): Json {
  const stored = variables.stored as Values;
  return (
    renderTemplate(findShape(view, stored).body, variables, viewAtEvent(view, stored).lookup, view.writing) ??
    null
  );
}
