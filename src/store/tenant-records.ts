// The directory's `$tenant` records, beside the table of tenants. The table is right where they differ.
import { DIRECTORY } from "../core/model/accounts.js";
import type { Resource } from "../core/model/resource.js";
import { TENANT_TABLE } from "./catalogue.js";
import { COUNT, placeholders, quoteName, type Sql } from "./database.js";
import { tableOf, TENANT } from "./layout.js";
import { favourOnPostgres } from "./search/bounds.js";
import { LIVING, toTenant, type StoredTenant } from "./tenants.js";

function ownRecords(resource: Resource): string {
  return `${quoteName(tableOf(resource).name)} r WHERE r.${TENANT} = '${DIRECTORY}'`;
}

/** The tenants whose record is missing or has another status, by name: among some, or among those that follow one. */
export async function listUnrecorded(
  sql: Sql,
  resource: Resource,
  among: readonly string[] | { readonly after: string },
  limit: number,
): Promise<StoredTenant[]> {
  const [test, names] =
    "after" in among ? ["> ?", [among.after]] : [`IN (${placeholders(among.length)})`, among];
  // One step in the index for each tenant. A join would read all records for each batch of a long first run.
  const lure = sql.dialect.name === "postgres" ? favourOnPostgres("r.id", "text") : "";
  const text = `SELECT t.${TENANT}, t.created_at, t.status FROM ${TENANT_TABLE} t WHERE t.${TENANT} ${test} AND t.${LIVING}
    AND t.status <> coalesce((SELECT r.status FROM ${ownRecords(resource)} AND r.id = t.${TENANT}${lure}), '')
    ORDER BY t.${TENANT} LIMIT ${COUNT}`;
  return (await sql.rows(text, [...names, limit])).map(toTenant);
}

/** The ids of records whose tenant is gone. */
export async function listOutlived(
  sql: Sql,
  resource: Resource,
  only: string | undefined,
  limit: number,
): Promise<string[]> {
  // No NOT EXISTS: without statistics, PostgreSQL makes it a join that compares each record with every tenant.
  const text = `SELECT r.id FROM ${ownRecords(resource)}${only === undefined ? "" : " AND r.id = ?"}
    AND (SELECT t.${LIVING} FROM ${TENANT_TABLE} t WHERE t.${TENANT} = r.id) IS NOT TRUE LIMIT ${COUNT}`;
  return (await sql.rows(text, only === undefined ? [limit] : [only, limit])).flat() as string[];
}
