import { mustGet } from "../model/model.js";
import type { Condition, Query } from "../model/query.js";
import { idOf, type Resource, type StoredRecord } from "../model/resource.js";
import type { Id, Value } from "../model/value.js";
import { toSql } from "./conditions.js";
import { placeholders, quoteName, type Cell, type Row, type Sql } from "./database.js";
import { decoderOf, REVISION, SEQ, tableOf, TENANT, type Column, type Table } from "./layout.js";

/** What is worked out once for each resource. */
interface Statements {
  readonly table: Table;
  /** Selects whole records of one tenant; more conditions can follow. */
  readonly select: string;
  readonly find: string;
  readonly insert: string;
  readonly whereId: string;
  readonly decode: (row: Row) => StoredRecord;
}

function prepare(resource: Resource): Statements {
  const table = tableOf(resource);
  const name = quoteName(table.name);
  const fields = [...resource.fields.values()].map((field) => ({
    name: field.name,
    decode: decoderOf(field.type),
  }));
  const select = `SELECT ${fields.map((field) => quoteName(field.name)).join(", ")}, ${SEQ}, ${REVISION} FROM ${name} WHERE ${TENANT} = ?`;
  const written = [TENANT, REVISION, ...table.columns.map((column) => quoteName(column.name))];
  const decode = (row: Row): StoredRecord => {
    const values: Record<string, Value> = {};
    let index = 0;
    for (const field of fields) {
      const cell = row[index++] ?? null;
      if (cell !== null) values[field.name] = field.decode === undefined ? cell : field.decode(cell);
    }
    return { values, seq: row[index] as number, revision: row[index + 1] as number };
  };
  return {
    table,
    select,
    find: `${select} AND ${quoteName(resource.id.field)} = ?`,
    insert: `INSERT INTO ${name} (${written.join(", ")}) VALUES (${placeholders(written.length)})`,
    whereId: `WHERE ${TENANT} = ? AND ${quoteName(resource.id.field)} = ?`,
    decode,
  };
}

const prepared = new WeakMap<Resource, Statements>();

function statementsOf(resource: Resource): Statements {
  let statements = prepared.get(resource);
  if (statements === undefined) prepared.set(resource, (statements = prepare(resource)));
  return statements;
}

function toCell(column: Column, record: StoredRecord): Cell {
  const value = record.values[column.field.name];
  return value === undefined ? null : column.encode(value);
}

export async function findRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  id: Id,
): Promise<StoredRecord | undefined> {
  const { find, decode } = statementsOf(resource);
  const [row] = await sql.rows(find, [tenant, id]);
  return row && decode(row);
}

/** The records that match, in no particular order. */
export async function findRecords(
  sql: Sql,
  resource: Resource,
  tenant: string,
  where: Condition,
  limit?: number,
): Promise<StoredRecord[]> {
  const { select, table, decode } = statementsOf(resource);
  const parameters: Cell[] = [tenant];
  const text = `${select} AND ${toSql(where, table, sql.dialect, parameters)}${limit === undefined ? "" : ` LIMIT ${limit}`}`;
  return (await sql.rows(text, parameters)).map(decode);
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
  const { order, after, limit } = query;
  const shared: Cell[] = [tenant];
  const matching = `${select} AND ${toSql(query.where, table, sql.dialect, shared)}`;
  const [direction, beyond] = order.descending ? ["DESC", "<"] : ["ASC", ">"];
  const read = async (
    where: string,
    parameters: Cell[],
    by: string,
    count: number,
  ): Promise<StoredRecord[]> => {
    const text = `${matching}${where} ORDER BY ${by}${SEQ} ${direction} LIMIT ?`;
    return (await sql.rows(text, [...shared, ...parameters, count])).map(decode);
  };
  const readBySeq = (where: string, seq: number | undefined, count: number): Promise<StoredRecord[]> =>
    seq === undefined
      ? read(where, [], "", count)
      : read(`${where} AND ${SEQ} ${beyond} ?`, [seq], "", count);

  const { name, field, encode } = mustGet(table.compared, order.field);
  if (resource.commitOrdered === true && field.role === "created") return readBySeq("", after?.seq, limit);
  const column = quoteName(name);
  if (after !== undefined && after.value === undefined)
    return readBySeq(` AND ${column} IS NULL`, after.seq, limit);
  const by = `${column} ${direction}, `;
  const set = await (after?.value === undefined
    ? read(` AND ${column} IS NOT NULL`, [], by, limit)
    : read(` AND (${column}, ${SEQ}) ${beyond} (?, ?)`, [encode(after.value), after.seq], by, limit));
  if (set.length === limit || field.role !== "data") return set;
  return [...set, ...(await readBySeq(` AND ${column} IS NULL`, undefined, limit - set.length))];
}

export async function insertRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  record: StoredRecord,
): Promise<void> {
  const { insert, table } = statementsOf(resource);
  const parameters: Cell[] = [tenant, record.revision];
  for (const column of table.columns) parameters.push(toCell(column, record));
  await sql.run(insert, parameters);
}

/** Writes only the `changed` fields, which spares the indexes of the others. */
export async function updateRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  record: StoredRecord,
  changed: readonly string[],
): Promise<void> {
  const { table, whereId } = statementsOf(resource);
  const columns = table.columns.filter((column) => changed.includes(column.field.name));
  const assignments = columns.map((column) => `, ${quoteName(column.name)} = ?`).join("");
  await sql.run(`UPDATE ${quoteName(table.name)} SET ${REVISION} = ?${assignments} ${whereId}`, [
    record.revision,
    ...columns.map((column) => toCell(column, record)),
    tenant,
    idOf(resource, record.values),
  ]);
}

export async function deleteRecord(sql: Sql, resource: Resource, tenant: string, id: Id): Promise<void> {
  const { table, whereId } = statementsOf(resource);
  await sql.run(`DELETE FROM ${quoteName(table.name)} ${whereId}`, [tenant, id]);
}
