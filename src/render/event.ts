import type { Variables } from "../expression/evaluate.js";
import { renderTemplate } from "../expression/template.js";
import type { Json } from "../model/json.js";
import type { Values } from "../model/value.js";
import { renderRecord, type View } from "./record.js";

/** What the templates of an event see, given its row in the log. */
export function eventVariables(view: View, stored: Values): Variables {
  const { id, type, created_at: timestamp, resource: name, operation, actor, request_id, data } = stored;
  const resource = view.model.resources.get(name as string);
  return {
    event: { id, type, timestamp, resource: name, operation, actor, request_id },
    // The log outlives a resource that the spec has dropped.
    record: resource === undefined ? data : renderRecord(view, resource, data as Values),
    version: view.version.name,
  };
}

export function renderEvent(view: View, variables: Variables): Json {
  return renderTemplate(view.model.events.body, variables, view.lookup, view.writing) ?? null;
}
