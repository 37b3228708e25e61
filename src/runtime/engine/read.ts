import { mustGet } from "../../core/model/model.js";
import { allOf, type Condition, type Query } from "../../core/model/query.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { countMatches } from "../../store/pages.js";
import { listRecords } from "../../store/records.js";
import { isReadable, isVisible, restrictQuery, visibleRecords } from "./access.js";
import { notFound, type PageResult } from "./call.js";
import type { Work } from "./work.js";

function isMatch(work: Work, resource: Resource, key: Values, values: Values): boolean {
  for (const name in key) if (values[name] !== key[name]) return false;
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

/** One page of the records that the caller can see. */
export async function readPage(
  work: Work,
  resource: Resource,
  query: Query,
): Promise<Pick<PageResult, "records" | "hasMore">> {
  const where = allOf([
    visibleRecords(work, resource, true),
    restrictQuery(work, resource, query.where, query.order),
  ]);
  const records = await listRecords(
    work.sql,
    resource,
    work.tenant,
    {
      ...query,
      where,
      limit: query.limit + 1,
    },
    work.observe,
  );
  return {
    records: query.before === undefined ? records.slice(0, query.limit) : records.slice(-query.limit),
    hasMore: records.length > query.limit,
  };
}

/** How many of the records that the caller can see match. */
export function countRecords(work: Work, resource: Resource, where: Condition): Promise<number> {
  return countMatches(
    work.sql,
    resource,
    work.tenant,
    allOf([visibleRecords(work, resource, true), restrictQuery(work, resource, where)]),
  );
}
