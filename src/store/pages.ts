// The statements of a list: its pages and its total.
import { mustGet } from "../core/model/model.js";
import type { Observer } from "../core/model/observation.js";
import { allOf, type Condition, type Query } from "../core/model/query.js";
import type { Resource } from "../core/model/resource.js";
import { toWhere } from "./conditions.js";
import { COUNT, quoteName, type Cell, type Row, type Sql } from "./database.js";
import { narrowTo, operandOf, orderBy } from "./indexes.js";
import { SEQ, tableOf } from "./layout.js";

export interface PageOptions {
  /** `SELECT … FROM` the resource's table, without an alias. It takes no parameters. */
  readonly select: string;
  readonly observe: Observer;
}

export async function countMatches(
  sql: Sql,
  resource: Resource,
  tenant: string,
  where: Condition,
): Promise<number> {
  const table = tableOf(resource);
  const parameters: Cell[] = [];
  const text = `SELECT COUNT(*) FROM ${quoteName(table.name)} ${toWhere(tenant, where, table, sql.dialect, parameters)}`;
  return Number((await sql.rows(text, parameters))[0]?.[0]);
}

/**
 * One page. Records without the sort field come last in both directions; they are read by a second
 * statement, so that each of the two can walk an index.
 */
export async function listRows(
  sql: Sql,
  resource: Resource,
  tenant: string,
  query: Query,
  { select }: PageOptions,
): Promise<Row[]> {
  const table = tableOf(resource);
  const { order, limit, offset = 0 } = query;
  const backwards = query.before !== undefined;
  const from = query.before ?? query.after;
  const shared: Cell[] = [];
  const matching = `${select} ${toWhere(tenant, query.where, table, sql.dialect, shared)}`;
  const [direction, beyond] =
    order.descending === backwards ? (["ASC", ">"] as const) : (["DESC", "<"] as const);
  const read = async (
    where: string,
    parameters: Cell[],
    by: string,
    count: number,
    skip = 0,
  ): Promise<Row[]> => {
    if (count === 0) return [];
    const text = `${matching}${where} ORDER BY ${by}${SEQ} ${direction} LIMIT ${COUNT}${skip > 0 ? ` OFFSET ${COUNT}` : ""}`;
    return await sql.rows(text, [...shared, ...parameters, count, ...(skip > 0 ? [skip] : [])]);
  };
  const readBySeq = (where: string, seq: number | undefined, count: number, skip = 0): Promise<Row[]> =>
    seq === undefined
      ? read(where, [], "", count, skip)
      : read(`${where} AND ${SEQ} ${beyond} ?`, [seq], "", count, skip);
  const inOrder = (records: Row[]): Row[] => (backwards ? records.toReversed() : records);

  const compared = mustGet(table.compared, order.field);
  const { name, field, encode } = compared;
  if (resource.commitOrdered === true && field.role === "created")
    return inOrder(await readBySeq("", from?.seq, limit, offset));
  const operand = operandOf(sql.dialect, compared);
  const [isSet, isUnset] = [` AND ${operand} IS NOT NULL`, ` AND ${operand} IS NULL`];
  const by = orderBy(sql.dialect, compared, direction);
  const readBeyond = (cell: Cell, seq: number): Promise<Row[]> => {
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
