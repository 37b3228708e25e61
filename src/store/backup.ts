import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import Sqlite from "better-sqlite3";
import { messageOf, SetupError } from "../core/model/errors.js";
import type { Database } from "./database.js";
import { readWhole } from "./files/copy.js";
import { FolderStore } from "./files/folder.js";
import { withHold } from "./files/holds.js";
import type { Entry } from "./files/ledger.js";
import { openFiles, type FileOptions } from "./files/open.js";
import { folderBeside } from "./files/store.js";
import { createFile } from "./new-file.js";
import { isPostgres } from "./open.js";
import { openSqlite } from "./sqlite/open.js";
import { Vault } from "./vault.js";

function withConnection<T>(file: string, use: (handle: Sqlite.Database) => T): T {
  const handle = new Sqlite(file, { readonly: true, fileMustExist: true, timeout: 5000 });
  try {
    return use(handle);
  } finally {
    handle.close();
  }
}

function copy(file: string, target: string): void {
  withConnection(file, (handle) => {
    if (handle.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'nf_meta'").get() === undefined)
      throw new Error("it is not a Ninefold database");
    // One read transaction. The backup API would start over at each write of another process.
    handle.prepare("VACUUM INTO ?").run(target);
  });
  const verdict = withConnection(target, (handle) => handle.pragma("quick_check", { simple: true }));
  if (verdict !== "ok") throw new Error(`the copy is damaged (${String(verdict)})`);
}

/** The database as it is, whatever its format and its keys. */
function openAsItIs(file: string): Promise<Database> {
  return openSqlite(file, {
    durable: true,
    create: false,
    vault: new Vault(),
    inspect: () => Promise.resolve(),
  });
}

function listFiles(file: string): Entry[] {
  const text = "SELECT key, tenant, size FROM nf_file WHERE uses > 0";
  return withConnection(file, (handle) => handle.prepare<[], Entry>(text).all());
}

function hasFiles(file: string): boolean {
  const text = "SELECT 1 FROM sqlite_schema WHERE name = 'nf_file'";
  return withConnection(file, (handle) => handle.prepare(text).get() !== undefined);
}

export interface BackupOptions extends Omit<FileOptions, "db"> {
  /** The caller has the write lock. No removal of a file can begin then, and a hold could not be written. */
  readonly locked?: boolean;
}

async function whileHeld(file: string, task: () => Promise<void>): Promise<void> {
  const database = await openAsItIs(file);
  await withHold(database, task).finally(() => database.close());
}

/** `copyDatabase` makes `draft`, whose files then go to the folder beside `target`. */
async function withFiles(
  options: FileOptions & BackupOptions,
  draft: string,
  target: string,
  copyDatabase: () => void,
): Promise<void> {
  const folder = new FolderStore(folderBeside(target));
  if (existsSync(folder.name)) throw new SetupError(`${folder.name} exists already. Nothing was changed.`);
  const store = await openFiles(options);
  const copyAll = async (): Promise<void> => {
    copyDatabase();
    for (const entry of listFiles(draft)) await folder.put(entry.key, readWhole(store, entry));
  };
  try {
    await (options.locked === true ? copyAll() : whileHeld(options.db, copyAll));
  } catch (error) {
    await rm(folder.name, { recursive: true, force: true });
    throw error;
  } finally {
    await store.close();
  }
}

/**
 * Copies what a SQLite database has committed to a new file, checked and synced, and its files to a
 * folder beside that. Other processes go on writing meanwhile; this one is held up until the copy is made.
 */
export async function backUpDatabase(
  file: string,
  target: string,
  options: BackupOptions = {},
): Promise<void> {
  if (isPostgres(file))
    throw new SetupError('backup copies SQLite files. For PostgreSQL, use pg_dump or "ninefold export".');
  if (!existsSync(file)) throw new SetupError(`There is no database at ${file}.`);
  // SQLite would play a stray log into the copy.
  if (existsSync(`${target}-wal`))
    throw new SetupError(`${target}-wal exists, so ${target} is or was a database. Choose another name.`);
  await createFile(target, async (draft) => {
    try {
      if (hasFiles(file)) await withFiles({ ...options, db: file }, draft, target, () => copy(file, draft));
      else copy(file, draft);
    } catch (error) {
      if (error instanceof SetupError) throw error;
      throw new SetupError(`Cannot back up ${file}: ${messageOf(error).replace(/\.$/, "")}.`, {
        cause: error,
      });
    }
  });
}
