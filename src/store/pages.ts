// A list's pages and its total. search/ finds the index for each.
import { mustGet } from "../core/model/model.js";
import type { Observer } from "../core/model/observation.js";
import { allOf, type Condition, type Query } from "../core/model/query.js";
import type { Resource } from "../core/model/resource.js";
import { quoteName, type Cell, type Row, type Sql } from "./database.js";
import { narrowTo, operandOf } from "./indexes.js";
import { SEQ, tableOf } from "./layout.js";
import { listTests } from "./search/clues.js";
import { capture, type Phrase } from "./search/phrase.js";
import { findPage, findTotal, type Found } from "./search/race.js";
import { findRanked } from "./search/relevance.js";
import { watchSpeed } from "./search/slow.js";
import type { Way } from "./search/ways.js";

export interface PageOptions {
  /** Expressions over a row of the resource's table. They take no parameters. */
  readonly selected: string;
  readonly observe: Observer;
}

/** `observe` hears of it if it is slow. */
export function countMatches(
  sql: Sql,
  resource: Resource,
  tenant: string,
  where: Condition,
  observe?: Observer,
): Promise<number> {
  const count = (): Promise<number> => findTotal({ sql, table: tableOf(resource), tenant, where });
  return observe ? watchSpeed({ dialect: sql.dialect, resource, tenant, where }, observe, count) : count();
}

/** Whether every match has the field, or none has, if the condition plainly says so. */
function findPresence(where: Condition, field: string): boolean | undefined {
  const test = listTests(where)?.find((one) => "field" in one && one.field === field && one.op !== "ne");
  return test && test.op !== "unset";
}

/**
 * Records without the sort field come last in both directions; they are read by a second
 * search, so that each of the two can walk an index.
 */
async function readPage(
  sql: Sql,
  resource: Resource,
  tenant: string,
  query: Query,
  selected: string,
): Promise<Row[]> {
  const table = tableOf(resource);
  const { where, order, limit, offset = 0 } = query;
  if (order.relevance !== undefined)
    return await findRanked({ sql, table, tenant, where }, query, order.relevance, selected);
  const select = `SELECT ${selected} FROM ${quoteName(table.name)}`;
  const backwards = query.before !== undefined;
  const from = query.before ?? query.after;
  const [direction, beyond] =
    order.descending === backwards ? (["ASC", ">"] as const) : (["DESC", "<"] as const);
  const column = mustGet(table.compared, order.field);
  const { name, field, encode } = column;
  const isUnset: Condition = { op: "unset", field: field.name };
  const inOrder = (records: Row[]): Row[] => (backwards ? records.toReversed() : records);

  const readBySeq = async (
    matching: Condition,
    seq: number | undefined,
    count: number,
    skip = 0,
    way?: Way,
  ): Promise<Row[]> => {
    const within = seq === undefined ? "" : { text: `${SEQ} ${beyond} ? AND `, cells: [seq] };
    const span = { column: undefined, direction, within };
    const resumed = seq !== undefined;
    return (
      await findPage(
        { sql, table, tenant, select, where: matching, span, limit: count, offset: skip, resumed },
        way,
      )
    ).rows;
  };
  const readSet = (count: number, skip: number, after?: Phrase): Promise<Found> => {
    const span = { column, direction, within: after ?? `${operandOf(sql.dialect, column)} IS NOT NULL AND ` };
    return findPage({
      sql,
      table,
      tenant,
      select,
      where,
      span,
      limit: count,
      offset: skip,
      resumed: after !== undefined,
    });
  };
  const past = (cell: Cell, seq: number): Phrase =>
    capture((cells) => {
      const narrow = narrowTo(sql.dialect, column, beyond, cell, cells);
      cells.push(cell, seq);
      // Without a collation, SQLite would seek by the value alone, and walk through all rows that tie with it.
      const place = sql.dialect.name === "sqlite" ? "? COLLATE BINARY" : "?";
      return `${narrow}(${quoteName(name)}, ${SEQ}) ${beyond} (?, ${place}) AND `;
    });

  const lacks = from?.value === undefined && findPresence(where, field.name) === false;
  if (lacks || (resource.commitOrdered === true && field.role === "created"))
    return inOrder(await readBySeq(where, from?.seq, limit, offset));
  if (from !== undefined && from.value === undefined) {
    const unset = await readBySeq(allOf([where, isUnset]), from.seq, limit);
    if (!backwards || unset.length === limit) return inOrder(unset);
    return inOrder([...unset, ...(await readSet(limit - unset.length, 0)).rows]);
  }
  const { rows: set, short } = await (from?.value === undefined
    ? readSet(limit, offset)
    : readSet(limit, 0, past(encode(from.value), from.seq)));
  if (
    set.length === limit ||
    (field.role !== "data" && field.required) ||
    backwards ||
    findPresence(where, field.name) === true
  )
    return inOrder(set);
  const skipped =
    offset === 0 || set.length > 0
      ? offset
      : await countMatches(sql, resource, tenant, allOf([where, { op: "set", field: field.name }]));
  const way = short && { ...short, residue: allOf([short.residue, isUnset]) };
  return [
    ...set,
    ...(await readBySeq(allOf([where, isUnset]), undefined, limit - set.length, offset - skipped, way)),
  ];
}

/** One page. */
export function listRows(
  sql: Sql,
  resource: Resource,
  tenant: string,
  query: Query,
  { selected, observe }: PageOptions,
): Promise<Row[]> {
  const { where, order, offset = 0 } = query;
  const watched = { dialect: sql.dialect, resource, tenant, where, order, skips: offset > 0 };
  return watchSpeed(watched, observe, () => readPage(sql, resource, tenant, query, selected));
}
