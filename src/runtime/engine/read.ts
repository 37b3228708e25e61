import { mustGet } from "../../core/model/model.js";
import { allOf, type Condition, type Query } from "../../core/model/query.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { toCompared } from "../../core/values/words.js";
import { findPage, type Page } from "../../store/find.js";
import { countMatches } from "../../store/pages.js";
import { isReadable, isVisible, visibleRecords } from "./access.js";
import { notFound } from "./call.js";
import { asWritten, restrict, restrictOrder } from "./restrict.js";
import type { Work } from "./work.js";

function isMatch(work: Work, resource: Resource, key: Values, values: Values): boolean {
  for (const name in key) {
    const field = mustGet(resource.fields, name);
    if (toCompared(field, values[name]) !== toCompared(field, key[name])) return false;
  }
  if (!isVisible(work, resource, values)) return false;
  for (const name in key) if (!isReadable(work, values, mustGet(resource.fields, name))) return false;
  return true;
}

async function findByKey(work: Work, resource: Resource, key: Values): Promise<StoredRecord | undefined> {
  const where = allOf(Object.entries(key).map(([field, value = null]) => ({ op: "eq", field, value })));
  return (await work.records.where(resource, where, 1))[0];
}

/** The record whose fields have the values in `key`, if the caller can see it. */
export async function locate(work: Work, resource: Resource, key: Values): Promise<StoredRecord> {
  const id = key[resource.id.field] as Id | undefined;
  const record = await (id === undefined ? findByKey(work, resource, key) : work.records.get(resource, id));
  if (record === undefined) throw notFound(resource);
  if (await work.records.resolve(() => isMatch(work, resource, key, record.values))) return record;
  throw notFound(resource);
}

/** The matches that the caller can list. `written` is the part of `where` that the spec gave. Run it in `resolve`. */
export function toVisible(
  work: Work,
  resource: Resource,
  where: Condition,
  written: Condition = true,
): Condition {
  return allOf([visibleRecords(work, resource, true), restrict(work, resource, where), asWritten(written)]);
}

/** One page of the records that the caller can see. Past `room` bytes, it ends early. */
export async function readPage(
  work: Work,
  resource: Resource,
  query: Query,
  { room, written }: { readonly room?: number; readonly written?: Condition } = {},
): Promise<Page> {
  const allowed = await work.records.resolve(() => ({
    ...query,
    order: restrictOrder(work, resource, query.order),
    where: toVisible(work, resource, query.where, written),
  }));
  return await findPage(work, resource, allowed, room);
}

/** How many of the records that the caller can see match. */
export async function countRecords(
  work: Work,
  resource: Resource,
  where: Condition,
  written?: Condition,
): Promise<number> {
  const visible = await work.records.resolve(() => toVisible(work, resource, where, written));
  return await countMatches(work.sql, resource, work.tenant, visible, work.observe);
}
