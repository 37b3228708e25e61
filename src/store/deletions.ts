// How many records of a resource a tenant has deleted. It is kept among the counters, under a name that no field can have.
import type { Sql } from "./database.js";

const NAME = "nf_deletions";
const COUNT_ONE = `INSERT INTO nf_counter (nf_tenant, resource, field, scope, value) VALUES (?, ?, '${NAME}', '[]', 1)
  ON CONFLICT (nf_tenant, resource, field, scope) DO UPDATE SET value = nf_counter.value + 1`;
const READ = `SELECT value FROM nf_counter WHERE nf_tenant = ? AND resource = ? AND field = '${NAME}'`;

export function countDeletion(sql: Sql, tenant: string, resource: string): Promise<void> {
  return sql.send(COUNT_ONE, [tenant, resource], { area: NAME, key: resource });
}

export async function readDeletions(sql: Sql, tenant: string, resource: string): Promise<number> {
  const [row] = await sql.rows(READ, [tenant, resource], { area: NAME, key: resource });
  return Number(row?.[0] ?? 0);
}
