import { mustGet } from "../model/model.js";
import { allOf, type Condition, type Query } from "../model/query.js";
import { idOf, type Resource, type StoredRecord } from "../model/resource.js";
import type { Id, Value } from "../model/value.js";
import { toSql } from "./conditions.js";
import { COUNT, placeholders, quoteName, type Cell, type Row, type Sql } from "./database.js";
import { narrowTo, operandOf, orderBy } from "./indexes.js";
import { decoderOf, REVISION, SEQ, tableOf, TENANT, type Column, type Table } from "./layout.js";
import { isSealed, type Vault } from "./vault.js";

interface Update {
  readonly text: string;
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
  readonly insert: string;
  readonly whereId: string;
  /** By the fields that they write. */
  readonly updates: Map<string, Update>;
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
  const select = `SELECT ${fields.map((field) => quoteName(field.name)).join(", ")}, ${SEQ}, ${REVISION} FROM ${name} WHERE ${TENANT} = ?`;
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
    select,
    find: `${select} AND ${quoteName(resource.id.field)} = ?`,
    insert: `INSERT INTO ${name} (${written.join(", ")}) VALUES (${placeholders(written.length)})`,
    whereId: `WHERE ${TENANT} = ? AND ${quoteName(resource.id.field)} = ?`,
    updates: new Map(),
    decode,
  };
}

const prepared = new WeakMap<Resource, Statements>();

export function statementsOf(resource: Resource): Statements {
  let statements = prepared.get(resource);
  if (statements === undefined) prepared.set(resource, (statements = prepare(resource)));
  return statements;
}

function toCell(sql: Sql, column: Column, record: StoredRecord): Cell {
  const value = record.values[column.field.name];
  if (value === undefined) return null;
  return isSealed(column.field) ? sql.vault.seal(value as string) : column.encode(value);
}

export function findRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  id: Id,
): Promise<StoredRecord | undefined> {
  const { find, table, decode } = statementsOf(resource);
  return sql
    .rows(find, [tenant, id], { table: table.name, key: id })
    .then((rows) => rows[0] && decode(rows[0], sql.vault));
}

/** The records that match, in no particular order. */
export function findRecords(
  sql: Sql,
  resource: Resource,
  tenant: string,
  where: Condition,
  limit?: number,
): Promise<StoredRecord[]> {
  const { select, table, decode } = statementsOf(resource);
  const parameters: Cell[] = [tenant];
  const matching = where === true ? select : `${select} AND ${toSql(where, table, sql.dialect, parameters)}`;
  const text = limit === undefined ? matching : `${matching} LIMIT ${limit}`;
  // A condition may reach into other tables.
  const extent = where === true ? { table: table.name } : undefined;
  return sql.rows(text, parameters, extent).then((rows) => rows.map((row) => decode(row, sql.vault)));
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
  return sql.send(insert, parameters, { table: table.name, key: idOf(resource, record.values) });
}

function updateOf(resource: Resource, changed: readonly string[]): Update {
  const { table, whereId, updates } = statementsOf(resource);
  const key = changed.join("\0");
  let update = updates.get(key);
  if (update === undefined) {
    const columns = table.columns.filter((column) => changed.includes(column.field.name));
    const assignments = columns.map((column) => `, ${quoteName(column.name)} = ?`).join("");
    update = {
      text: `UPDATE ${quoteName(table.name)} SET ${REVISION} = ?${assignments} ${whereId}`,
      columns,
    };
    if (updates.size >= MOST_UPDATES) updates.clear();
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
  const { text, columns } = updateOf(resource, changed);
  const parameters: Cell[] = [record.revision];
  for (const column of columns) parameters.push(toCell(sql, column, record));
  const key = idOf(resource, record.values);
  parameters.push(tenant, key);
  return sql.send(text, parameters, { table: statementsOf(resource).table.name, key });
}

export async function deleteRecord(sql: Sql, resource: Resource, tenant: string, id: Id): Promise<void> {
  const { table, whereId } = statementsOf(resource);
  await sql.send(`DELETE FROM ${quoteName(table.name)} ${whereId}`, [tenant, id], {
    table: table.name,
    key: id,
  });
}
