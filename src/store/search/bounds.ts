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
export function typed({ name }: Dialect, type: ColumnType): string {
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
  if (dialect.name !== "postgres") return "";
  return ` AND (${operandOf(dialect, column)}, ${TENANT}) >= ((SELECT ${LEAST[column.type]}), '')`;
}

/** For after a value, such as a row's `SEQ`: tests that it is among those that `select` gives, which runs first. */
export function among({ name }: Dialect, select: Phrase): Phrase {
  return name === "postgres" ? phrase`= ANY (ARRAY(${select}))` : phrase`IN (${select})`;
}

export function sourceOf(table: Table, { items }: Run): string {
  return quoteName((items ?? table).name);
}

/** `several` is what follows the column of the key that has several values. */
export function boundsOf(
  { dialect, tenant }: Scope,
  run: Run,
  several: (key: Key) => Phrase | string,
): Phrase {
  const { items, keys, rest, limits } = run;
  const tests: (Phrase | string)[] = [phrase`${items ? OWNER : TENANT} = ${veil(dialect, "text", tenant)}`];
  for (const key of keys) {
    const { column, cells: [cell = null] = [] } = key;
    const [operand, lure] = items ? [ITEM, ""] : [operandOf(dialect, column), favour(dialect, column)];
    if (isUnset(key)) tests.push(`${operand} IS NULL`);
    else if (isSeveral(key)) tests.push(phrase`${operand} ${several(key)}${lure}`);
    else tests.push(phrase`${operand} = ${veil(dialect, column.type, cell)}${lure}`);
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

function listValues({ cells = [] }: Key): Phrase {
  return { text: `IN (${placeholders(cells.length)})`, cells };
}

/** Where a value is common and one row is enough, PostgreSQL would read the table for any value. It takes a range to be narrow. */
function pinch({ dialect }: Scope, run: Run): Phrase | string {
  const key = run.keys.findLast(({ cells }) => cells?.length === 1);
  if (dialect.name !== "postgres" || key === undefined || run.items !== undefined || isPoint(run)) return "";
  const [operand, value] = [
    operandOf(dialect, key.column),
    veil(dialect, key.column.type, key.cells?.[0] ?? null),
  ];
  return phrase` AND ${operand} BETWEEN ${value} AND ${value}`;
}

/** One test for the rows of all these runs, in no order. None of them may start from parents. */
export function confine(scope: Scope, table: Table, runs: readonly Run[]): Phrase {
  const test = (run: Run): Phrase => phrase`${boundsOf(scope, run, listValues)}${pinch(scope, run)}`;
  const [only, second] = runs;
  if (only !== undefined && second === undefined && only.items === undefined) return test(only);
  const selects = runs.map(
    (run) => phrase`SELECT ${SEQ} FROM ${sourceOf(table, run)} WHERE ${scope.dialect.watch(SEQ)}${test(run)}`,
  );
  return phrase`${SEQ} ${among(scope.dialect, joinPhrases(selects, " UNION ALL "))}`;
}
