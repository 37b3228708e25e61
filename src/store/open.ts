import { SetupError } from "../model/errors.js";
import type { Database, Sql } from "./database.js";
import { checkOwnership, claimDatabase } from "./format.js";
import { openSqlite } from "./sqlite.js";

export interface OpenOptions {
  /** False only for data that is thrown away. */
  readonly durable?: boolean;
  /** False to refuse a database that does not exist yet. */
  readonly create?: boolean;
}

/** Opens a service's database, with the runtime's own tables in place. The resources' tables are not touched. */
export async function openDatabase(
  location: string,
  service: string,
  options: OpenOptions = {},
): Promise<Database> {
  if (/^[a-z][a-z\d+]+:\/\//i.test(location))
    throw new SetupError("The database must be the path of a SQLite file.");
  const database = await openSqlite(location, {
    durable: options.durable ?? true,
    create: options.create ?? true,
    inspect: (sql: Sql, tables: readonly string[]): Promise<void> =>
      checkOwnership(sql, tables, location, service),
  });
  try {
    await database.write((sql) => claimDatabase(sql, database.name, service));
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}
