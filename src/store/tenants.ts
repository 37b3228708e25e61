// The table of tenants. One enters it with its first key or its first change.
import type { Model } from "../core/model/model.js";
import { listCrons } from "../core/model/schedule.js";
import type { TenantStatus } from "../core/model/tenants.js";
import { findNextCron } from "../core/values/cron.js";
import { listTenantTables, RATE_TABLE, TENANT_TABLE } from "./catalogue.js";
import { COUNT, quoteName, type Dialect, type Row, type Sql } from "./database.js";
import { KeyedTable } from "./keyed-table.js";
import { TENANT } from "./layout.js";
import { insertTimers } from "./timers.js";

export function tenantTables({ types: { text, integer }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE ${TENANT_TABLE} (${TENANT} ${text} PRIMARY KEY, created_at ${integer} NOT NULL,
      status ${text} NOT NULL DEFAULT 'active', status_at ${integer})${tableOptions}`,
    // Each node asks for both every second.
    `CREATE INDEX nf_tenant_deleting ON ${TENANT_TABLE} (status_at) WHERE status = 'deleting'`,
    `CREATE INDEX nf_tenant_status_at ON ${TENANT_TABLE} (status_at) WHERE status_at IS NOT NULL`,
  ];
}

export interface StoredTenant {
  readonly id: string;
  readonly createdAt: number;
  readonly status: TenantStatus;
}

/** The test that a row of the table is of a tenant which has not been deleted. */
export const LIVING = "status IN ('active', 'suspended')";

export function toTenant([id, createdAt, status]: Row): StoredTenant {
  return { id, createdAt, status } as StoredTenant;
}

const TENANTS = new KeyedTable(TENANT_TABLE, TENANT);
const READ_STATUS = TENANTS.select(["status"], [TENANT]);
const SET_STATUS = TENANTS.update(["status", "status_at"], [TENANT]);

const ADD = TENANTS.upsert([TENANT], ["created_at"], {
  created_at: `${TENANT_TABLE}.created_at`,
});

/** Starts its schedules too. It changes nothing for one that is known. */
export async function addTenant(sql: Sql, model: Model, tenant: string, now: number): Promise<void> {
  await ADD.send(sql, [tenant, now]);
  const timers = listCrons(model).map(({ resource, name, schedule }) => ({
    tenant,
    resource,
    record: "",
    transition: name,
    due: findNextCron(schedule, now),
  }));
  await insertTimers(sql, timers);
}

export async function hasTenant(sql: Sql, tenant: string): Promise<boolean> {
  return (await sql.rows(`SELECT 1 FROM ${TENANT_TABLE} WHERE ${TENANT} = ?`, [tenant])).length > 0;
}

/** Nothing for one that is not in the table. Under the tenant's lock, it then stays so. */
export async function readStatus(sql: Sql, tenant: string): Promise<TenantStatus | undefined> {
  return (await READ_STATUS.rows(sql, [tenant]))[0]?.[0] as TenantStatus | undefined;
}

/** It needs the tenant's lock. */
export function setStatus(sql: Sql, tenant: string, status: TenantStatus): Promise<void> {
  return SET_STATUS.send(sql, [status, Date.now(), tenant]);
}

/** Those that were suspended or deleted after `since`, on the real clock. */
export async function listStopped(sql: Sql, since: number): Promise<string[]> {
  const text = `SELECT ${TENANT} FROM ${TENANT_TABLE} WHERE status_at > ? AND status <> 'active'`;
  return (await sql.rows(text, [since])).flat() as string[];
}

/** Those that still have rows to be removed, oldest first. */
export async function listDeleting(sql: Sql, limit: number): Promise<string[]> {
  const text = `SELECT ${TENANT} FROM ${TENANT_TABLE} WHERE status = 'deleting' ORDER BY status_at LIMIT ${COUNT}`;
  return (await sql.rows(text, [limit])).flat() as string[];
}

/** Adds those that have rows anywhere, as in data of storage format 1, which had no such table. */
export async function adoptTenants(sql: Sql, now: number): Promise<void> {
  for (const { name } of await listTenantTables(sql)) {
    if (name === TENANT_TABLE || name === RATE_TABLE) continue;
    // Without WHERE, SQLite would read ON as part of a join.
    await sql.run(
      `INSERT INTO ${TENANT_TABLE} (${TENANT}, created_at) SELECT ${TENANT}, CAST(? AS BIGINT) FROM ${quoteName(name)}
       WHERE substr(${TENANT}, 1, 1) <> '$' GROUP BY ${TENANT} ON CONFLICT DO NOTHING`,
      [now],
    );
  }
}

/** Removes one tenant from the table, or all. */
export async function forgetTenants(sql: Sql, tenant?: string): Promise<void> {
  const where = tenant === undefined ? "" : ` WHERE ${TENANT} = ?`;
  await sql.run(`DELETE FROM ${TENANT_TABLE}${where}`, tenant === undefined ? [] : [tenant]);
}

/** By name, from the first that follows `after`, the deleted ones too. */
export async function pageTenants(sql: Sql, limit: number, after: string): Promise<StoredTenant[]> {
  const text = `SELECT ${TENANT}, created_at, status FROM ${TENANT_TABLE} WHERE ${TENANT} > ? ORDER BY ${TENANT} LIMIT ${COUNT}`;
  return (await sql.rows(text, [after, limit])).map(toTenant);
}

/** The names alone, without the deleted ones. */
export async function listTenants(sql: Sql, limit: number, after = ""): Promise<string[]> {
  const text = `SELECT ${TENANT} FROM ${TENANT_TABLE} WHERE ${TENANT} > ? AND ${LIVING} ORDER BY ${TENANT} LIMIT ${COUNT}`;
  return (await sql.rows(text, [after, limit])).flat() as string[];
}
