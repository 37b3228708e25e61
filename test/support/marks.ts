import { readFileSync } from "node:fs";
import { runSql } from "./database.js";
import { listFolder } from "./uploads.js";

const TABLES = {
  sqlite: "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'",
  postgres: "SELECT tablename AS name FROM pg_tables WHERE schemaname = current_schema()",
};

/** The tables, the word index's own among them, and the stored files that hold this text in any case. */
export async function findMark(db: string, mark: string, folder?: string): Promise<string[]> {
  const holds = (cell) => String(cell).toLowerCase().includes(mark.toLowerCase());
  const found: string[] = [];
  for (const { name } of await runSql(db, TABLES[db.startsWith("postgres://") ? "postgres" : "sqlite"]))
    if ((await runSql(db, `SELECT * FROM "${name}"`)).flatMap(Object.values).some(holds)) found.push(name);
  // A file may go between the two steps.
  const read = (path) =>
    Promise.resolve()
      .then(() => readFileSync(path))
      .catch(() => "");
  for (const path of folder === undefined ? [] : listFolder(folder))
    if (holds(await read(path))) found.push("a file");
  return found;
}
