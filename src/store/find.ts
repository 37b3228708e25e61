// Loads records. What is large or many is measured first, so that it can be refused, or wait for memory.
import type { Observer } from "../core/model/observation.js";
import type { Condition, Query } from "../core/model/query.js";
import type { Resource, StoredRecord } from "../core/model/resource.js";
import type { Id } from "../core/model/value.js";
import { toWhere } from "./conditions.js";
import { COUNT, quoteName, type Cell, type Row, type Sql } from "./database.js";
import { listRows } from "./pages.js";
import { statementsOf, type Reads } from "./statements.js";

/** Hears what a piece of work loads, and throws to stop it. */
export interface Meter {
  /** How many more records it may load. */
  readonly room: number;
  load(records: number, bytes: number): void;
  /** One of those records takes so many bytes more, once it is parsed. */
  swell(bytes: number): void;
  /** `known` gives the part of what was loaded, from 0 to 1, that the work had already. */
  reload<T>(load: () => Promise<T>, known: (loaded: T) => number): Promise<T>;
  checkTime(): void;
  /** The same, and lets other work run if it is time to. */
  breathe(): Promise<void> | undefined;
}

export const UNMETERED: Meter = {
  room: Number.MAX_SAFE_INTEGER - 1,
  load: (): void => undefined,
  swell: (): void => undefined,
  reload: (load) => load(),
  checkTime: (): void => undefined,
  breathe: (): undefined => undefined,
};

/** One tenant's records, for one piece of work. */
export interface Source {
  readonly sql: Sql;
  readonly tenant: string;
  readonly meter: Meter;
}

/** More rows than this are counted before they are read. */
const MOST_UNCOUNTED = 500;

function swell(meter: Meter, resource: Resource, rows: readonly Row[]): void {
  const { excess } = statementsOf(resource);
  for (const row of rows) meter.swell(excess(row));
}

async function decodeAll(
  { sql, meter }: Source,
  resource: Resource,
  rows: readonly Row[],
): Promise<StoredRecord[]> {
  const { decode, isLarge } = statementsOf(resource);
  const records: StoredRecord[] = [];
  swell(meter, resource, rows);
  for (const row of rows)
    if (records.push(decode(row, sql.vault)) % MOST_UNCOUNTED === 0 || isLarge(row)) await meter.breathe();
  return records;
}

/** Meters the rows of a glance, and tells whether they are whole. */
function weigh(meter: Meter, resource: Resource, rows: readonly Row[]): boolean {
  const { sizeOf, isLarge } = statementsOf(resource);
  let bytes = 0;
  for (const row of rows) bytes += sizeOf(row);
  meter.load(rows.length, bytes);
  return !rows.some(isLarge);
}

function readRow(
  sql: Sql,
  reads: Reads,
  { name }: Resource,
  tenant: string,
  id: Id,
  timed: boolean,
): Promise<Row[]> {
  return timed
    ? reads.findTimed.rows(sql, [tenant, name, String(id), tenant, id])
    : reads.find.rows(sql, [tenant, id]);
}

/** Starts the read that `findRecord` begins with. */
export function foreseeRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  id: Id,
  timed: boolean,
): Promise<unknown> {
  return readRow(sql, statementsOf(resource).glance(sql.dialect), resource, tenant, id, timed);
}

export interface Found {
  readonly record: StoredRecord;
  /** If it was asked for: a time before which none of its timers is due. */
  readonly quietUntil: number;
}

export async function findRecord(
  { sql, tenant, meter }: Source,
  resource: Resource,
  id: Id,
  timed = false,
): Promise<Found | undefined> {
  const { glance, whole, decode } = statementsOf(resource);
  let rows = await readRow(sql, glance(sql.dialect), resource, tenant, id, timed);
  if (!weigh(meter, resource, rows)) rows = await readRow(sql, whole, resource, tenant, id, timed);
  swell(meter, resource, rows);
  const [row] = rows;
  return (
    row && { record: decode(row, sql.vault), quietUntil: ((timed ? row.at(-1) : null) ?? Infinity) as number }
  );
}

/** Starts the read that `findEvery` begins with. */
export function foreseeEvery(sql: Sql, resource: Resource, tenant: string): Promise<Row[]> {
  return statementsOf(resource).glance(sql.dialect).findAll.rows(sql, [tenant]);
}

/** All of the tenant's, of a resource whose records have a limit of their own. */
export async function findEvery(source: Source, resource: Resource): Promise<StoredRecord[]> {
  const { sql, tenant, meter } = source;
  const rows = await foreseeEvery(sql, resource, tenant);
  if (rows.length === 0) return [];
  const isWhole = weigh(meter, resource, rows);
  return decodeAll(
    source,
    resource,
    isWhole ? rows : await statementsOf(resource).whole.findAll.rows(sql, [tenant]),
  );
}

/** The records that a WHERE clause selects, in an `order` if that is given. */
export async function findWhere(
  source: Source,
  resource: Resource,
  where: string,
  parameters: readonly Cell[],
  { order, limit = Infinity }: { readonly order?: string; readonly limit?: number },
): Promise<StoredRecord[]> {
  const { sql, meter } = source;
  const { glance, whole, size, table } = statementsOf(resource);
  const read = ({ select }: Reads, most: number): Promise<Row[]> =>
    sql.rows(`${select} ${where}${order ? ` ORDER BY ${order}` : ""} LIMIT ${COUNT}`, [...parameters, most]);
  const most = Math.min(limit, meter.room + 1);
  let rows = await read(glance(sql.dialect), Math.min(limit, MOST_UNCOUNTED + 1));
  if (rows.length > MOST_UNCOUNTED) {
    const sizes = `SELECT ${size} AS nf_size FROM ${quoteName(table.name)} ${where} LIMIT ${COUNT}`;
    const [[count, bytes] = []] = await sql.rows(`SELECT COUNT(*), SUM(nf_size) FROM (${sizes}) nf_sizes`, [
      ...parameters,
      most,
    ]);
    meter.load(Number(count), Number(bytes));
    rows = await read(whole, most);
    // Outside a write, more may have come since they were counted.
    meter.load(Math.max(0, rows.length - Number(count)), 0);
  } else if (!weigh(meter, resource, rows)) {
    rows = await read(whole, most);
  }
  return decodeAll(source, resource, rows);
}

/** The records that match, in no particular order. */
export function findRecords(
  source: Source,
  resource: Resource,
  condition: Condition,
  limit?: number,
): Promise<StoredRecord[]> {
  const parameters: Cell[] = [];
  const where = toWhere(
    source.tenant,
    condition,
    statementsOf(resource).table,
    source.sql.dialect,
    parameters,
  );
  return findWhere(source, resource, where, parameters, { limit });
}

/** The ids of some records that match. */
export async function listIds(
  { sql, tenant }: Source,
  resource: Resource,
  condition: Condition,
  limit: number,
): Promise<Id[]> {
  if (condition === false) return [];
  const { table } = statementsOf(resource);
  const parameters: Cell[] = [];
  const where = toWhere(tenant, condition, table, sql.dialect, parameters);
  const text = `SELECT ${quoteName(resource.id.field)} FROM ${quoteName(table.name)} ${where} LIMIT ${COUNT}`;
  return (await sql.rows(text, [...parameters, limit])).flat() as Id[];
}

/** The size of each of these records that exists, with the record unless it is large. */
export async function glanceAt(
  { sql, tenant }: Source,
  resource: Resource,
  ids: readonly Id[],
): Promise<Map<Id, { readonly bytes: number; readonly record?: StoredRecord }>> {
  const { glance, table, sizeOf, excess, isLarge, decode } = statementsOf(resource);
  const { field } = resource.id;
  const parameters: Cell[] = [];
  const where = toWhere(tenant, { op: "in", field, values: ids }, table, sql.dialect, parameters);
  const idAt = [...resource.fields.keys()].indexOf(field);
  const rows = await sql.rows(`${glance(sql.dialect).select} ${where}`, parameters);
  return new Map(
    rows.map((row) => [
      row[idAt] as Id,
      { bytes: sizeOf(row) + excess(row), record: isLarge(row) ? undefined : decode(row, sql.vault) },
    ]),
  );
}

export interface Page {
  readonly records: StoredRecord[];
  /** In the direction of travel. */
  readonly hasMore: boolean;
  readonly bytes: number;
}

/** One page. It ends early rather than hold more than `room` bytes, but never before its first record. */
export async function findPage(
  source: Source & { readonly observe: Observer },
  resource: Resource,
  query: Query,
  room = Infinity,
): Promise<Page> {
  const { sql, tenant, meter, observe } = source;
  const { glance, whole, sizeOf, isLarge } = statementsOf(resource);
  const backwards = query.before !== undefined;
  const read = ({ selected }: Reads, limit: number): Promise<Row[]> =>
    listRows(sql, resource, tenant, { ...query, limit }, { selected, observe });
  const seen = await read(glance(sql.dialect), query.limit + 1);
  let [count, bytes, isWhole] = [0, 0, true];
  for (const row of backwards ? seen.toReversed() : seen) {
    if (count === query.limit || (count > 0 && bytes + sizeOf(row) > room)) break;
    count++;
    bytes += sizeOf(row);
    isWhole &&= !isLarge(row);
  }
  meter.load(count, bytes);
  const rows = isWhole
    ? seen.slice(...(backwards ? [seen.length - count] : [0, count]))
    : await read(whole, count);
  let records = await decodeAll(source, resource, rows);
  if (query.order.relevance !== undefined)
    records = records.map((record, at) => ({ ...record, rank: rows[at]?.at(-1) as number }));
  return { records, hasMore: seen.length > count, bytes };
}

/** Whether any tenant has one. */
export async function hasRecords(sql: Sql, resource: Resource): Promise<boolean> {
  return (await sql.rows(`SELECT 1 FROM ${quoteName(statementsOf(resource).table.name)} LIMIT 1`)).length > 0;
}
