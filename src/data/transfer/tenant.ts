// What one tenant's export has of the directory: the tenant's name, and nothing of anybody's account.
import { ACCOUNT, DIRECTORY, MEMBER, TENANT_RESOURCE } from "../../core/model/accounts.js";
import type { JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { readPages, type CatalogueTable } from "../../store/catalogue.js";
import type { Row, Sql } from "../../store/database.js";
import { peek } from "../../store/directory.js";
import { listIds, UNMETERED } from "../../store/find.js";
import { tableName, TENANT } from "../../store/layout.js";
import { deleteRecord } from "../../store/records.js";
import { formatCount } from "../migrate/rows.js";

const NAMES = tableName(TENANT_RESOURCE);

/** All of a table's rows, or those of one tenant's export. */
export async function* readOwnPages(sql: Sql, table: CatalogueTable, tenant?: string): AsyncGenerator<Row[]> {
  const isName = tenant !== undefined && table.name === NAMES;
  const id = table.columns.findIndex(({ name }) => name === "id");
  for await (const page of readPages(sql, table, isName ? DIRECTORY : tenant))
    yield isName ? page.filter((row) => row[id] === tenant) : page;
}

export function isOwnRow(table: string, row: JsonObject, tenant: string): boolean {
  return table === NAMES ? row[TENANT] === DIRECTORY && row.id === tenant : row[TENANT] === tenant;
}

export async function forgetName(sql: Sql, { resources }: Model, tenant: string): Promise<void> {
  const names = resources.get(TENANT_RESOURCE);
  if (names !== undefined) await deleteRecord(sql, names, DIRECTORY, tenant);
}

/** A warning, if the tenant has members whose accounts are not in this database. */
export async function listStrays(sql: Sql, { resources }: Model, tenant: string): Promise<string[]> {
  const [members, accounts] = [resources.get(MEMBER), resources.get(ACCOUNT)];
  if (members === undefined || accounts === undefined) return [];
  const ids = await listIds({ sql, tenant, meter: UNMETERED }, members, true, Number.MAX_SAFE_INTEGER);
  let strays = 0;
  for (const id of ids as string[]) if (!(await peek(sql, accounts, { tenant: DIRECTORY, id }))) strays++;
  if (strays === 0) return [];
  return [
    `${formatCount(strays, "member")} of ${tenant} cannot log in or use their keys here: one tenant's export holds no accounts.`,
  ];
}
