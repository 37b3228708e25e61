import { SetupError } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { readPages, type CatalogueTable } from "../../store/catalogue.js";
import { quoteName, type Database, type Row, type Sql } from "../../store/database.js";
import { writeMeta } from "../../store/format.js";
import { tableName } from "../../store/layout.js";
import { VAULT_MARK } from "../../store/vault-mark.js";
import { isSealed, KEY_VARIABLE } from "../../store/vault.js";
import { checkMigrated, listDataTables, type Progress } from "./format.js";

/** The sealed columns of the runtime's own tables. */
const SYSTEM_SECRETS = [
  ["nf_replay", "reply"],
  ["nf_key", "secret"],
  ["nf_receiver", "previous_secret"],
] as const;
const MOST_PASSES = 3;
const SCOPE = "$seal";

/** For each column of secrets, its table cut down to the key and, last, that column. */
async function listSecrets(sql: Sql, model: Model): Promise<CatalogueTable[]> {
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

async function sealRows(sql: Sql, { name, columns }: CatalogueTable, rows: readonly Row[]): Promise<void> {
  const names = columns.map((column) => `${quoteName(column.name)} = ?`);
  // The old value is part of the test, so that a request's write in between stands.
  const text = `UPDATE ${quoteName(name)} SET ${names.at(-1)} WHERE ${names.join(" AND ")}`;
  for (const row of rows)
    await sql.send(text, [sql.vault.seal(sql.vault.open(row.at(-1) as string)), ...row]);
}

/**
 * Seals under the first key every secret that is stored in the clear or under another, while the service
 * runs. Afterwards the other keys are not needed. Gives the number of secrets that it sealed.
 */
export async function sealSecrets(database: Database, model: Model, progress?: Progress): Promise<number> {
  const { reader } = database;
  const { keyId, prefix } = reader.vault;
  if (keyId === undefined)
    throw new SetupError(`${KEY_VARIABLE} is not set. Make a key with: openssl rand -base64 32`);
  await checkMigrated(reader, database.name, model);
  const tables = await listSecrets(reader, model);
  let sealed = 0;
  for (let pass = 0; pass < MOST_PASSES; pass++) {
    const before = sealed;
    for (const table of tables) {
      for await (const page of readPages(reader, table)) {
        const rows = page.filter((row) => (row.at(-1) as string | null)?.startsWith(prefix) === false);
        if (rows.length === 0) continue;
        await database.write((sql) => sealRows(sql, table, rows), SCOPE);
        sealed += rows.length;
        progress?.(table.name, sealed);
      }
    }
    if (sealed > before) continue;
    await database.write((sql) => writeMeta(sql, VAULT_MARK, keyId), SCOPE);
    return sealed;
  }
  throw new SetupError(
    "A running node still stores secrets under another key, or under none. Restart every node with this key first, and run this again.",
  );
}
