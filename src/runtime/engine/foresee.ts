import { getOwn, isObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Id, Value } from "../../core/model/value.js";
import type { Sql } from "../../store/database.js";
import { foreseeEvery, foreseeRecord } from "../../store/find.js";
import { listTalliedRefs } from "../../store/tallies.js";
import { listRemovals, listTimersOf } from "../../store/timers.js";
import { isUnstorable } from "../../core/values/text.js";
import { parseId, type Actor, type Calls, type Output, type RecordCall, type TimerCall } from "./call.js";
import { mayLinger } from "./family.js";
import { hasTimers } from "./overdue.js";
import { findNotes } from "./receipts.js";
import { foreseeReplay } from "./replay.js";

function isId(value: Value | undefined, kind: string): value is Id {
  return kind === "integer" ? Number.isSafeInteger(value) : typeof value === "string" && !isUnstorable(value);
}

/**
 * Starts reading what a write will probably need: its record, those that its body points to, and a kept reply.
 * None of the call has been checked yet.
 */
function foreseeWrite(
  sql: Sql,
  model: Model,
  actor: Actor,
  { operation, selection, body, repeatable, receipt }: RecordCall,
): Promise<unknown>[] {
  const { resources } = model;
  const { tenant } = actor.caller;
  const reads: Promise<unknown>[] = [];
  const read = (name: string, value: Value | undefined): void => {
    const resource = mustGet(resources, name);
    if (isId(value, mustGet(resource.fields, resource.id.field).type.kind))
      reads.push(foreseeRecord(sql, resource, tenant, value, hasTimers(resource)));
  };
  for (const match of selection.matches)
    if (match.field === selection.resource.id.field && match.parent === undefined)
      read(operation.resource, match.value);
  for (const fields of [selection.resource.fields, operation.input])
    for (const { name, type } of fields.values())
      if (type.kind === "ref" && isObject(body)) read(type.to, getOwn(body, name));
  if (repeatable !== undefined) reads.push(foreseeReplay(sql, model, actor, repeatable));
  if (receipt !== undefined) reads.push(findNotes(sql, tenant, receipt));
  return reads;
}

function foreseeFiring(sql: Sql, model: Model, { timer }: TimerCall): Promise<unknown>[] {
  const { tenant, record } = timer;
  const resource = model.resources.get(timer.resource);
  if (resource === undefined) return [];
  return [
    listTimersOf(sql, tenant, resource.name, record),
    foreseeRecord(sql, resource, tenant, parseId(resource, record), true),
  ];
}

export function foreseeCall(sql: Sql, model: Model, actor: Actor, call: Calls[Output]): Promise<unknown>[] {
  const { resources, events } = model;
  const { subscriptions } = events.webhooks;
  const reads =
    call.output === "record"
      ? foreseeWrite(sql, model, actor, call)
      : call.output === "firing"
        ? foreseeFiring(sql, model, call)
        : [];
  const resource = resources.get(call.operation.resource);
  if (resource !== undefined && !resource.builtIn)
    reads.push(listTalliedRefs(sql, actor.caller.tenant, resource));
  if (resource !== undefined && mayLinger(resources, resource))
    reads.push(listRemovals(sql, actor.caller.tenant));
  if (subscriptions !== undefined && events.emittedBy.has(call.operation.id))
    reads.push(foreseeEvery(sql, mustGet(resources, subscriptions.resource), actor.caller.tenant));
  return reads;
}
