// The statements that follow a way. Each run is a subquery with its index's order and a LIMIT, which leaves neither
// database a choice of plan.
import { mustGet } from "../../core/model/model.js";
import type { Condition } from "../../core/model/query.js";
import { toSieve } from "../conditions.js";
import { COUNT, quoteName, type Dialect } from "../database.js";
import { operandOf, sortKeysOf } from "../indexes.js";
import { SEQ, TENANT, wordsOf, type Column, type Table } from "../layout.js";
import { selectByWords } from "../words.js";
import { among, boundsOf, selectCells, sourceOf, veil, type Scope } from "./bounds.js";
import { capture, joinPhrases, phrase, type Phrase } from "./phrase.js";
import { isSeveral, isUnset, type Key, type Run, type Way } from "./ways.js";

/** A stretch of a list's order. */
export interface Span {
  /** Without it, rows are in the order of `SEQ`. */
  readonly column: Column | undefined;
  readonly direction: "ASC" | "DESC";
  /** Tests of that column and `SEQ`, each of which ends in AND. */
  readonly within: Phrase | string;
}

export interface Frame extends Scope {
  /** Absent where order does not matter. */
  readonly span?: Span;
}

/** The rows of a page. */
export interface Slice {
  readonly limit: number;
  readonly offset: number;
}

const ALL = Number.MAX_SAFE_INTEGER;
/** How many entries of an index can be read in the time that it takes to find a place in it. */
export const SEEK = 4;
/** With up to so many stretches, it is not worth finding out which of them can reach the page. */
const FEW_STRETCHES = 3;

// PostgreSQL takes a number that it cannot see to be small, and so prefers the plan that starts soonest.
function amount(dialect: Dialect, count: number): Phrase {
  return dialect.name === "postgres" ? veil(dialect, "integer", count) : { text: COUNT, cells: [count] };
}

function sortTerms({ dialect, span }: Frame): string[] {
  const keys = span?.column === undefined ? [] : sortKeysOf(dialect, span.column);
  return [...keys, SEQ].map((key) => `${key} ${span?.direction ?? "ASC"}`);
}

function orderBy(terms: readonly string[]): string {
  return terms.length === 0 ? "" : ` ORDER BY ${terms.join(", ")}`;
}

/** The order in which a run's index has one stretch. */
function indexOrder(frame: Frame, { keys, rest, ordered, unique }: Run): string {
  const { dialect, span } = frame;
  // PostgreSQL does not see that a column which is unset is the same in all rows.
  const unset =
    dialect.name === "postgres" ? keys.filter(isUnset).map(({ column }) => operandOf(dialect, column)) : [];
  if (ordered)
    return orderBy([...unset.map((key) => `${key} ${span?.direction ?? "ASC"}`), ...sortTerms(frame)]);
  return orderBy([...unset, ...rest.map((column) => operandOf(dialect, column)), ...(unique ? [] : [SEQ])]);
}

/** The columns of a row that a condition reads. */
export function listRead(table: Table, condition: Condition): string[] {
  const named = (field: string): string => mustGet(table.compared, field).name;
  if (typeof condition === "boolean") return [];
  if ("of" in condition) return condition.of.flatMap((part) => listRead(table, part));
  if (condition.op === "not") return listRead(table, condition.condition);
  if (condition.op === "related") return [named(condition.own)];
  if (condition.op === "under") return [named(condition.resource.id.field)];
  if (condition.op === "search")
    return condition.among.flatMap(({ field, where }) => [
      wordsOf(table, field).name,
      ...listRead(table, where),
    ]);
  if (condition.op !== "compare") return [named(condition.field)];
  return [condition.left, condition.right].map(({ through, field }) => named(through[0]?.field ?? field));
}

/** What a way's rows must bring along: `also`, and what its residue reads. */
function listColumns({ table, residue }: Way, also: readonly string[]): string[] {
  return [...new Set([SEQ, ...also, ...(residue === true ? [] : [TENANT, ...listRead(table, residue)])])];
}

function selectList(table: Table, run: Run, columns: readonly string[]): string {
  const fetch = (name: string): string =>
    `(SELECT nf_row.${name} FROM ${quoteName(table.name)} nf_row WHERE nf_row.${SEQ} = ${sourceOf(table, run)}.${SEQ}) AS ${name}`;
  const isAtHand = (name: string): boolean =>
    run.items === undefined || name === SEQ || name === table.created.name;
  return columns.map((name) => (isAtHand(name) ? quoteName(name) : fetch(quoteName(name)))).join(", ");
}

function passing({ dialect }: Scope, { table, residue }: Way): Phrase {
  return capture((cells) => toSieve(residue, table, dialect, cells));
}

/** Gives each value of the key once, as `nf_key`. */
function selectValues({ dialect, tenant }: Scope, key: Key): Phrase {
  const { column, parents } = key;
  if (parents === undefined) return selectCells(dialect, key);
  const { way } = parents;
  const own = operandOf(dialect, { ...column, name: parents.column.name });
  // An index of items holds text.
  const value = column.type === parents.column.type ? own : `CAST(${own} AS TEXT)`;
  const repeats = parents.column.field.role !== "id" || own !== quoteName(parents.column.name);
  const rows = selectRuns({ dialect, tenant }, way, listColumns(way, [parents.column.name]), undefined);
  return phrase`SELECT ${repeats ? "DISTINCT " : ""}${value} AS nf_key FROM (${rows}) ${quoteName(way.table.name)} WHERE ${passing({ dialect, tenant }, way)}`;
}

function whereOf(frame: Frame, table: Table, run: Run): Phrase {
  const watch = frame.dialect.watch(`${sourceOf(table, run)}.${SEQ}`);
  const within = run.ordered ? (frame.span?.within ?? "") : "";
  // Of two limits on one side, SQLite seeks to the first, and a cursor is the nearer.
  return phrase`WHERE ${watch}${within}${boundsOf(frame, run)}`;
}

function selectStretch(
  frame: Frame,
  table: Table,
  run: Run,
  list: string,
  count: Phrase,
  more: Phrase | string = "",
): Phrase {
  if (run.terms !== undefined) return phrase`${selectByWords(frame, table, run.terms, list)} LIMIT ${count}`;
  return phrase`SELECT ${list} FROM ${sourceOf(table, run)} ${whereOf(frame, table, run)}${more}${indexOrder(frame, run)} LIMIT ${count}`;
}

/**
 * For PostgreSQL: gives each of `values` as `nf_key`, and as `nf_rank` the place of its stretch's first row among all
 * first rows. It may leave out those that cannot be among the first `limit` rows.
 */
function rankStretches(frame: Frame, table: Table, run: Run, values: Phrase, limit: number): Phrase {
  const { dialect, span } = frame;
  const [column, one] = [span?.column, amount(dialect, 1)];
  const list = [...(column ? [quoteName(column.name)] : []), SEQ].join(", ");
  let near: Phrase | string = "";
  // It reads all that a leaf of the index has of a stretch. No row beyond the `limit`th of any one stretch is needed.
  if (column?.type === "integer") {
    const [name, descends] = [quoteName(column.name), span?.direction === "DESC"];
    const last = phrase`SELECT ${name} FROM (${values} LIMIT 1) nf_keys
      CROSS JOIN LATERAL (${selectStretch(frame, table, run, name, one)} OFFSET ${amount(dialect, limit - 1)}) nf_stretch`;
    near = phrase` AND ${name} ${descends ? ">=" : "<="} coalesce((${last}), ${descends ? "-" : ""}9223372036854775807)`;
  }
  return phrase`SELECT nf_key, row_number() OVER (${orderBy(sortTerms(frame))}) AS nf_rank
    FROM (${values}) nf_keys CROSS JOIN LATERAL (${selectStretch(frame, table, run, list, one, near)}) nf_stretch`;
}

/** At most `limit` rows of a run. With `first`, they are its first in the span's order, which the run must have. */
export function selectRun(
  frame: Frame,
  table: Table,
  run: Run,
  columns: readonly string[],
  limit: number,
  first: boolean,
): Phrase {
  const { dialect } = frame;
  const [list, most] = [selectList(table, run, columns), amount(dialect, limit)];
  const key = run.keys.find(isSeveral);
  if (key === undefined) return selectStretch(frame, table, run, list, most);
  const values = selectValues(frame, key);
  const order = first ? orderBy(sortTerms(frame)) : "";
  // One record may have several of the items. Who counts the entries must count it for each.
  const distinct = run.items !== undefined && (first || limit === ALL) ? "DISTINCT " : "";
  // SQLite leaves a stretch by itself, at the first row that cannot be among those wanted.
  if (dialect.name === "sqlite") {
    return phrase`SELECT ${distinct}${list} FROM (${values}) nf_keys CROSS JOIN ${sourceOf(table, run)}
      ${whereOf(frame, table, run)}${order} LIMIT ${most}`;
  }
  const ranks = first && run.items === undefined && (key.cells?.length ?? Infinity) > FEW_STRETCHES;
  // The stretch of rank n has n - 1 rows ahead of it.
  const [keys, count] = ranks
    ? [rankStretches(frame, table, run, values, limit), phrase`greatest(${most} + 1 - nf_keys.nf_rank, 0)`]
    : [values, most];
  return phrase`SELECT ${distinct}nf_stretch.* FROM (${keys}) nf_keys
    CROSS JOIN LATERAL (${selectStretch(frame, table, run, list, count)}) nf_stretch${order} LIMIT ${most}`;
}

/** The rows of a way's runs, each once. With `first`, a run that is in order gives only that many. */
function selectRuns(
  frame: Frame,
  { table, runs }: Way,
  columns: readonly string[],
  first: number | undefined,
): Phrase {
  const selects = runs.map((run) => {
    const cuts = run.ordered && first !== undefined;
    const rows = selectRun(frame, table, run, columns, cuts ? first : ALL, cuts);
    const within = run.ordered ? "" : (frame.span?.within ?? "");
    return runs.length === 1 && within === ""
      ? rows
      : phrase`SELECT * FROM (${rows}) nf_run WHERE ${within}1 = 1`;
  });
  return joinPhrases(selects, " UNION ");
}

/**
 * A page of the matches, after `select`. With `depth`, only that many of the way's rows are looked at, in order. The
 * page is then right if it is full.
 */
export function selectPage(
  frame: Frame,
  way: Way,
  select: string,
  { limit, offset }: Slice,
  depth?: number,
): Phrase {
  const { dialect } = frame;
  const { table, runs } = way;
  const slice = phrase` LIMIT ${amount(dialect, limit)}${offset > 0 ? phrase` OFFSET ${amount(dialect, offset)}` : ""}`;
  const [only, second] = runs;
  const isWalk = only?.ordered === true && second === undefined;
  if (isWalk && depth === undefined && only.items === undefined && !only.keys.some(isSeveral))
    return phrase`${select} ${whereOf(frame, table, only)} AND ${passing(frame, way)}${indexOrder(frame, only)}${slice}`;
  const order = orderBy(sortTerms(frame));
  const columns = listColumns(way, frame.span?.column === undefined ? [] : [frame.span.column.name]);
  let rows = selectRuns(frame, way, columns, depth ?? (way.residue === true ? limit + offset : undefined));
  if (depth !== undefined && !isWalk)
    rows = phrase`SELECT * FROM (${rows}) nf_runs${order} LIMIT ${amount(dialect, depth)}`;
  const page = phrase`SELECT ${SEQ} FROM (${rows}) ${quoteName(table.name)} WHERE ${passing(frame, way)}${order}${slice}`;
  return phrase`${select} WHERE ${dialect.watch(`${quoteName(table.name)}.${SEQ}`)}${SEQ} ${among(dialect, page)}${order}`;
}

/** `FROM` and `WHERE` for all the matches, in no order, under the table's name and with these of its columns. */
export function fromMatches(scope: Scope, way: Way, columns: readonly string[]): Phrase {
  const rows = selectRuns(scope, way, listColumns(way, columns), undefined);
  return phrase`FROM (${rows}) ${quoteName(way.table.name)} WHERE ${passing(scope, way)}`;
}

/** The cost of finding where a run's stretches start. */
function weighSeeks({ dialect, tenant }: Scope, { keys }: Run, budget: number): Phrase {
  const { cells = [], parents } = keys.find(isSeveral) ?? {};
  if (parents === undefined) return amount(dialect, SEEK * cells.length);
  const { table, runs } = parents.way;
  const counts = runs.map((run) =>
    countEntries({ dialect, tenant }, table, run, budget, Math.ceil(budget / SEEK)),
  );
  return phrase`${String(SEEK)} * (${joinPhrases(counts, " + ")})`;
}

/** Counts a run's entries up to `enough`. It gives that too if finding them would cost `budget`. */
function countEntries(frame: Frame, table: Table, run: Run, budget: number, enough: number): Phrase {
  const { dialect } = frame;
  const entries = phrase`(SELECT COUNT(*) FROM (${selectRun(frame, table, run, [SEQ], enough, false)}) nf_entries)`;
  if (!run.keys.some(isSeveral)) return entries;
  return phrase`CASE WHEN ${weighSeeks(frame, run, budget)} < ${amount(dialect, budget)} THEN ${entries} ELSE ${amount(dialect, enough)} END`;
}

/**
 * What it costs to read a way's runs, in entries of an index; with `headsOnly`, to start on those that are in order.
 * It stops counting at about `budget`, so it costs no more itself.
 */
function weigh(frame: Frame, { table, runs }: Way, budget: number, headsOnly: boolean): Phrase {
  const cost = (run: Run): Phrase =>
    headsOnly && run.ordered
      ? weighSeeks(frame, run, budget)
      : countEntries(frame, table, run, budget, budget);
  return joinPhrases(runs.map(cost), " + ");
}

/** Gives the place of the first way that costs less than `budget` to follow, if any does. */
export function selectCheap(frame: Frame, ways: readonly Way[], budget: number): Phrase {
  const most = amount(frame.dialect, budget);
  const cases = ways.map(
    (way, place) =>
      phrase`WHEN ${weigh(frame, way, budget, way.residue === true)} < ${most} THEN ${String(place)}`,
  );
  return phrase`SELECT CASE ${joinPhrases(cases, " ")} END`;
}

/** Gives what it costs to start a walk along the way, or at least `budget` if that is more. */
export function selectStart(frame: Frame, way: Way, budget: number): Phrase {
  return phrase`SELECT ${weigh(frame, way, budget, true)}`;
}
