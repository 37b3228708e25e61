// The table of tenants. One enters it with its first key or its first change.
import type { Model } from "../core/model/model.js";
import { listCrons } from "../core/model/schedule.js";
import { findNextCron } from "../core/values/cron.js";
import { listTenantTables, RATE_TABLE, TENANT_TABLE } from "./catalogue.js";
import { COUNT, quoteName, type Dialect, type Sql } from "./database.js";
import { KeyedTable } from "./keyed-table.js";
import { TENANT } from "./layout.js";
import { insertTimers } from "./timers.js";

export function tenantTables({ types: { text, integer }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE ${TENANT_TABLE} (${TENANT} ${text} PRIMARY KEY, created_at ${integer} NOT NULL)${tableOptions}`,
  ];
}

const ADD = new KeyedTable(TENANT_TABLE, TENANT).upsert([TENANT], ["created_at"], {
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

/** Adds those that have rows anywhere, as in data of storage format 1, which had no such table. */
export async function adoptTenants(sql: Sql, now: number): Promise<void> {
  for (const { name } of await listTenantTables(sql)) {
    if (name === TENANT_TABLE || name === RATE_TABLE) continue;
    // Without WHERE, SQLite would read ON as part of a join.
    await sql.run(
      `INSERT INTO ${TENANT_TABLE} SELECT ${TENANT}, CAST(? AS BIGINT) FROM ${quoteName(name)}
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

/** By name, from the first that follows `after`. */
export async function listTenants(sql: Sql, limit: number, after = ""): Promise<string[]> {
  const text = `SELECT ${TENANT} FROM ${TENANT_TABLE} WHERE ${TENANT} > ? ORDER BY ${TENANT} LIMIT ${COUNT}`;
  return (await sql.rows(text, [after, limit])).flat() as string[];
}
