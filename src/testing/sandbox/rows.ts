// Copies of a tenant's data, which the sandbox keeps in memory.
import { SCHEMA } from "../../data/migrate/schema.js";
import { Refusal } from "../../core/model/errors.js";
import type { CatalogueTable } from "../../store/catalogue.js";
import type { Sql } from "../../store/database.js";
import { readMeta } from "../../store/format.js";
import { readTenantRows, type TenantRows } from "../../store/tenant-rows.js";

const MOST_ROWS = 100_000;

export interface Copy {
  /** The stored schema that the rows fit. */
  readonly schema: string | undefined;
  readonly rows: TenantRows;
}

export async function copyRows(sql: Sql, tables: readonly CatalogueTable[], tenant: string): Promise<Copy> {
  const rows = await readTenantRows(sql, tables, tenant, MOST_ROWS);
  if (rows !== undefined) return { schema: await readMeta(sql, SCHEMA), rows };
  throw new Refusal("invalid_state", `A snapshot holds at most ${MOST_ROWS} rows, and the tenant has more.`);
}

export async function checkFits(sql: Sql, { schema }: Copy): Promise<void> {
  if (schema !== (await readMeta(sql, SCHEMA)))
    throw new Refusal(
      "invalid_state",
      "The spec's resources have changed since this snapshot. Take a new one.",
    );
}
