import type { z } from "zod";
import { CONVERSIONS, encodeSchema, fingerprintOf } from "../migrate/schema.js";
import { DIRECTORY } from "../../core/model/accounts.js";
import { SetupError } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { isDeleted } from "../../core/model/tenants.js";
import { hasSequence, listDataTables, readSequence } from "../../store/catalogue.js";
import { traitsOf, type Database, type Row, type Sql, type Task } from "../../store/database.js";
import { readStanding } from "../../store/fence.js";
import { withHold } from "../../store/files/holds.js";
import type { FileStore } from "../../store/files/store.js";
import { writeFiles } from "./files.js";
import { listMeta, readMeta, STORAGE_FORMAT } from "../../store/format.js";
import { findOccupied } from "../../store/tenant-rows.js";
import { readStatus } from "../../store/tenants.js";
import { readKeyIds } from "../../store/vault-mark.js";
import {
  checkMigrated,
  DROPPED,
  EXPORT_FORMAT,
  startDigest,
  type End,
  type Header,
  type Progress,
  type TableStart,
} from "./format.js";
import { readOwnPages } from "./tenant.js";

export interface ExportOptions {
  /** Only what this tenant owns. */
  readonly tenant?: string;
  readonly progress?: Progress;
  /** Needed where the spec has files. */
  readonly files?: FileStore;
}

function toLine(content: z.infer<typeof Header | typeof TableStart | typeof End>): string {
  return `${JSON.stringify(content)}\n`;
}

function toRowLines(table: string, columns: readonly string[], rows: readonly Row[]): string {
  const start = `{"table":${JSON.stringify(table)},"row":{`;
  const labels = columns.map((name) => `${JSON.stringify(name)}:`);
  let text = "";
  for (const row of rows)
    text += `${start}${labels.map((label, index) => label + JSON.stringify(row[index])).join(",")}}}\n`;
  return text;
}

async function writeHeader(sql: Sql, model: Model, tenant: string | undefined): Promise<string> {
  return toLine({
    ninefold_export: EXPORT_FORMAT,
    storage_format: STORAGE_FORMAT,
    service: model.service.name,
    schema: fingerprintOf(encodeSchema(model)),
    tenant,
    exported_at: new Date().toISOString(),
    keys: await readKeyIds(sql),
    dropped: [...(await listMeta(sql, DROPPED)).keys()],
    conversions: await readMeta(sql, CONVERSIONS),
  });
}

/** Writes all that a database holds at one moment, while it stays in use. Gives the number of rows. */
export async function exportData(
  database: Database,
  model: Model,
  write: (text: string) => Promise<void>,
  { tenant, progress, files }: ExportOptions = {},
): Promise<number> {
  if (tenant === DIRECTORY)
    throw new SetupError(`${DIRECTORY} is no tenant. Accounts are only in an export of everything.`);
  const digest = startDigest();
  const copy: Task<number> = async (sql) => {
    await checkMigrated(sql, database.name, model);
    if (tenant !== undefined && isDeleted(await readStatus(sql, tenant)))
      throw new SetupError(`The tenant "${tenant}" has been deleted, so there is nothing to export.`);
    const tables = await listDataTables(sql, model);
    if (tenant !== undefined && (await findOccupied(sql, tables, tenant)) === undefined)
      throw new SetupError(`${database.name} holds nothing of the tenant "${tenant}".`);
    await write(await writeHeader(sql, model, tenant));
    for await (const line of files ? writeFiles(sql, files, tenant) : []) await write(line);
    let rows = 0;
    for (const table of tables) {
      const columns = table.columns.map(({ name }) => name);
      const sequence = hasSequence(table) ? await readSequence(sql, table.name) : undefined;
      await write(toLine({ table: table.name, columns, sequence }));
      for await (const page of readOwnPages(sql, table, tenant)) {
        const text = toRowLines(table.name, columns, page);
        digest.update(text);
        await write(text);
        rows += page.length;
        progress?.(table.name, rows);
      }
    }
    return rows;
  };
  const total = await (files ? withHold(database, () => database.snapshot(copy)) : database.snapshot(copy));
  // A snapshot may show the columns that a table has now, and a converted one is empty in the rows of then.
  const standing = await readStanding(database.reader, fingerprintOf(encodeSchema(model)));
  if (standing === "retired" && !traitsOf(database.reader).snapshotsKeepColumns)
    throw new SetupError(
      `${database.name} was migrated while it was being exported. Export it again, with the spec that it has now.`,
    );
  await write(toLine({ end: { rows: total, digest: digest.digest("hex") } }));
  return total;
}
