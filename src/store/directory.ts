// What reaches across tenants, for accounts and their keys.
import { findRolesField } from "../core/model/accounts.js";
import type { Model } from "../core/model/model.js";
import type { Resource, StoredRecord } from "../core/model/resource.js";
import { NOT_LEFT_OVER } from "./catalogue.js";
import { COUNT, quoteName, type Sql } from "./database.js";
import { findRecord, findRecords, UNMETERED } from "./find.js";
import { deleteMeta } from "./format.js";
import { SEQ, tableOf, TENANT } from "./layout.js";

export interface Placed {
  readonly tenant: string;
  readonly id: string;
}

/** The records that have this value in one of the resource's `foundBy` fields, in any tenant, oldest first. */
export async function listEverywhere(
  sql: Sql,
  resource: Resource,
  field: string,
  value: string,
  limit: number,
): Promise<Placed[]> {
  const text = `SELECT ${TENANT}, ${quoteName(resource.id.field)} FROM ${quoteName(tableOf(resource).name)}
    WHERE ${quoteName(field)} = ? AND ${NOT_LEFT_OVER} ORDER BY ${SEQ} LIMIT ${COUNT}`;
  const rows = await sql.rows(text, [value, limit]);
  return rows.map(([tenant, id]) => ({ tenant: tenant as string, id: id as string }));
}

/** One record of any tenant, outside any piece of work. */
export async function peek(
  sql: Sql,
  resource: Resource,
  { tenant, id }: Placed,
): Promise<StoredRecord["values"] | undefined> {
  return (await findRecord({ sql, tenant, meter: UNMETERED }, resource, id))?.record.values;
}

/** The same, by a unique field. */
export async function peekBy(
  sql: Sql,
  resource: Resource,
  tenant: string,
  field: string,
  value: string,
): Promise<StoredRecord["values"] | undefined> {
  const [found] = await findRecords(
    { sql, tenant, meter: UNMETERED },
    resource,
    { op: "eq", field, value },
    1,
  );
  return found?.values;
}

/** It is no change: the record keeps its revision, and nothing hears of it. */
export function noteUse(sql: Sql, resource: Resource, { tenant, id }: Placed, now: number): Promise<void> {
  const text = `UPDATE ${quoteName(tableOf(resource).name)} SET last_used_at = ?
    WHERE ${TENANT} = ? AND ${quoteName(resource.id.field)} = ?`;
  return sql.send(text, [now, tenant, id]);
}

/** In `nf_meta`: the resource in which every member is known to have a profile, and its field that has their roles. */
export const PROFILES_MARK = "profiles";

/** After rows have changed behind the engine's back, the next start compares profiles with members again. */
export async function doubtProfiles(sql: Sql, model: Model): Promise<void> {
  if (findRolesField(model) !== undefined) await deleteMeta(sql, PROFILES_MARK);
}
