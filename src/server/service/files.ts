// Opens a service's store of files, and says what is wrong with it before anyone relies on it.
import { Unavailable } from "../../core/model/errors.js";
import { keepsFiles } from "../../core/model/files.js";
import type { Model } from "../../core/model/model.js";
import type { Sql } from "../../store/database.js";
import { hasLedger, listUnused, listUsed } from "../../store/files/ledger.js";
import { openFiles, type FileOptions } from "../../store/files/open.js";
import type { FileStore } from "../../store/files/store.js";

type Options = FileOptions & { readonly report?: (line: string) => void };

/** A spec that has dropped its last field for files may leave some to remove. */
async function hasFiles(sql: Sql): Promise<boolean> {
  if (!(await hasLedger(sql))) return false;
  return (await listUsed(sql, "", 1)).length + (await listUnused(sql, Number.MAX_SAFE_INTEGER, 1)).length > 0;
}

async function check(store: FileStore, sql: Sql, { report }: Options): Promise<void> {
  await store.check();
  const [some] = (await hasLedger(sql)) ? await listUsed(sql, "", 1) : [];
  if (some !== undefined && (await store.read(some.key))?.destroy() === undefined)
    report?.(`Warning: ${store.name} lacks a file that the database has. Is --files what it was before?`);
}

/** Nothing for a service without files. One whose store is only away starts, and all but its files work. */
export async function prepareFiles(model: Model, sql: Sql, options: Options): Promise<FileStore | undefined> {
  if (!keepsFiles(model) && !(await hasFiles(sql))) return undefined;
  const store = await openFiles(options);
  await check(store, sql, options).catch(async (error: unknown) => {
    if (error instanceof Unavailable) return options.report?.(`Warning: ${error.message}`);
    await store.close();
    throw error;
  });
  return store;
}
