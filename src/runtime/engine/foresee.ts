import { getOwn, isObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Id, Value } from "../../core/model/value.js";
import type { Sql } from "../../store/database.js";
import { readRow, readRows } from "../../store/records.js";
import { isUnstorable } from "../../core/values/text.js";
import type { Actor, RecordCall } from "./call.js";
import { hasTimers } from "./overdue.js";
import { foreseeReplay } from "./replay.js";

function isId(value: Value | undefined, kind: string): value is Id {
  return kind === "integer" ? Number.isSafeInteger(value) : typeof value === "string" && !isUnstorable(value);
}

/**
 * Starts reading what a write will probably need: its record, those that its body points to, the subscribers, and a
 * kept reply. None of the call has been checked yet.
 */
export function foreseeWrite(
  sql: Sql,
  model: Model,
  actor: Actor,
  { operation, selection, body, repeatable }: RecordCall,
): Promise<unknown>[] {
  const { resources, events } = model;
  const { tenant } = actor.caller;
  const reads: Promise<unknown>[] = [];
  const read = (name: string, value: Value | undefined): void => {
    const resource = mustGet(resources, name);
    if (isId(value, mustGet(resource.fields, resource.id.field).type.kind))
      reads.push(readRow(sql, resource, tenant, value, hasTimers(resource)));
  };
  for (const match of selection.matches)
    if (match.field === selection.resource.id.field && match.parent === undefined)
      read(operation.resource, match.value);
  for (const fields of [selection.resource.fields, operation.input])
    for (const { name, type } of fields.values())
      if (type.kind === "ref" && isObject(body)) read(type.to, getOwn(body, name));
  const { subscriptions } = events.webhooks;
  if (subscriptions !== undefined && events.emittedBy.has(operation.id))
    reads.push(readRows(sql, mustGet(resources, subscriptions.resource), tenant, true));
  if (repeatable !== undefined) reads.push(foreseeReplay(sql, model, actor, repeatable));
  return reads;
}
