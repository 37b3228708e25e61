// The tests that confine a statement to a run, written so that the database takes that run's index. No index is
// named, as a later migration may drop one under a server that goes on.
import { placeholders, quoteName, type Cell, type ColumnType, type Dialect } from "../database.js";
import { operandOf } from "../indexes.js";
import { ITEM, OWNER } from "../items.js";
import { SEQ, TENANT, type Column, type Table } from "../layout.js";
import { joinPhrases, phrase, type Phrase } from "./phrase.js";
import { isPoint, isSeveral, isUnset, type Key, type Run } from "./ways.js";

export interface Scope {
  readonly dialect: Dialect;
  readonly tenant: string;
}

const POSTGRES_TYPES = { text: "text", integer: "bigint", real: "double precision" } as const;
const LEAST = {
  text: "''",
  integer: "-9223372036854775807",
  real: "CAST('-Infinity' AS double precision)",
} as const;

/** A parameter in a place where PostgreSQL cannot tell its type. */
function typed({ name }: Dialect, type: ColumnType): string {
  return name === "postgres" ? `CAST(? AS ${POSTGRES_TYPES[type]})` : "?";
}

/** A value that PostgreSQL's planner cannot see. Its plan is then the same for all, even those that its statistics lack. */
export function veil(dialect: Dialect, type: ColumnType, cell: Cell): Phrase {
  return { text: dialect.name === "postgres" ? `(SELECT ${typed(dialect, type)})` : "?", cells: [cell] };
}

/**
 * Follows a test of the column for equality, and is true of any value. Where PostgreSQL takes a table to be small, or a
 * column to have one value, all indexes look alike to it. This makes those that hold the column look the cheapest.
 */
export function favour(dialect: Dialect, column: Column): string {
  return dialect.name === "postgres" ? favourOnPostgres(operandOf(dialect, column), column.type) : "";
}

export function favourOnPostgres(operand: string, type: ColumnType): string {
  return ` AND (${operand}, ${TENANT}) >= ((SELECT ${LEAST[type]}), '')`;
}

/** For after a value, such as a row's `SEQ`: tests that it is among those that `select` gives, which runs first. */
export function among({ name }: Dialect, select: Phrase): Phrase {
  return name === "postgres" ? phrase`= ANY (ARRAY(${select}))` : phrase`IN (${select})`;
}

export function sourceOf(table: Table, { items }: Run): string {
  return quoteName((items ?? table).name);
}

/** Gives each of a key's cells as `nf_key`. */
export function selectCells(dialect: Dialect, { column, cells = [] }: Key): Phrase {
  const values = cells.map(() => `(${typed(dialect, column.type)})`).join(", ");
  return { text: `SELECT column1 AS nf_key FROM (VALUES ${values}) nf_values`, cells };
}

/** A key with several values takes them one at a time from `nf_keys`, or with `listed`, all at once. */
export function boundsOf({ dialect, tenant }: Scope, run: Run, listed = false): Phrase {
  const { items, keys, rest, limits } = run;
  const tests: (Phrase | string)[] = [phrase`${items ? OWNER : TENANT} = ${veil(dialect, "text", tenant)}`];
  for (const key of keys) {
    const { column, cells = [] } = key;
    const [operand, lure] = items ? [ITEM, ""] : [operandOf(dialect, column), favour(dialect, column)];
    if (isUnset(key)) tests.push(`${operand} IS NULL`);
    else if (!isSeveral(key))
      tests.push(phrase`${operand} = ${veil(dialect, column.type, cells[0] ?? null)}${lure}`);
    else if (listed) tests.push({ text: `${operand} IN (${placeholders(cells.length)})`, cells });
    else tests.push(`${operand} = nf_keys.nf_key${lure}`);
  }
  const [next] = rest;
  // The primary key has this order too, and with one large tenant PostgreSQL would walk that for the small ones.
  if (next === undefined && keys.length === 0 && dialect.name === "postgres")
    tests.push(`${TENANT} >= (SELECT '')`);
  if (next !== undefined && limits !== undefined) {
    const operand = operandOf(dialect, next);
    if (limits.length === 0) tests.push(`${operand} IS NOT NULL`);
    for (const { operator, cell } of limits)
      tests.push(phrase`${operand} ${operator} ${veil(dialect, next.type, cell)}`);
  }
  return joinPhrases(tests, " AND ");
}

/** Where one value is common, PostgreSQL would read the whole table for any value. It takes a range to be narrow. */
function pinch({ dialect }: Scope, run: Run, listed: boolean): Phrase | string {
  const key = run.keys.findLast((one) => !isUnset(one) && !(listed && isSeveral(one)));
  if (dialect.name !== "postgres" || key === undefined || isPoint(run)) return "";
  const value = isSeveral(key) ? "nf_keys.nf_key" : veil(dialect, key.column.type, key.cells?.[0] ?? null);
  return phrase` AND ${run.items ? ITEM : operandOf(dialect, key.column)} BETWEEN ${value} AND ${value}`;
}

/** One test for the rows of all these runs, in no order. None of them may start from parents. */
export function confine(scope: Scope, table: Table, runs: readonly Run[]): Phrase {
  const { dialect } = scope;
  const test = (run: Run, listed: boolean): Phrase =>
    phrase`${boundsOf(scope, run, listed)}${pinch(scope, run, listed)}`;
  // PostgreSQL may test a list on all of a tenant's rows, if it takes them to be few.
  const listIn = (run: Run): Key | undefined =>
    dialect.name === "postgres" ? run.keys.find(isSeveral) : undefined;
  const [only, second] = runs;
  // This form stops at a LIMIT. The other finds all rows first, which does no harm where each value has one.
  if (
    only !== undefined &&
    second === undefined &&
    only.items === undefined &&
    !(isPoint(only) && listIn(only))
  )
    return test(only, true);
  const selects = runs.map((run) => {
    const key = listIn(run);
    const rows = phrase`SELECT ${SEQ} FROM ${sourceOf(table, run)} WHERE ${dialect.watch(SEQ)}${test(run, key === undefined)}`;
    if (key === undefined) return rows;
    return phrase`SELECT ${SEQ} FROM (${selectCells(dialect, key)}) nf_keys CROSS JOIN LATERAL (${rows} OFFSET 0) nf_stretch`;
  });
  return phrase`${SEQ} ${among(dialect, joinPhrases(selects, " UNION ALL "))}`;
}
