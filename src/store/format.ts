// The runtime's own tables, and the marks that say whose database this is.
import { SetupError } from "../model/errors.js";
import type { Sql } from "./database.js";
import { keyTables } from "./keys.js";
import { outboxTables } from "./outbox.js";
import { replayTables } from "./replays.js";
import { timerTables } from "./timers.js";

/** Goes up whenever a release stores something that an earlier one could not read. */
export const STORAGE_FORMAT = 1;

const SYSTEM_TABLES = [keyTables, timerTables, outboxTables, replayTables];

export async function readMeta(sql: Sql, key: string): Promise<string | undefined> {
  const [row] = await sql.rows("SELECT value FROM nf_meta WHERE key = ?", [key]);
  return row?.[0] as string | undefined;
}

export async function writeMeta(sql: Sql, key: string, value: string): Promise<void> {
  await sql.run(
    "INSERT INTO nf_meta (key, value) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
    [key, value],
  );
}

async function checkMarks(sql: Sql, database: string, service: string): Promise<void> {
  const format = Number(await readMeta(sql, "format"));
  if (format !== STORAGE_FORMAT) {
    throw new SetupError(
      `${database} was written by a newer release of Ninefold: it has storage format ${format}, and this one reads ${STORAGE_FORMAT}. Upgrade Ninefold. Nothing was changed.`,
    );
  }
  const owner = await readMeta(sql, "service");
  if (owner !== service) {
    throw new SetupError(
      `${database} belongs to the service "${owner}", and this spec is "${service}". Use another database, or set service.name to "${owner}". Nothing was changed.`,
    );
  }
}

/** Refuses a database that is not this service's to open. It only reads. */
export async function checkOwnership(
  sql: Sql,
  tables: readonly string[],
  database: string,
  service: string,
): Promise<void> {
  if (tables.includes("nf_meta")) return checkMarks(sql, database, service);
  if (tables.length === 0) return;
  throw new SetupError(
    `${database} holds tables that are not Ninefold's (${tables.slice(0, 3).join(", ")}). Nothing was changed.`,
  );
}

/** Makes an empty database this service's. Another process may have got there first. */
export async function claimDatabase(sql: Sql, database: string, service: string): Promise<void> {
  const { types, tableOptions } = sql.dialect;
  await sql.run(
    `CREATE TABLE IF NOT EXISTS nf_meta (key ${types.text} PRIMARY KEY, value ${types.text} NOT NULL)${tableOptions}`,
  );
  if ((await readMeta(sql, "format")) !== undefined) return checkMarks(sql, database, service);
  for (const statement of SYSTEM_TABLES.flatMap((tables) => tables(sql.dialect))) await sql.run(statement);
  await writeMeta(sql, "format", String(STORAGE_FORMAT));
  await writeMeta(sql, "service", service);
}
