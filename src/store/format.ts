// The runtime's own tables, and the marks that say whose database this is.
import { SetupError } from "../core/model/errors.js";
import { counterTables } from "./counters.js";
import type { Database, Dialect, Sql, Task } from "./database.js";
import { endedKeyIndexes } from "./ended-keys.js";
import { keyTables } from "./keys.js";
import { outboxTables } from "./outbox.js";
import { rateTables } from "./rate-windows.js";
import { replayTables } from "./replays.js";
import { tallyTables } from "./tallies.js";
import { adoptTenants, tenantTables } from "./tenants.js";
import { scheduleColumns, timerIndexes, timerTables } from "./timers.js";

type Statements = readonly ((dialect: Dialect) => string[])[];

const SINCE_1: Statements = [keyTables, timerTables, outboxTables, replayTables, rateTables, counterTables];
const SINCE_2: Statements = [timerIndexes, scheduleColumns, tallyTables, endedKeyIndexes, tenantTables];

async function create(sql: Sql, statements: Statements): Promise<void> {
  for (const statement of statements.flatMap((list) => list(sql.dialect))) await sql.run(statement);
}

/**
 * The first takes format 1 to 2, and so on. A release adds one whenever it changes what is stored: the runtime's
 * own tables, the layout of resources, or the stored schema. test/fixtures/storage keeps a database of each format.
 */
const UPGRADES: readonly Task<void>[] = [
  async (sql): Promise<void> => {
    await create(sql, SINCE_2);
    await adoptTenants(sql, Date.now());
  },
];

export const STORAGE_FORMAT = UPGRADES.length + 1;

/** In `nf_meta`, the start of the keys that say which servers may write. An upgrade ends them all. */
export const STANDING = `standing ${STORAGE_FORMAT} `;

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

/** The value under `key`, which is `value` if no node has put one there before. */
export async function keepMeta(database: Database, key: string, value: string): Promise<string> {
  const kept = await readMeta(database.reader, key);
  if (kept !== undefined) return kept;
  await database.write((sql) =>
    sql.run("INSERT INTO nf_meta (key, value) VALUES (?, ?) ON CONFLICT (key) DO NOTHING", [key, value]),
  );
  return (await readMeta(database.reader, key)) ?? value;
}

export function deleteMeta(sql: Sql, key: string): Promise<void> {
  return sql.send("DELETE FROM nf_meta WHERE key = ?", [key]);
}

/** The entries whose keys start with `prefix`, in order, by the rest of their keys. */
export async function listMeta(sql: Sql, prefix: string): Promise<Map<string, string>> {
  const rows = await sql.rows("SELECT key, value FROM nf_meta WHERE key LIKE ? ORDER BY key", [`${prefix}%`]);
  return new Map(rows.map(([key, value]) => [String(key).slice(prefix.length), String(value)]));
}

async function checkMarks(sql: Sql, database: string, service: string): Promise<void> {
  const format = Number(await readMeta(sql, "format"));
  if (!Number.isInteger(format) || format < 1)
    throw new SetupError(
      `${database} is damaged: nf_meta does not name its storage format. Nothing was changed.`,
    );
  if (format > STORAGE_FORMAT) {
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
    `${database} holds tables that are not Ninefold's (${tables.slice(0, 3).join(", ")}). Use an empty database or, on PostgreSQL, an empty schema. Nothing was changed.`,
  );
}

/** Makes an empty database this service's. Another process may have got there first. */
export async function claimDatabase(sql: Sql, database: string, service: string): Promise<void> {
  const { types, tableOptions } = sql.dialect;
  await sql.run(
    `CREATE TABLE IF NOT EXISTS nf_meta (key ${types.text} PRIMARY KEY, value ${types.text} NOT NULL)${tableOptions}`,
  );
  if ((await readMeta(sql, "format")) !== undefined) return checkMarks(sql, database, service);
  await create(sql, [...SINCE_1, ...SINCE_2]);
  await writeMeta(sql, "format", String(STORAGE_FORMAT));
  await writeMeta(sql, "service", service);
}

/** Brings a database of an earlier storage format up to date, wholly or not at all. Without `allowed`, refuses it. */
export async function upgradeFormat(database: Database, allowed = true, upgrades = UPGRADES): Promise<void> {
  const listDue = async (sql: Sql): Promise<Task<void>[]> =>
    upgrades.slice(Number(await readMeta(sql, "format")) - 1);
  if ((await listDue(database.reader)).length === 0) return;
  if (!allowed) {
    throw new SetupError(
      `${database.name} has the storage format of an earlier release. To upgrade it, run migrate with the spec that it has now. Nothing was changed.`,
    );
  }
  await database.write(async (sql) => {
    const due = await listDue(sql);
    if (due.length === 0) return;
    for (const upgrade of due) await upgrade(sql);
    await writeMeta(sql, "format", String(upgrades.length + 1));
    await sql.run("DELETE FROM nf_meta WHERE key LIKE 'standing %'");
  });
}
