import { LRUCache } from "lru-cache";
import type { Observer } from "../core/model/observation.js";
import { once } from "../core/model/once.js";
import type { Condition, Query } from "../core/model/query.js";
import { idOf, type Resource, type StoredRecord } from "../core/model/resource.js";
import type { Id, Value } from "../core/model/value.js";
import { toWhere } from "./conditions.js";
import { quoteName, type Cell, type Row, type Sql } from "./database.js";
import { KeyedTable, type Read, type Write } from "./keyed-table.js";
import { decoderOf, REVISION, SEQ, tableOf, TENANT, type Column, type Table } from "./layout.js";
import { listRows } from "./pages.js";
import { FIRST_DUE } from "./timers.js";
import { isSealed, type Vault } from "./vault.js";

interface Update {
  readonly byId: Write;
  readonly bySeq: Write;
  readonly columns: readonly Column[];
}

/** For each resource. Clients choose the mix of fields. */
const MOST_UPDATES = 100;

/** What is worked out once for each resource. */
interface Statements {
  readonly table: Table;
  readonly keyed: KeyedTable;
  /** Selects whole records; a WHERE clause follows. */
  readonly select: string;
  readonly find: Read;
  /** With one more column: when the first of the record's timers is due. */
  readonly findTimed: Read;
  readonly findAll: Read;
  readonly insert: Write;
  readonly remove: Write;
  /** By the fields that they write. */
  readonly updates: LRUCache<string, Update>;
  readonly decode: (row: Row, vault: Vault) => StoredRecord;
}

function prepare(resource: Resource): Statements {
  const table = tableOf(resource);
  const keyed = new KeyedTable(table.name, resource.id.field);
  const fields = [...resource.fields.values()].map((field) => ({
    name: field.name,
    sealed: isSealed(field),
    decode: decoderOf(field.type),
  }));
  const columns = [...fields.map(({ name }) => name), SEQ, REVISION];
  const byId = [TENANT, resource.id.field];
  const decode = (row: Row, vault: Vault): StoredRecord => {
    const values: Record<string, Value> = {};
    let index = 0;
    for (const field of fields) {
      const cell = row[index++] ?? null;
      if (cell === null) continue;
      values[field.name] = field.sealed
        ? vault.open(cell as string)
        : field.decode === undefined
          ? cell
          : field.decode(cell);
    }
    return { values, seq: row[index] as number, revision: row[index + 1] as number };
  };
  return {
    table,
    keyed,
    select: `SELECT ${columns.map(quoteName).join(", ")} FROM ${quoteName(table.name)}`,
    find: keyed.select(columns, byId),
    findTimed: keyed.select(columns, byId, FIRST_DUE),
    findAll: keyed.select(columns, [TENANT]),
    insert: keyed.insert([TENANT, REVISION, ...table.columns.map(({ name }) => name)]),
    remove: keyed.delete(byId),
    updates: new LRUCache({ max: MOST_UPDATES }),
    decode,
  };
}

export const statementsOf = once(prepare);

function toCell(sql: Sql, column: Column, record: StoredRecord): Cell {
  const value = record.values[column.member];
  if (value === undefined) return null;
  return column.sealed ? sql.vault.seal(value as string) : column.encode(value);
}

/** The row of one record, if any. With `timed`, it ends in a time before which none of its timers is due. */
export function readRow(
  sql: Sql,
  resource: Resource,
  tenant: string,
  id: Id,
  timed: boolean,
): Promise<Row[]> {
  const { find, findTimed } = statementsOf(resource);
  return timed
    ? findTimed.rows(sql, [tenant, resource.name, String(id), tenant, id])
    : find.rows(sql, [tenant, id]);
}

export function findRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  id: Id,
): Promise<StoredRecord | undefined> {
  const { decode } = statementsOf(resource);
  return readRow(sql, resource, tenant, id, false).then((rows) => rows[0] && decode(rows[0], sql.vault));
}

/** A record, and a time before which none of its timers is due. */
export function findTimedRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  id: Id,
): Promise<{ readonly record: StoredRecord; readonly quietUntil: number } | undefined> {
  const { decode } = statementsOf(resource);
  return readRow(sql, resource, tenant, id, true).then(
    ([row]) => row && { record: decode(row, sql.vault), quietUntil: (row.at(-1) ?? Infinity) as number },
  );
}

/** The rows that match, in no particular order. */
export function readRows(
  sql: Sql,
  resource: Resource,
  tenant: string,
  where: Condition,
  limit?: number,
): Promise<Row[]> {
  const { select, findAll, table } = statementsOf(resource);
  if (where === true && limit === undefined) return findAll.rows(sql, [tenant]);
  const parameters: Cell[] = [];
  const matching = `${select} ${toWhere(tenant, where, table, sql.dialect, parameters)}`;
  return sql.rows(limit === undefined ? matching : `${matching} LIMIT ${limit}`, parameters);
}

/** The same, as records. */
export function findRecords(
  sql: Sql,
  resource: Resource,
  tenant: string,
  where: Condition,
  limit?: number,
): Promise<StoredRecord[]> {
  const { decode } = statementsOf(resource);
  return readRows(sql, resource, tenant, where, limit).then((rows) =>
    rows.map((row) => decode(row, sql.vault)),
  );
}

/** Whether any tenant has one. */
export async function hasRecords(sql: Sql, resource: Resource): Promise<boolean> {
  return (await sql.rows(`SELECT 1 FROM ${quoteName(tableOf(resource).name)} LIMIT 1`)).length > 0;
}

export async function listRecords(
  sql: Sql,
  resource: Resource,
  tenant: string,
  query: Query,
  observe: Observer,
): Promise<StoredRecord[]> {
  const { select, decode } = statementsOf(resource);
  return (await listRows(sql, resource, tenant, query, { select, observe })).map((row) =>
    decode(row, sql.vault),
  );
}

export function insertRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  record: StoredRecord,
): Promise<void> {
  const { insert, table } = statementsOf(resource);
  const parameters: Cell[] = [tenant, record.revision];
  for (const column of table.columns) parameters.push(toCell(sql, column, record));
  return insert.send(sql, parameters);
}

function updateOf(resource: Resource, changed: readonly string[]): Update {
  const { table, keyed, updates } = statementsOf(resource);
  const key = changed.join("\0");
  let update = updates.get(key);
  if (update === undefined) {
    const columns = table.columns.filter((column) => changed.includes(column.field.name));
    const written = [REVISION, ...columns.map(({ name }) => name)];
    const byId = [TENANT, resource.id.field];
    update = { byId: keyed.update(written, byId), bySeq: keyed.update(written, [...byId, SEQ]), columns };
    updates.set(key, update);
  }
  return update;
}

/** Writes only the `changed` fields, which spares the indexes of the others. */
export function updateRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  record: StoredRecord,
  changed: readonly string[],
): Promise<void> {
  const { byId, bySeq, columns } = updateOf(resource, changed);
  const id = idOf(resource, record.values);
  const parameters: Cell[] = [record.revision];
  for (const column of columns) parameters.push(toCell(sql, column, record));
  parameters.push(tenant, id);
  // Its place spares a search of the index. A record that this transaction has just made does not know it.
  if (record.seq > 0) parameters.push(record.seq);
  return (record.seq > 0 ? bySeq : byId).send(sql, parameters);
}

export function deleteRecord(sql: Sql, resource: Resource, tenant: string, id: Id): Promise<void> {
  return statementsOf(resource).remove.send(sql, [tenant, id]);
}
