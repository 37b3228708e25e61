// The ways in which a table's indexes can find the rows that a condition matches. No data is read here.
import { mustGet } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { allOf, type Condition } from "../../core/model/query.js";
import type { Cell, Dialect } from "../database.js";
import { headLengthOf, keyColumnsOf } from "../indexes.js";
import { hasFewValues, tableOf, type Column, type ItemIndex, type Table } from "../layout.js";
import { listBranches, listTests, readClue, type Clue, type Limit, type Test } from "./clues.js";

/** What one column of an index must be: one of `cells`, a value that `parents` give, or else unset. */
export interface Key {
  readonly column: Column;
  readonly cells?: readonly Cell[];
  readonly parents?: { readonly way: Way; readonly column: Column };
}

/** A stretch of one index, or one stretch for each value of a key. At most one key has several values. */
export interface Run {
  readonly items?: ItemIndex;
  /** It goes by the index of words, and has no keys. */
  readonly terms?: readonly string[];
  readonly keys: readonly Key[];
  /** The index's columns after the keys. */
  readonly rest: readonly Column[];
  /** On the first of those. With none in the list, it only has to be set. */
  readonly limits?: readonly Limit[];
  readonly unique: boolean;
  /** Whether each stretch is in the order that was asked for. */
  readonly ordered: boolean;
}

/** The matches are the rows of any of the runs that pass the residue. */
export interface Way {
  readonly table: Table;
  readonly runs: readonly Run[];
  readonly residue: Condition;
}

export interface Goal {
  /** The column to sort by, or "seq" for the order of rows alone. */
  readonly order?: Column | "seq";
  /** Leaves out the ways that are worth taking only after a trial, such as those from related records. */
  readonly direct?: boolean;
}

interface Draft {
  readonly runs: readonly Run[];
  /** The tests that narrow it, and whether they need no testing afterwards. */
  readonly uses: ReadonlyMap<Test, boolean>;
  /** A guess at how narrow it is. */
  readonly score: number;
}

interface Task extends Goal {
  readonly dialect: Dialect;
  readonly table: Table;
}

type Layout = Pick<Run, "rest" | "unique">;

const MOST_WAYS = 6;
/** For each test of related records. */
const MOST_PARENT_WAYS = 2;
const MOST_RUNS = 16;
/** Each run of a way may repeat the values of a list, and a statement takes only so many. */
const MOST_CELLS = 2000;
const SCORES = {
  point: 1000,
  ref: 30,
  value: 20,
  words: 19,
  related: 18,
  items: 16,
  from: 8,
  unset: 8,
  until: 7,
  few: 5,
  set: 1,
};

const layoutsOf = once((dialect: Dialect) =>
  once((table: Table): Layout[] =>
    [...table.indexes, ...table.ruleIndexes].map((index) => {
      const rest = keyColumnsOf(dialect, table, index);
      return { rest, unique: index.unique && rest.length === index.columns.length };
    }),
  ),
);

export function isSeveral({ cells, parents }: Key): boolean {
  return parents !== undefined || (cells !== undefined && cells.length > 1);
}

export function isUnset({ cells, parents }: Key): boolean {
  return cells === undefined && parents === undefined;
}

/** Whether each stretch has one row at most. */
export function isPoint({ unique, rest, keys }: Run): boolean {
  return unique && rest.length === 0 && !keys.some(isUnset);
}

function hasParents({ keys }: Run): boolean {
  return keys.some(({ parents }) => parents !== undefined);
}

function isOrdered({ order, dialect }: Task, keys: readonly Key[], [next]: readonly Column[]): boolean {
  if (order === undefined || next !== undefined) return next !== undefined && next === order;
  return (
    order === "seq" || keys.some((key) => key.column === order && headLengthOf(dialect, order) === Infinity)
  );
}

function scoreOf(clue: Clue): number {
  if (clue.kind === "range")
    return Math.max(
      SCORES.set,
      ...clue.limits.map(({ operator }) => (operator.startsWith(">") ? SCORES.from : SCORES.until)),
    );
  if (clue.kind !== "values") return SCORES[clue.kind];
  const { field } = clue.column;
  return (
    (field.type.kind === "ref" ? SCORES.ref : hasFewValues(field) ? SCORES.few : SCORES.value) -
    Number(clue.cells.length > 1)
  );
}

/** Ends a run after its keys, with the ranges that its next column has. */
function finish(
  task: Task,
  clues: readonly Clue[],
  start: Omit<Run, "ordered">,
  taken: readonly Clue[],
): Draft {
  const { items, terms, keys, rest, unique } = start;
  const used = [...taken];
  let limits: Limit[] | undefined;
  for (const clue of clues) {
    if (clue.kind !== "range" || clue.column !== rest[0]) continue;
    used.push(clue);
    (limits ??= []).push(...clue.limits);
  }
  const run = { items, terms, keys, rest, unique, limits, ordered: !terms && isOrdered(task, keys, rest) };
  const point = isPoint(run) && !hasParents(run) ? SCORES.point : 0;
  // Among equals: one that is in order, and then one with no more columns to get in that order's way.
  const tie = Number(run.ordered) / 2 - run.rest.length / 100;
  return {
    runs: [run],
    uses: new Map(used.map(({ test, exact }) => [test, exact])),
    score: used.reduce((sum, clue) => sum + scoreOf(clue), point + tie),
  };
}

function toKeys(task: Task, clue: Clue): Key[] {
  const { column } = clue;
  if (clue.kind === "values") return [{ column, cells: clue.cells }];
  if (clue.kind === "unset") return [{ column }];
  if (clue.kind !== "related" || task.direct === true) return [];
  const table = tableOf(clue.related.resource);
  const narrows = ({ runs }: Way): boolean =>
    runs.every(({ keys, limits }) => keys.length > 0 || limits !== undefined);
  return listWays(task.dialect, table, clue.related.where, {})
    .filter((way, place) => place === 0 || narrows(way))
    .slice(0, MOST_PARENT_WAYS)
    .map((way) => ({ column, parents: { way, column: mustGet(table.compared, clue.related.other) } }));
}

// Every list and search passes here, so this loops where `flatMap` would be several times slower.
function draftRuns(task: Task, clues: readonly Clue[]): Draft[] {
  const { dialect, table, order } = task;
  const offers: { key: Key; clue: Clue }[] = [];
  for (const clue of clues) for (const key of toKeys(task, clue)) offers.push({ key, clue });
  const drafts: Draft[] = [];
  const extend = (
    rest: readonly Column[],
    unique: boolean,
    keys: readonly Key[],
    taken: readonly Clue[],
  ): void => {
    const fitting = offers.filter(({ key }) => key.column === rest[0]);
    const single = fitting.find(({ key }) => !isSeveral(key));
    const next = single ? [single] : keys.some(isSeveral) ? [] : fitting;
    for (const { key, clue } of next) extend(rest.slice(1), unique, [...keys, key], [...taken, clue]);
    // Parents may be too many to start from, so the run without them stays.
    if (next.every(({ key }) => key.parents !== undefined) && (keys.length > 0 || isOfUse(rest[0])))
      drafts.push(finish(task, clues, { keys, rest, unique }, taken));
  };
  // With no key, an index is of use for a range, for its order, or as the one by which to read all rows.
  const isOfUse = (first: Column | undefined): boolean =>
    (task.direct !== true && (first === undefined || first === order || first === table.created)) ||
    clues.some(({ kind, column }) => kind === "range" && column === first);
  for (const { rest, unique } of layoutsOf(dialect)(table))
    if (offers.some(({ key }) => key.column === rest[0]) || isOfUse(rest[0])) extend(rest, unique, [], []);
  for (const clue of clues) {
    if (clue.kind === "words" && task.direct !== true)
      drafts.push(finish(task, clues, { terms: clue.terms, keys: [], rest: [], unique: false }, [clue]));
    if (!("index" in clue) || clue.index === undefined) continue;
    const keys = clue.kind === "items" ? [{ column: clue.column, cells: clue.cells }] : toKeys(task, clue);
    for (const key of keys)
      drafts.push(
        finish(task, clues, { items: clue.index, keys: [key], rest: [table.created], unique: false }, [clue]),
      );
  }
  return drafts;
}

function countCells({ keys }: Run): number {
  const ofParents = ({ parents }: Key): Run[] => [...(parents?.way.runs ?? [])];
  return keys.flatMap(ofParents).reduce(
    (sum, run) => sum + countCells(run),
    keys.reduce((sum, { cells }) => sum + (cells?.length ?? 0), 0),
  );
}

/** One run or more for each alternative of `test`, narrowed by the `clues` beside it. */
function draftUnion(task: Task, test: Test, clues: readonly Clue[]): Draft[] {
  const alternatives = listBranches(test);
  const branches = alternatives.map(listTests).filter((tests) => tests !== undefined);
  // Alternatives of one family are a clue, or of no use.
  if (alternatives.length < 2 || branches.length === 0 || branches.length > MOST_RUNS) return [];
  const parts: Draft[] = [];
  let exact = true;
  for (const tests of branches) {
    const best = draftAll(task, tests, clues).find(({ uses }) => tests.some((one) => uses.has(one)));
    if (best === undefined) return [];
    exact &&= tests.every((one) => best.uses.get(one) === true);
    parts.push(best);
  }
  const runs = parts.flatMap((part) => part.runs);
  if (runs.length > MOST_RUNS || runs.reduce((sum, run) => sum + countCells(run), 0) > MOST_CELLS) return [];
  const shared = clues.filter((clue) => parts.every(({ uses }) => uses.has(clue.test)));
  const uses = new Map(shared.map((clue) => [clue.test, clue.exact])).set(test, exact);
  const score = test.op === "ne" ? SCORES.set : Math.min(...parts.map((part) => part.score)) - 1;
  return [{ runs, uses, score }];
}

/** The best first. */
function draftAll(task: Task, tests: readonly Test[], beside: readonly Clue[]): Draft[] {
  const own = tests
    .map((test) => readClue(task.dialect, task.table, test))
    .filter((clue) => clue !== undefined);
  const clues = [...own, ...beside];
  // Most rows differ from any one value, so only a search that can try it starts from `ne`.
  const splits = ({ op }: Test): boolean => op === "or" || (op === "ne" && task.direct !== true);
  const split = tests.filter((test) => splits(test) && !own.some((clue) => clue.test === test));
  const drafts = draftRuns(task, clues);
  for (const test of split.slice(0, MOST_WAYS)) drafts.push(...draftUnion(task, test, clues));
  return drafts.length > 1 ? drafts.toSorted((a, b) => b.score - a.score) : drafts;
}

/** Whether `better` never costs more than `other`, whatever the data. */
function outdoes(better: Draft, other: Draft): boolean {
  if (better.runs.some(hasParents) || ![...other.uses.keys()].every((test) => better.uses.has(test)))
    return false;
  const [run, second] = better.runs;
  const walks = run?.ordered === true && second === undefined && !run.keys.some(isSeveral);
  return walks || !other.runs.some(({ ordered }) => ordered);
}

function toWay(table: Table, tests: readonly Test[], { runs, uses }: Draft): Way {
  return { table, runs, residue: allOf(tests.filter((test) => uses.get(test) !== true)) };
}

/** Those worth trying, the likeliest first. There is none only if nothing can match. */
export function listWays(dialect: Dialect, table: Table, where: Condition, goal: Goal): Way[] {
  const tests = listTests(where);
  if (tests === undefined) return [];
  const kept: Draft[] = [];
  for (const draft of draftAll({ dialect, table, order: goal.order, direct: goal.direct }, tests, [])) {
    const isWalk = draft.runs.every(({ keys, ordered }) => ordered && keys.length === 0);
    if ((kept.length < MOST_WAYS || isWalk) && !kept.some((better) => outdoes(better, draft)))
      kept.push(draft);
  }
  return kept.map((draft) => toWay(table, tests, draft));
}

/** The likeliest way that reads only this table, if any index narrows the search. */
export function guessWay(dialect: Dialect, table: Table, where: Condition): Way | undefined {
  const tests = listTests(where) ?? [];
  const [best] = draftAll({ dialect, table, order: undefined, direct: true }, tests, []);
  return best && toWay(table, tests, best);
}
