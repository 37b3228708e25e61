import { existsSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { messageOf, SetupError } from "../core/model/errors.js";
import { createFile } from "./new-file.js";
import { isPostgres } from "./open.js";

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

/**
 * Copies what a SQLite database has committed to a new file, checked and synced. Other processes go on
 * writing meanwhile; this one is held up until the copy is made.
 */
export async function backUpDatabase(file: string, target: string): Promise<void> {
  if (isPostgres(file))
    throw new SetupError('backup copies SQLite files. For PostgreSQL, use pg_dump or "ninefold export".');
  if (!existsSync(file)) throw new SetupError(`There is no database at ${file}.`);
  // SQLite would play a stray log into the copy.
  if (existsSync(`${target}-wal`))
    throw new SetupError(`${target}-wal exists, so ${target} is or was a database. Choose another name.`);
  await createFile(target, async (draft) => {
    try {
      copy(file, draft);
    } catch (error) {
      throw new SetupError(`Cannot back up ${file}: ${messageOf(error)}.`, { cause: error });
    }
  });
}
