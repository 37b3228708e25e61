// Where sealed values are stored.
import type { Model } from "../core/model/model.js";
import { listDataTables, type CatalogueTable } from "./catalogue.js";
import { quoteName, type Row, type Sql } from "./database.js";
import { tableName } from "./layout.js";
import { isSealed } from "./vault.js";

/** The sealed columns of the runtime's own tables. */
const SYSTEM_SECRETS = [
  ["nf_replay", "reply"],
  ["nf_key", "secret"],
  ["nf_receiver", "previous_secret"],
] as const;

/** For each column of secrets, its table cut down to the key and, last, that column. */
export async function listSecrets(sql: Sql, model: Model): Promise<CatalogueTable[]> {
  const tables = await listDataTables(sql, model);
  const fields = [...model.resources.values()].flatMap(({ name, fields: all }) =>
    [...all.values()].filter(isSealed).map((field) => [tableName(name), field.name] as const),
  );
  return [...SYSTEM_SECRETS, ...fields].flatMap(([name, secret]) => {
    const table = tables.find((candidate) => candidate.name === name);
    if (table === undefined) return [];
    const columns = [...table.key, secret].flatMap((wanted) =>
      table.columns.filter((column) => column.name === wanted),
    );
    return [{ ...table, columns }];
  });
}

/** Seals anew, under the first key, rows of one of those tables. */
export async function sealRows(
  sql: Sql,
  { name, columns }: CatalogueTable,
  rows: readonly Row[],
): Promise<void> {
  const names = columns.map((column) => `${quoteName(column.name)} = ?`);
  // The old value is part of the test, so that a request's write in between stands.
  const text = `UPDATE ${quoteName(name)} SET ${names.at(-1)} WHERE ${names.join(" AND ")}`;
  for (const row of rows)
    await sql.send(text, [sql.vault.seal(sql.vault.open(row.at(-1) as string)), ...row]);
}
