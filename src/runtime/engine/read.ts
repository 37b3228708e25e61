import { mustGet } from "../../core/model/model.js";
import type { Finds } from "../../core/model/operation-kinds.js";
import { withKeptChildren } from "../../core/model/trash.js";
import { allOf, anyOf, type Condition, type Query } from "../../core/model/query.js";
import { soleIdOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { keepsPersonal } from "../../core/model/personal.js";
import { toCompared } from "../../core/values/words.js";
import { findPage, type Page } from "../../store/find.js";
import { countMatches } from "../../store/pages.js";
import { isReadable, isVisible, visibleInTrash, visibleRecords } from "./access.js";
import { notFound } from "./call.js";
import { asWritten, restrict, restrictOrder } from "./restrict.js";
import type { Work } from "./work.js";

function isMatch(work: Work, resource: Resource, key: Values, values: Values, finds?: Finds): boolean {
  for (const name in key) {
    const field = mustGet(resource.fields, name);
    if (toCompared(field, values[name]) !== toCompared(field, key[name])) return false;
  }
  if (!isVisible(work, resource, values, finds)) return false;
  for (const name in key) if (!isReadable(work, values, mustGet(resource.fields, name))) return false;
  return true;
}

async function findByKey(work: Work, resource: Resource, key: Values): Promise<StoredRecord | undefined> {
  const where = allOf(Object.entries(key).map(([field, value = null]) => ({ op: "eq", field, value })));
  return (await work.records.where(resource, where, 1))[0];
}

/** The record whose fields have the values in `key`, if the caller can see it. */
export async function locate(
  work: Work,
  resource: Resource,
  key: Values,
  finds?: Finds,
): Promise<StoredRecord> {
  const id = key[resource.id.field] as Id | undefined;
  const record = await (id === undefined ? findByKey(work, resource, key) : work.records.get(resource, id));
  if (record === undefined) throw notFound(resource, finds);
  if (await work.records.resolve(() => isMatch(work, resource, key, record.values, finds))) return record;
  throw notFound(resource, finds);
}

export interface Among {
  /** The part of a condition that the spec gave. */
  readonly written?: Condition;
  readonly finds?: Finds;
}

/** The matches that the caller can list. Run it in `resolve`. */
export function toVisible(
  work: Work,
  resource: Resource,
  where: Condition,
  { written = true, finds }: Among = {},
): Condition {
  const matching = allOf([restrict(work, resource, where), asWritten(written)]);
  if (finds === undefined) return allOf([visibleRecords(work, resource, true), matching]);
  const present = finds === "any" && visibleRecords(work, resource, true);
  return allOf([anyOf([present, visibleInTrash(work, resource)]), withKeptChildren(resource, matching)]);
}

/** One page of the records that the caller can see. Past `room` bytes, it ends early. */
export async function readPage(
  work: Work,
  resource: Resource,
  query: Query,
  { room, ...among }: Among & { readonly room?: number } = {},
): Promise<Page> {
  const sole = soleIdOf(resource);
  if (sole !== undefined) await work.records.get(resource, sole);
  const allowed = await work.records.resolve(() => ({
    ...query,
    order: restrictOrder(work, resource, query.order),
    where: toVisible(work, resource, query.where, among),
  }));
  const page = await findPage(work, resource, allowed, room);
  for (const { values } of keepsPersonal(work.model.resources) ? page.records : [])
    work.records.met.addShown(work.model.resources, resource, values);
  return page;
}

/** How many of the records that the caller can see match. */
export async function countRecords(
  work: Work,
  resource: Resource,
  where: Condition,
  among?: Among,
): Promise<number> {
  const visible = await work.records.resolve(() => toVisible(work, resource, where, among));
  return await countMatches(work.sql, resource, work.tenant, visible, work.observe);
}
