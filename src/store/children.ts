// Questions about the children of many parents, each answered by one statement.
import { allOf, type Brood, type Census, type Condition, type Tally } from "../core/model/query.js";
import type { StoredRecord } from "../core/model/resource.js";
import type { Id } from "../core/model/value.js";
import { toSql } from "./conditions.js";
import { quoteName, type Cell, type Dialect, type Row, type Sql } from "./database.js";
import { SEQ, tableOf, TENANT } from "./layout.js";
import { statementsOf } from "./records.js";

function ofParents({ by, where }: Brood, parents: readonly Id[]): Condition {
  return allOf([{ op: "in", field: by, values: parents }, where]);
}

/** In creation order. */
export async function findChildren(
  sql: Sql,
  tenant: string,
  brood: Brood,
  parents: readonly Id[],
): Promise<StoredRecord[]> {
  const { select, table, decode } = statementsOf(brood.resource);
  const order = `${quoteName(brood.resource.createdField)}, ${SEQ}`;
  const parameters: Cell[] = [tenant];
  const matching = toSql(ofParents(brood, parents), table, sql.dialect, parameters);
  const ranked = `SELECT ${SEQ}, ROW_NUMBER() OVER (PARTITION BY ${quoteName(brood.by)} ORDER BY ${order}) AS nf_rank
    FROM ${quoteName(table.name)} WHERE ${TENANT} = ? AND ${matching}`;
  // Where it has the rows' keys, it must not walk the tenant's index.
  const byKey = `${select} WHERE ${sql.dialect.unindexed(TENANT)} = ?`;
  const rows = await (brood.limit === undefined
    ? sql.rows(
        `${select} WHERE ${TENANT} = ? AND ${matching} ORDER BY ${quoteName(brood.by)}, ${order}`,
        parameters,
      )
    : sql.rows(
        `${byKey} AND ${SEQ} IN (SELECT ${SEQ} FROM (${ranked}) nf_ranked WHERE nf_rank <= ?) ORDER BY ${order}`,
        [tenant, ...parameters, brood.limit],
      ));
  return rows.map((row) => decode(row, sql.vault));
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
  const text = `SELECT ${id} FROM ${quoteName(table.name)} WHERE EXISTS (
      SELECT 1 FROM nf_timer WHERE nf_timer.${TENANT} = ? AND nf_timer.resource = ? AND nf_timer.record = CAST(${id} AS TEXT) AND nf_timer.${failed ? "due" : "run_at"} <= ?
    ) AND ${TENANT} = ? AND ${matching}`;
  return (await sql.rows(text, parameters)).map(([cell]) => cell as Id);
}

const BILLION = 1_000_000_000;

/**
 * The sum of `nf_term` as billions and a rest, and the length of its longest term. SQLite has no exact
 * fractions, so it adds the digits as integers, in two parts that cannot overflow.
 */
function sumColumns({ name }: Dialect): string {
  if (name === "postgres") return "'0', CAST(SUM(CAST(REPLACE(nf_term, '.', '') AS NUMERIC)) AS TEXT), 0";
  const digits = "CAST(REPLACE(nf_term, '.', '') AS INTEGER)";
  return `CAST(SUM(${digits} / ${BILLION}) AS TEXT), CAST(SUM(${digits} % ${BILLION}) AS TEXT), MAX(LENGTH(nf_term))`;
}

function toTally({ sum }: Census, [, all, yes, no, terms, billions, rest, longest]: Row): Tally {
  const added = sum === undefined || (terms === yes && Number(longest) <= 18);
  return {
    count: Number(yes),
    sum: String(BigInt(billions ?? 0) * BigInt(BILLION) + BigInt(rest ?? 0)),
    exact: Number(yes) + Number(no) === Number(all) && added,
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
  parameters.push(tenant);
  const text = `SELECT nf_parent, COUNT(*), COUNT(nf_yes), COUNT(nf_no), COUNT(nf_term), ${sumColumns(sql.dialect)} FROM (
      SELECT ${quoteName(census.by)} AS nf_parent, ${answers} FROM ${quoteName(table.name)} WHERE ${TENANT} = ? AND ${print(ofParents(census, parents))}
    ) nf_answers GROUP BY nf_parent`;
  return new Map((await sql.rows(text, parameters)).map((row) => [row[0] as Id, toTally(census, row)]));
}
