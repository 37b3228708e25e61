// Reads a tenant's events in commit order, without asking who may see them.
import { mustGet } from "../../core/model/model.js";
import { EVENT_RESOURCE, type StoredRecord } from "../../core/model/resource.js";
import { listRecords } from "../../store/records.js";
import type { Work } from "./work.js";

export function readEventsAfter(
  { model, sql, tenant }: Work,
  seq: number,
  limit: number,
): Promise<StoredRecord[]> {
  const log = mustGet(model.resources, EVENT_RESOURCE);
  const order = { field: log.createdField, descending: false };
  return listRecords(sql, log, tenant, { where: true, order, after: { value: 0, seq }, limit });
}

export async function findLatestEvent({
  model,
  sql,
  tenant,
}: Work): Promise<{ id: string; seq: number } | undefined> {
  const log = mustGet(model.resources, EVENT_RESOURCE);
  const order = { field: log.createdField, descending: true };
  const [latest] = await listRecords(sql, log, tenant, { where: true, order, limit: 1 });
  return latest && { id: latest.values.id as string, seq: latest.seq };
}

export async function findEventPosition({ model, records }: Work, id: string): Promise<number | undefined> {
  if (!/^[!-~]+$/.test(id)) return undefined;
  return (await records.get(mustGet(model.resources, EVENT_RESOURCE), id))?.seq;
}
