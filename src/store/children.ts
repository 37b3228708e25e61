// Questions about the children of many parents, each answered by one statement.
import { mustGet } from "../core/model/model.js";
import {
  allOf,
  type Brood,
  type Census,
  type Condition,
  type Tally,
  type Family,
} from "../core/model/query.js";
import type { StoredRecord } from "../core/model/resource.js";
import type { Id } from "../core/model/value.js";
import { toSieve, toSql, toWhere } from "./conditions.js";
import { COUNT, placeholders, quoteName, type Cell, type Row, type Sql } from "./database.js";
import { findWhere, type Source } from "./find.js";
import { SEQ, tableOf, TENANT } from "./layout.js";
import { readSum, selectSum } from "./sums.js";
import { listTimersWhere, type StoredTimer } from "./timers.js";

function ofParents({ by, where }: Brood, parents: readonly Id[]): Condition {
  return allOf([{ op: "in", field: by, values: parents }, where]);
}

/** The table `nf_parents`, whose `column1` takes their ids as parameters. */
function listParents({ resource, by }: Family, parents: readonly Id[]): string {
  const type = mustGet(tableOf(resource).compared, by).type === "text" ? "TEXT" : "BIGINT";
  return `(VALUES ${parents.map(() => `(CAST(? AS ${type}))`).join(", ")}) nf_parents`;
}

/** Those of the parents that have more than `count` children. It looks no further than that. */
export async function listWithMore(
  sql: Sql,
  tenant: string,
  family: Family,
  parents: readonly Id[],
  count: number,
): Promise<Id[]> {
  const { resource, by } = family;
  const text = `SELECT column1 FROM ${listParents(family, parents)} WHERE (
    SELECT 1 FROM ${quoteName(tableOf(resource).name)} WHERE ${TENANT} = ? AND ${quoteName(by)} = nf_parents.column1
    ORDER BY ${quoteName(resource.createdField)} LIMIT 1 OFFSET ${COUNT}) IS NOT NULL`;
  return (await sql.rows(text, [...parents, tenant, count])).flat() as Id[];
}

/** The first of each parent's, which costs no more for a parent that has many. */
function toFirstOfEach(
  { sql, tenant }: Source,
  brood: Brood,
  parents: readonly Id[],
  order: string,
  cells: Cell[],
): string {
  const table = tableOf(brood.resource);
  const list = listParents(brood, parents);
  cells.push(tenant, ...parents);
  const first = `SELECT ${SEQ} FROM ${quoteName(table.name)} ${toWhere(tenant, true, table, sql.dialect, cells)}
    AND ${toSieve(brood.where, table, sql.dialect, cells)}
    AND ${quoteName(brood.by)} = nf_parents.column1 ORDER BY ${order} LIMIT ${COUNT}`;
  cells.push(brood.limit ?? 0);
  // Where it has the rows' keys, it must not walk the tenant's index.
  return sql.dialect.name === "postgres"
    ? `WHERE ${TENANT} || '' = ? AND ${SEQ} = ANY (ARRAY(SELECT ${SEQ} FROM ${list}, LATERAL (${first}) nf_first))`
    : `WHERE +${TENANT} = ? AND ${SEQ} IN (SELECT nf_first.${SEQ} FROM ${list}
        CROSS JOIN ${quoteName(table.name)} nf_first WHERE nf_first.${SEQ} IN (${first}))`;
}

/** Each parent's are in creation order. */
export function findChildren(source: Source, brood: Brood, parents: readonly Id[]): Promise<StoredRecord[]> {
  const { resource, by, limit } = brood;
  const order = `${quoteName(resource.createdField)}, ${SEQ}`;
  const cells: Cell[] = [];
  const where =
    limit === undefined
      ? toWhere(source.tenant, ofParents(brood, parents), tableOf(resource), source.sql.dialect, cells)
      : toFirstOfEach(source, brood, parents, order, cells);
  return findWhere(source, resource, where, cells, { order: `${quoteName(by)}, ${order}` });
}

/** The ids of the children that have a timer which was to run by the time `by`; with `failed`, which was due by then. */
export async function findOverdueChildren(
  sql: Sql,
  tenant: string,
  brood: Brood,
  parents: readonly Id[],
  by: number,
  failed: boolean,
): Promise<Id[]> {
  const table = tableOf(brood.resource);
  const id = `${quoteName(table.name)}.${quoteName(brood.resource.id.field)}`;
  const parameters: Cell[] = [tenant, brood.resource.name, by, tenant];
  const matching = toSql(ofParents({ ...brood, where: true }, parents), table, sql.dialect, parameters);
  // As a value, which no planner turns into a join, and of an expression, so that only the timers' key can serve it.
  const text = `SELECT ${id} FROM ${quoteName(table.name)} WHERE (
      SELECT min(nf_timer.${failed ? "due" : "run_at"} + 0) FROM nf_timer
      WHERE nf_timer.${TENANT} = ? AND nf_timer.resource = ? AND nf_timer.record = CAST(${id} AS TEXT)
    ) <= ? AND ${TENANT} = ? AND ${matching}`;
  return (await sql.rows(text, parameters)).map(([cell]) => cell as Id);
}

/** The same for parents with many children, from the side of the timers: the first of those timers. */
export async function listOverdueTimers(
  sql: Sql,
  tenant: string,
  { resource, by: ref }: Family,
  parents: readonly Id[],
  by: number,
  failed: boolean,
): Promise<StoredTimer[]> {
  const { name, compared } = tableOf(resource);
  const { field } = resource.id;
  const id = mustGet(compared, field).type === "text" ? "nf_timer.record" : "CAST(nf_timer.record AS BIGINT)";
  const parent = `SELECT nf_child.${quoteName(ref)} FROM ${quoteName(name)} nf_child
    WHERE nf_child.${TENANT} = nf_timer.${TENANT} AND nf_child.${quoteName(field)} = ${id}`;
  const isTheirs = `CASE WHEN resource = ? THEN (${parent}) END IN (${placeholders(parents.length)})`;
  const read = (late: string, order: string): Promise<StoredTimer[]> =>
    listTimersWhere(sql, `${TENANT} = ? AND ${late} <= ? AND ${isTheirs} ORDER BY ${order} LIMIT 100`, [
      tenant,
      by,
      resource.name,
      ...parents,
    ]);
  const found = await Promise.all([
    read("run_at", "run_at"),
    failed ? read("attempts > 0 AND due", "due") : [],
  ]);
  return found.flat();
}

function toTally({ sum }: Census, [, all, yes, no, terms, ...parts]: Row): Tally {
  return {
    count: Number(yes),
    sum: String(readSum(parts)),
    exact: Number(yes) + Number(no) === Number(all) && (sum === undefined || terms === yes),
  };
}

/** By parent. One without children is left out. */
export async function tallyChildren(
  sql: Sql,
  tenant: string,
  census: Census,
  parents: readonly Id[],
): Promise<Map<Id, Tally>> {
  const table = tableOf(census.resource);
  const parameters: Cell[] = [];
  const print = (condition: Condition): string => toSql(condition, table, sql.dialect, parameters);
  const term = census.sum === undefined ? "NULL" : quoteName(census.sum);
  const answers = `CASE WHEN ${print(census.yes)} THEN 1 END AS nf_yes, CASE WHEN ${print(census.no)} THEN 1 END AS nf_no,
    CASE WHEN ${print(census.yes)} THEN CAST(${term} AS TEXT) END AS nf_term`;
  const where = toWhere(tenant, ofParents(census, parents), table, sql.dialect, parameters);
  const text = `SELECT nf_parent, COUNT(*), COUNT(nf_yes), COUNT(nf_no), COUNT(nf_term), ${selectSum(sql.dialect, "nf_term", true).join(", ")} FROM (
      SELECT ${quoteName(census.by)} AS nf_parent, ${answers} FROM ${quoteName(table.name)} ${where}
    ) nf_answers GROUP BY nf_parent`;
  return new Map((await sql.rows(text, parameters)).map((row) => [row[0] as Id, toTally(census, row)]));
}
