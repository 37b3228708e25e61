import { getOwn, isObject, type Json } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import type { Sql } from "../../store/database.js";
import { readRow, readRows } from "../../store/records.js";
import { isUnstorable } from "../../core/values/text.js";
import { hasTimers } from "./overdue.js";

/** What is known of a write before its transaction. None of it has been checked. */
export interface Intent {
  readonly operation: Operation;
  /** The id of its record. */
  readonly id: Json | undefined;
  readonly body: Json;
}

function isId(value: Json | undefined, kind: string): value is Id {
  return kind === "integer" ? Number.isSafeInteger(value) : typeof value === "string" && !isUnstorable(value);
}

/** Starts reading what a write will probably need: its record, those that its body points to, and the subscribers. */
export function foreseeWrite(
  sql: Sql,
  { resources, events }: Model,
  tenant: string,
  { operation, id, body }: Intent,
): Promise<unknown>[] {
  const reads: Promise<unknown>[] = [];
  const read = (name: string, value: Json | undefined): void => {
    const resource = mustGet(resources, name);
    if (isId(value, mustGet(resource.fields, resource.id.field).type.kind))
      reads.push(readRow(sql, resource, tenant, value, hasTimers(resource)));
  };
  read(operation.resource, id);
  for (const fields of [mustGet(resources, operation.resource).fields, operation.input])
    for (const { name, type } of fields.values())
      if (type.kind === "ref" && isObject(body)) read(type.to, getOwn(body, name));
  const { subscriptions } = events.webhooks;
  if (subscriptions !== undefined && events.emittedBy.has(operation.id))
    reads.push(readRows(sql, mustGet(resources, subscriptions.resource), tenant, true));
  return reads;
}
