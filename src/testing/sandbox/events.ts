import { readId, selectAll, type Scene } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { malformed } from "../../server/http/message.js";
import type { Json, JsonObject } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { listingOf } from "../../core/model/operations.js";
import { EVENT_RESOURCE } from "../../core/model/resource.js";
import { suggest } from "../../core/model/suggest.js";
import type { Values } from "../../core/model/value.js";
import { eventVariables, renderEvent } from "../../core/render/event.js";
import { viewOf } from "../../core/render/record.js";
import { quote } from "../../core/values/text.js";

/** The same for every spec, whatever its events look like on the wire. */
export interface LoggedEvent<Data = JsonObject> {
  readonly id: string;
  readonly type: string;
  /** On the tenant's clock. */
  readonly at: string;
  readonly operation: string;
  /** The record after the change, in the current version. */
  readonly data: Data;
  /** The event as the spec renders it for a webhook. */
  readonly payload: Json;
}

export interface EventQuery {
  readonly type?: string;
  /** An event's id. */
  readonly after?: string;
  readonly origin: string;
}

const PAGE = 100;

function show(scene: Scene, stored: Values, origin: string): LoggedEvent {
  const view = viewOf(scene, scene.model.versions.current, { request: { origin } });
  const variables = eventVariables(view, stored);
  return {
    id: stored.id as string,
    type: stored.type as string,
    at: new Date(stored.created_at as number).toISOString(),
    operation: stored.operation as string,
    data: variables.record as JsonObject,
    payload: renderEvent(view, variables),
  };
}

/** A page of a tenant's events, oldest first. */
export async function listEvents(
  engine: Engine,
  tenant: string,
  { type, after, origin }: EventQuery,
): Promise<{ readonly data: LoggedEvent[]; readonly has_more: boolean }> {
  const { types } = engine.model.events;
  if (type !== undefined && !types.has(type))
    throw malformed(`The spec has no event type ${quote(type)}. ${suggest(type, types.keys()) ?? ""}`.trim());
  if (types.size === 0) return { data: [], has_more: false };
  const log = mustGet(engine.model.resources, EVENT_RESOURCE);
  const unknown = malformed(`The tenant has no event ${quote(after ?? "")}.`);
  return await engine.execute(
    engine.system(tenant),
    {
      output: "page",
      operation: listingOf(log),
      selection: selectAll(log),
      where: type === undefined || { op: "eq", field: "type", value: type },
      order: { field: log.createdField, descending: false },
      start: after === undefined ? undefined : { id: readId(log, after), backwards: false, unknown },
      limit: PAGE,
      elastic: true,
    },
    {
      render: ({ records, hasMore }, scene) => ({
        data: scene.records.each(records, ({ values }) => show(scene, values, origin)),
        has_more: hasMore,
      }),
    },
  );
}
