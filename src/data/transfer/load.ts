import type { z } from "zod";
import { runMigration } from "../migrate/migrate.js";
import { CONVERSIONS, encodeSchema, fingerprintOf } from "../migrate/schema.js";
import { SetupError } from "../../core/model/errors.js";
import { isObject, type JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import {
  hasSequence,
  listDataTables,
  raiseSequence,
  readSequence,
  respell,
  TENANT_TABLE,
  type CatalogueTable,
} from "../../store/catalogue.js";
import { raiseCount, shortenKey, type CountKey } from "../../store/counters.js";
import type { Database, Row, Sql } from "../../store/database.js";
import { doubtProfiles } from "../../store/directory.js";
import type { FileStore } from "../../store/files/store.js";
import { STORAGE_FORMAT, writeMeta } from "../../store/format.js";
import { findOccupied } from "../../store/tenant-rows.js";
import { adoptTenants, forgetTenants } from "../../store/tenants.js";
import { SEQ, tableName } from "../../store/layout.js";
import { checkKeys, readKeyIds, VAULT_MARK } from "../../store/vault-mark.js";
import {
  checkMigrated,
  DROPPED,
  End,
  EXPORT_FORMAT,
  Header,
  startDigest,
  TableStart,
  type Progress,
} from "./format.js";
import { FileLoad } from "./files.js";
import { BadLine, readLines, type Line } from "./lines.js";
import { checkRelations, RowLines, type Stored } from "./relations.js";
import { createRowReader } from "./rows.js";
import { Inserter } from "./target.js";
import { forgetName, isOwnRow, listStrays } from "./tenant.js";
import { createValueCheck } from "./values.js";
import { Verdict } from "./verdict.js";

export interface LoadOptions {
  /** Names the input in messages. */
  readonly source?: string;
  readonly progress?: Progress;
  /** Stores rows that break the spec's rules, with warnings. */
  readonly allowInvalid?: boolean;
  /** Needed where the spec has files. */
  readonly files?: FileStore;
}

export interface Loaded {
  readonly rows: number;
  /** The rows had to be numbered after those of other tenants, so cursors from before no longer hold. */
  readonly renumbered: boolean;
  /** Of rows that were stored although they break a rule, and of members without an account. */
  readonly warnings: readonly string[];
}

/** One table's part of the file. */
interface Section {
  readonly name: string;
  /** What is added to its row numbers. */
  readonly offset: number;
  /** Tells whether it is time to flush. */
  add(row: JsonObject, line: number): boolean;
  flush(): Promise<void>;
  finish(): Promise<void>;
}

interface Job {
  readonly sql: Sql;
  readonly model: Model;
  readonly tenant: string | undefined;
  /** Those that the file has not come to yet. */
  readonly tables: Map<string, CatalogueTable>;
  readonly progress: Progress | undefined;
  readonly verdict: Verdict;
  readonly files: FileLoad | undefined;
  /** The resources that it has come to. */
  readonly stored: Stored[];
}

const SAME_SPEC = "Load it with the spec and the release that it was exported with, and migrate afterwards.";

function readHeader(line: Line | undefined, model: Model): z.infer<typeof Header> {
  if (line === undefined) throw new BadLine(1, "the file is empty.");
  const header = Header.safeParse(line.content).data;
  if (header === undefined)
    throw new BadLine(line.number, 'it is not the header that "ninefold export" writes.');
  // Later storage formats have only added to what an export holds.
  if (header.ninefold_export !== EXPORT_FORMAT || header.storage_format > STORAGE_FORMAT)
    throw new BadLine(line.number, `another release of Ninefold wrote this file. ${SAME_SPEC}`);
  if (header.service !== model.service.name)
    throw new BadLine(
      line.number,
      `this is an export of "${header.service}", and the spec is "${model.service.name}".`,
    );
  if (header.schema !== fingerprintOf(encodeSchema(model)))
    throw new BadLine(
      line.number,
      `its rows are in the shape of another spec than ${model.file}. ${SAME_SPEC}`,
    );
  return header;
}

function takeTable({ tables }: Job, name: string, columns: readonly string[], line: number): CatalogueTable {
  const stored = tables.get(name);
  if (stored === undefined)
    throw new BadLine(
      line,
      `the table ${name} is not in this database, or came earlier in the file. ${SAME_SPEC}`,
    );
  tables.delete(name);
  // Release 0.1.0 had no schedules.
  const lacking = name === "nf_timer" && !columns.includes("done_until") ? "done_until" : undefined;
  const table = { ...stored, columns: stored.columns.filter((column) => column.name !== lacking) };
  const names = table.columns.map((column) => column.name);
  const odd = [...names, ...columns].find((one) => names.includes(one) !== columns.includes(one));
  if (odd === undefined) return table;
  throw new BadLine(
    line,
    `${name}.${odd} is only in the ${names.includes(odd) ? "database" : "file"}. ${SAME_SPEC}`,
  );
}

/** Release 0.1.0 stored a count under a key of any length, which PostgreSQL cannot. */
function findLongCount(table: string, cells: Row): [CountKey, number] | undefined {
  if (table !== "nf_counter") return undefined;
  const key = cells.slice(0, 4) as unknown as CountKey;
  const short = shortenKey(key);
  return short === key ? undefined : [short, cells[4] as number];
}

async function openSection(job: Job, { number, content }: Line): Promise<Section> {
  const { sql, model, tenant } = job;
  const start = TableStart.safeParse(content).data;
  if (start === undefined)
    throw new BadLine(number, "it is not a row, the start of a table or the end line.");
  // Release 0.1.0 exported PostgreSQL's own names.
  const spelt = start.columns.map(respell(model));
  const table = takeTable(job, respell(model)(start.table), spelt, number);
  const { name, columns } = table;
  const resource = [...model.resources.values()].find((candidate) => tableName(candidate.name) === name);
  const labels = columns.map((column) => start.columns[spelt.indexOf(column.name)] ?? "");
  const readRow = createRowReader(table, labels, resource);
  const checkValues = resource && createValueCheck(table, resource, sql.vault, job.verdict);
  const inserter = new Inserter(sql, table);
  const counts = hasSequence(table);
  const offset =
    counts && (await findOccupied(sql, [table])) !== undefined ? await readSequence(sql, name) : 0;
  const seq = columns.findIndex((column) => column.name === SEQ);
  const [lines, longCounts] = [new RowLines(), new Array<[CountKey, number]>()];
  if (resource !== undefined) job.stored.push({ table, resource, lines });
  return {
    name: start.table,
    offset,
    add: (row: JsonObject, line: number): boolean => {
      const cells = readRow(row, line);
      if (tenant !== undefined && !isOwnRow(name, row, tenant))
        throw new BadLine(
          line,
          `the file is an export of the tenant "${tenant}", and this row is another's.`,
        );
      if (resource !== undefined) job.files?.relabel(table, resource, cells, line);
      checkValues?.(cells, line);
      if (counts) lines.add((cells[seq] = Number(cells[seq]) + offset), line);
      const long = findLongCount(name, cells);
      if (long !== undefined) longCounts.push(long);
      return long === undefined && inserter.add(line, cells);
    },
    flush: (): Promise<void> => inserter.flush(),
    finish: async (): Promise<void> => {
      await inserter.flush();
      for (const [key, value] of longCounts) await raiseCount(sql, key, value);
      if (counts) await raiseSequence(sql, name, offset + (start.sequence ?? 0));
    },
  };
}

async function loadLines(job: Job, lines: AsyncIterable<Line>): Promise<Loaded> {
  let section: Section | undefined;
  let end: z.infer<typeof End>["end"] | undefined;
  let [rows, last, renumbered] = [0, 1, false];
  const digest = startDigest();
  for await (const line of lines) {
    const { number, text, content } = line;
    if (end !== undefined) throw new BadLine(number, "nothing may follow the end line.");
    last = number;
    if ("row" in content) {
      if (section === undefined || content.table !== section.name || !isObject(content.row))
        throw new BadLine(
          number,
          'a row needs "row" to be an object, and "table" to be the table last started.',
        );
      rows++;
      digest.update(`${text}\n`);
      renumbered ||= section.offset > 0;
      if (!section.add(content.row, number)) continue;
      await section.flush();
      job.progress?.(section.name, rows);
      continue;
    }
    await section?.finish();
    end = End.safeParse(content).data?.end;
    if (end === undefined) section = await openSection(job, line);
    else if (end.rows !== rows)
      throw new BadLine(number, `the export had ${end.rows} rows, and the file has ${rows}.`);
  }
  if (end === undefined)
    throw new BadLine(last, "the file stops here without its end line, so it was cut short.");
  const edited = end.digest !== undefined && end.digest !== digest.digest("hex");
  await checkRelations({ ...job, edited }, job.stored, (table) => job.progress?.(table, rows));
  const strays = job.tenant === undefined ? [] : await listStrays(job.sql, job.model, job.tenant);
  return { rows, renumbered, warnings: [...job.verdict.listWarnings(), ...strays] };
}

/** A tenant of which only its name is left is in nobody's way. */
async function findData(sql: Sql, model: Model, tenant?: string): Promise<string | undefined> {
  const tables = (await listDataTables(sql, model)).filter(({ name }) => name !== TENANT_TABLE);
  return findOccupied(sql, tables, tenant);
}

async function checkVacant(
  sql: Sql,
  database: string,
  model: Model,
  tenant: string | undefined,
): Promise<void> {
  const table = await findData(sql, model, tenant);
  if (table === undefined) return;
  const problem =
    tenant === undefined
      ? `is not empty (${table} has rows), and a whole export needs an empty database`
      : `has the tenant "${tenant}" already (in ${table})`;
  throw new SetupError(`${database} ${problem}. Nothing was changed.`);
}

/** Stores an export in one transaction: all of it or nothing. Other writes wait meanwhile. */
export async function loadData(
  database: Database,
  model: Model,
  input: AsyncIterable<Buffer>,
  { source = "The export", progress, allowInvalid = false, files: store }: LoadOptions = {},
): Promise<Loaded> {
  const lines = readLines(input);
  const files = store && new FileLoad(database, store);
  try {
    const first = await lines.next();
    const { tenant, keys, dropped, conversions } = readHeader(
      first.done === true ? undefined : first.value,
      model,
    );
    checkKeys(database.reader.vault, keys, source);
    await checkVacant(database.reader, database.name, model, tenant);
    const isEmpty = (await findData(database.reader, model)) === undefined;
    if (isEmpty) await runMigration(database, model, { revert: true });
    await checkMigrated(database.reader, database.name, model);
    const rows = (await files?.read(lines)) ?? lines;
    let begun = false;
    return await database.write(async (sql) => {
      // The input can be read only once.
      if (begun) throw new SetupError("The database broke off the load. Nothing was changed. Run it again.");
      begun = true;
      await checkVacant(sql, database.name, model, tenant);
      await checkMigrated(sql, database.name, model);
      for (const name of dropped) await writeMeta(sql, DROPPED + name, "");
      if (isEmpty && conversions !== undefined) await writeMeta(sql, CONVERSIONS, conversions);
      const keyIds = new Set([...(await readKeyIds(sql)), ...keys]);
      if (keyIds.size > 0) await writeMeta(sql, VAULT_MARK, [...keyIds].join(","));
      const tables = new Map((await listDataTables(sql, model)).map((table) => [table.name, table]));
      const verdict = new Verdict(allowInvalid);
      await forgetTenants(sql, tenant);
      if (tenant !== undefined) await forgetName(sql, model, tenant);
      const loaded = await loadLines(
        { sql, model, tenant, tables, progress, verdict, files, stored: [] },
        rows,
      );
      await files?.attach(sql);
      await doubtProfiles(sql, model);
      if (tables.has(TENANT_TABLE)) await adoptTenants(sql, Date.now());
      return loaded;
    });
  } catch (error) {
    if (!(error instanceof BadLine)) throw error;
    throw new SetupError(`${source}, line ${error.line}: ${error.message} Nothing was changed.`);
  } finally {
    await lines.return(undefined);
    await files?.close();
  }
}
