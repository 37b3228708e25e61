import { LRUCache } from "lru-cache";
import { mustGet } from "../core/model/model.js";
import { once } from "../core/model/once.js";
import { allOf, type Condition, type Query } from "../core/model/query.js";
import { idOf, type Resource, type StoredRecord } from "../core/model/resource.js";
import type { Id, Value } from "../core/model/value.js";
import { toSql } from "./conditions.js";
import { COUNT, placeholders, quoteName, type Cell, type Extent, type Row, type Sql } from "./database.js";
import { narrowTo, operandOf, orderBy } from "./indexes.js";
import { decoderOf, REVISION, SEQ, tableOf, TENANT, type Column, type Table } from "./layout.js";
import { FIRST_DUE } from "./timers.js";
import { isSealed, type Vault } from "./vault.js";

interface Update {
  readonly byId: string;
  readonly bySeq: string;
  readonly columns: readonly Column[];
}

/** For each resource. Clients choose the mix of fields. */
const MOST_UPDATES = 100;

/** What is worked out once for each resource. */
interface Statements {
  readonly table: Table;
  /** Selects whole records of one tenant; more conditions can follow. */
  readonly select: string;
  readonly find: string;
  /** With one more column: when the first of the record's timers is due. */
  readonly findTimed: string;
  readonly insert: string;
  readonly whereId: string;
  /** By the fields that they write. */
  readonly updates: LRUCache<string, Update>;
  readonly decode: (row: Row, vault: Vault) => StoredRecord;
}

function prepare(resource: Resource): Statements {
  const table = tableOf(resource);
  const name = quoteName(table.name);
  const fields = [...resource.fields.values()].map((field) => ({
    name: field.name,
    sealed: isSealed(field),
    decode: decoderOf(field.type),
  }));
  const columns = `${fields.map((field) => quoteName(field.name)).join(", ")}, ${SEQ}, ${REVISION}`;
  const whereId = `WHERE ${TENANT} = ? AND ${quoteName(resource.id.field)} = ?`;
  const written = [TENANT, REVISION, ...table.columns.map((column) => quoteName(column.name))];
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
    select: `SELECT ${columns} FROM ${name} WHERE ${TENANT} = ?`,
    find: `SELECT ${columns} FROM ${name} ${whereId}`,
    findTimed: `SELECT ${columns}, ${FIRST_DUE} FROM ${name} ${whereId}`,
    insert: `INSERT INTO ${name} (${written.join(", ")}) VALUES (${placeholders(written.length)})`,
    whereId,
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

function extentOf({ name }: Resource, id?: Id): Extent {
  return { area: name, key: id === undefined ? id : String(id) };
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
  const extent = extentOf(resource, id);
  return timed
    ? sql.rows(findTimed, [tenant, resource.name, String(id), tenant, id], extent)
    : sql.rows(find, [tenant, id], extent);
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
  const { select, table } = statementsOf(resource);
  const parameters: Cell[] = [tenant];
  const matching = where === true ? select : `${select} AND ${toSql(where, table, sql.dialect, parameters)}`;
  const text = limit === undefined ? matching : `${matching} LIMIT ${limit}`;
  // A condition may reach into other tables.
  const extent = where === true ? extentOf(resource) : undefined;
  return sql.rows(text, parameters, extent);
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

export async function countMatches(
  sql: Sql,
  resource: Resource,
  tenant: string,
  where: Condition,
): Promise<number> {
  const { table } = statementsOf(resource);
  const parameters: Cell[] = [tenant];
  const text = `SELECT COUNT(*) FROM ${quoteName(table.name)} WHERE ${TENANT} = ? AND ${toSql(where, table, sql.dialect, parameters)}`;
  return Number((await sql.rows(text, parameters))[0]?.[0]);
}

/**
 * One page. Records without the sort field come last in both directions; they are read by a second
 * statement, so that each of the two can walk an index.
 */
export async function listRecords(
  sql: Sql,
  resource: Resource,
  tenant: string,
  query: Query,
): Promise<StoredRecord[]> {
  const { select, table, decode } = statementsOf(resource);
  const { order, limit, offset = 0 } = query;
  const backwards = query.before !== undefined;
  const from = query.before ?? query.after;
  const shared: Cell[] = [tenant];
  const matching = `${select} AND ${toSql(query.where, table, sql.dialect, shared)}`;
  const [direction, beyond] =
    order.descending === backwards ? (["ASC", ">"] as const) : (["DESC", "<"] as const);
  const read = async (
    where: string,
    parameters: Cell[],
    by: string,
    count: number,
    skip = 0,
  ): Promise<StoredRecord[]> => {
    if (count === 0) return [];
    const text = `${matching}${where} ORDER BY ${by}${SEQ} ${direction} LIMIT ${COUNT}${skip > 0 ? ` OFFSET ${COUNT}` : ""}`;
    return (await sql.rows(text, [...shared, ...parameters, count, ...(skip > 0 ? [skip] : [])])).map((row) =>
      decode(row, sql.vault),
    );
  };
  const readBySeq = (
    where: string,
    seq: number | undefined,
    count: number,
    skip = 0,
  ): Promise<StoredRecord[]> =>
    seq === undefined
      ? read(where, [], "", count, skip)
      : read(`${where} AND ${SEQ} ${beyond} ?`, [seq], "", count, skip);
  const inOrder = (records: StoredRecord[]): StoredRecord[] => (backwards ? records.toReversed() : records);

  const compared = mustGet(table.compared, order.field);
  const { name, field, encode } = compared;
  if (resource.commitOrdered === true && field.role === "created")
    return inOrder(await readBySeq("", from?.seq, limit, offset));
  const operand = operandOf(sql.dialect, compared);
  const [isSet, isUnset] = [` AND ${operand} IS NOT NULL`, ` AND ${operand} IS NULL`];
  const by = orderBy(sql.dialect, compared, direction);
  const readBeyond = (cell: Cell, seq: number): Promise<StoredRecord[]> => {
    const cells: Cell[] = [];
    const narrow = narrowTo(sql.dialect, compared, beyond, cell, cells);
    return read(
      ` AND ${narrow}(${quoteName(name)}, ${SEQ}) ${beyond} (?, ?)`,
      [...cells, cell, seq],
      by,
      limit,
    );
  };
  if (from !== undefined && from.value === undefined) {
    const unset = await readBySeq(isUnset, from.seq, limit);
    return backwards ? inOrder([...unset, ...(await read(isSet, [], by, limit - unset.length))]) : unset;
  }
  const set = await (from?.value === undefined
    ? read(isSet, [], by, limit, offset)
    : readBeyond(encode(from.value), from.seq));
  if (set.length === limit || field.role !== "data" || backwards) return inOrder(set);
  const skipped =
    offset === 0 || set.length > 0
      ? offset
      : await countMatches(sql, resource, tenant, allOf([query.where, { op: "set", field: field.name }]));
  return [...set, ...(await readBySeq(isUnset, undefined, limit - set.length, offset - skipped))];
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
  return sql.send(insert, parameters, extentOf(resource, idOf(resource, record.values)));
}

function updateOf(resource: Resource, changed: readonly string[]): Update {
  const { table, whereId, updates } = statementsOf(resource);
  const key = changed.join("\0");
  let update = updates.get(key);
  if (update === undefined) {
    const columns = table.columns.filter((column) => changed.includes(column.field.name));
    const assignments = columns.map((column) => `, ${quoteName(column.name)} = ?`).join("");
    const start = `UPDATE ${quoteName(table.name)} SET ${REVISION} = ?${assignments}`;
    update = { byId: `${start} ${whereId}`, bySeq: `${start} ${whereId} AND ${SEQ} = ?`, columns };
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
  return sql.send(record.seq > 0 ? bySeq : byId, parameters, extentOf(resource, id));
}

export async function deleteRecord(sql: Sql, resource: Resource, tenant: string, id: Id): Promise<void> {
  const { table, whereId } = statementsOf(resource);
  await sql.send(`DELETE FROM ${quoteName(table.name)} ${whereId}`, [tenant, id], extentOf(resource, id));
}
