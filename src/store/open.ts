import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { SetupError } from "../core/model/errors.js";
import type { Database, DriverOptions, Sql } from "./database.js";
import { checkOwnership, claimDatabase, upgradeFormat } from "./format.js";
import { checkKeys, claimVault, readKeyIds } from "./vault-mark.js";
import { Vault } from "./vault.js";

export interface OpenOptions {
  /** False only for data that is thrown away. */
  readonly durable?: boolean;
  /** False to refuse a database that does not exist yet. */
  readonly create?: boolean;
  /** False to store nothing: an earlier storage format is refused, in place of being upgraded. */
  readonly upgrade?: boolean;
  /** For stored secrets; the first seals. */
  readonly encryptionKeys?: readonly string[];
}

export function isPostgres(location: string): boolean {
  return /^postgres(ql)?:\/\//i.test(location);
}

/** Gives a function that removes the database again, if it is a file that does not exist yet. */
export function prepareDiscard(location: string): () => Promise<void> {
  const isNew = !isPostgres(location) && !existsSync(location);
  return async () => {
    // A log beside it means that it is in use.
    if (isNew && !existsSync(`${location}-wal`)) await rm(location, { force: true }).catch(() => undefined);
  };
}

async function connect(location: string, options: DriverOptions): Promise<Database> {
  if (isPostgres(location)) return (await import("./postgres/open.js")).openPostgres(location, options);
  // The location is not repeated, because it may hold a password.
  if (/^[a-z][a-z\d+:]+:\/\/|^postgres(ql)?:|(^|\s)(host|dbname|password)=/i.test(location))
    throw new SetupError("The database must be the path of a SQLite file, or a postgres:// URL.");
  return (await import("./sqlite/open.js")).openSqlite(location, options);
}

/** Opens a service's database, with the runtime's own tables in place. The resources' tables are not touched. */
export async function openDatabase(
  location: string,
  service: string,
  options: OpenOptions = {},
): Promise<Database> {
  const vault = new Vault(options.encryptionKeys);
  let empty = false;
  const database = await connect(location, {
    durable: options.durable ?? true,
    create: options.create ?? true,
    vault,
    inspect: (sql: Sql, tables: readonly string[], name: string): Promise<void> => {
      empty = tables.length === 0;
      return checkOwnership(sql, tables, name, service);
    },
  });
  try {
    // These hold up every node's writes, so they run only if there is something to store.
    if (empty) await database.write((sql) => claimDatabase(sql, database.name, service));
    else await upgradeFormat(database, options.upgrade);
    const keyIds = await readKeyIds(database.reader);
    checkKeys(vault, keyIds, database.name);
    if (options.upgrade !== false && vault.keyId !== undefined && !keyIds.includes(vault.keyId))
      await database.write((sql) => claimVault(sql, vault, database.name));
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}
