import type { Variables } from "../expression/evaluate.js";
import { renderTemplate } from "../expression/template.js";
import { shapeOf, type EventShape } from "../model/events.js";
import { isObject, isSame, type Json, type JsonObject } from "../model/json.js";
import type { Resource } from "../model/resource.js";
import type { Values } from "../model/value.js";
import { eventTypeIn } from "../model/versions.js";
import { renderRecord, type View } from "./record.js";

/** The earlier values of what differs on the wire, where a field may have another name or shape. */
function renderPrevious(view: View, resource: Resource, stored: Values, record: JsonObject): JsonObject {
  if (!isObject(stored.previous)) return {};
  const restored = Object.entries(stored.previous).map(
    ([name, value]) => [name, value ?? undefined] as const,
  );
  const before = renderRecord(view, resource, {
    ...(stored.data as Values),
    ...Object.fromEntries(restored),
  });
  const differing = Object.keys({ ...before, ...record }).filter((key) => !isSame(before[key], record[key]));
  return Object.fromEntries(differing.map((key) => [key, before[key] ?? null]));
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
export function eventVariables(view: View, stored: Values): Variables {
  const type = eventTypeIn(view.model.versions, view.version, stored.type as string);
  const { id, created_at: timestamp, resource: name, operation, actor, request_id } = stored;
  const { reads } = findShape(view, stored);
  const data = stored.data as Values;
  const { vars = {}, caller, related } = (stored.context ?? {}) as Values;
  // The log outlives a resource that the spec has dropped.
  const resource = view.model.resources.get(name as string);
  const record = resource === undefined ? data : renderRecord(view, resource, data);
  return {
    event: { id, type, timestamp, resource: name, operation, actor, request_id },
    record,
    previous: resource && reads.has("previous") ? renderPrevious(view, resource, stored, record) : {},
    self: isObject(related) ? { ...data, ...related } : data,
    // An event may be older than the template that first read its caller.
    caller: caller ?? { id: actor, tenant: "", roles: [], claims: {} },
    vars,
    version: view.version.name,
    stored,
  };
}

/** Run it in `resolve`, with what `eventVariables` gave. */
export function renderEvent(view: View, variables: Variables): Json {
  const { body } = findShape(view, variables.stored as Values);
  return renderTemplate(body, variables, view.lookup, view.writing) ?? null;
}
