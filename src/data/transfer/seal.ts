import { SetupError } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { readPages } from "../../store/catalogue.js";
import type { Database } from "../../store/database.js";
import { writeMeta } from "../../store/format.js";
import { listSecrets, sealRows } from "../../store/secrets.js";
import { VAULT_MARK } from "../../store/vault-mark.js";
import { KEY_VARIABLE } from "../../store/vault.js";
import { checkMigrated, type Progress } from "./format.js";

const MOST_PASSES = 3;
const SCOPE = "$seal";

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
