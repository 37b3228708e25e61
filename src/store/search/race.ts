// Chooses among the ways to a list by trying them, as statistics say little of one tenant or one value. Each round
// asks whether a way is short enough to read whole, walks a little along those that are in order, and then allows four
// times as much. So a search costs a small multiple of its best way. Every way gives the same rows.
import { LRUCache } from "lru-cache";
import { toKey, type Condition } from "../../core/model/query.js";
import type { Row, Sql } from "../database.js";
import type { Table } from "../layout.js";
import { phrase, type Phrase } from "./phrase.js";
import { sampleTerms } from "./sample.js";
import {
  fromMatches,
  SEEK,
  selectCheap,
  selectPage,
  selectStart,
  type Frame,
  type Slice,
  type Span,
} from "./scans.js";
import { isPoint, isSeveral, listWays, type Run, type Way } from "./ways.js";

export interface Search {
  readonly sql: Sql;
  readonly table: Table;
  readonly tenant: string;
  readonly where: Condition;
}

export interface PageSearch extends Search, Slice {
  readonly select: string;
  readonly span: Span;
  /** Whether the span starts at a cursor. */
  readonly resumed: boolean;
}

export interface Found {
  readonly rows: Row[];
  /** The way that they were found by, if it was short. It leads as quickly to any other part of the order. */
  readonly short?: Way;
}

/** A way by its place among a search's, and how far to walk along it. Without a depth, it is followed to its end. */
interface Choice {
  readonly place: number;
  readonly depth?: number;
}

/** In entries of an index. */
const FIRST_BUDGET = 128;
const GROWTH = 4;
/** A list of values that is no longer than this is cheap to start on. */
const FEW_VALUES = 32;
const MOST_WALKS = 3;
/** In pages. PostgreSQL reads a whole leaf of an index to start on a stretch, so there a walk is more often the quicker. */
const LEAST_WALK = { sqlite: 4, postgres: 16 } as const;

/** What won lately, for the very same search. One that is out of date is only slower. */
const winners = new LRUCache<string, Choice>({
  max: 5000,
  maxSize: 1024 * 1024,
  maxEntrySize: 8192,
  sizeCalculation: (_, key): number => key.length,
  ttl: 5000,
  ttlResolution: 0,
});

export function ask(sql: Sql, { text, cells }: Phrase): Promise<Row[]> {
  return sql.rows(text, cells);
}

async function askNumber(sql: Sql, statement: Phrase): Promise<number | undefined> {
  const cell = (await ask(sql, statement))[0]?.[0] ?? null;
  return cell === null ? undefined : Number(cell);
}

/** Whether it is cheap whatever the data. */
function isSure({ runs, residue }: Way): boolean {
  const startsSoon = ({ keys }: Run): boolean =>
    keys.every(({ cells = [], parents }) => parents === undefined && cells.length <= FEW_VALUES);
  return runs.every((run) => startsSoon(run) && (isPoint(run) || (run.ordered && residue === true)));
}

function keyOf({ table, tenant, where }: Search, purpose: string): string {
  return JSON.stringify([table.name, tenant, purpose]) + toKey(where);
}

function readsOthers(condition: Condition): boolean {
  if (typeof condition === "boolean") return false;
  if ("of" in condition) return condition.of.some(readsOthers);
  if (condition.op === "search") return condition.among.some(({ where }) => readsOthers(where));
  return condition.op === "not" ? readsOthers(condition.condition) : !("field" in condition);
}

/** How far a walk along the way can go for `budget`, if it can start. */
async function findDepth(
  sql: Sql,
  frame: Frame,
  way: Way,
  budget: number,
  wanted: number,
): Promise<number | undefined> {
  const isPlain = way.runs.every(({ ordered, keys }) => ordered && !keys.some(isSeveral));
  const start = isPlain ? 0 : ((await askNumber(sql, selectStart(frame, way, budget))) ?? budget);
  if (start >= budget) return undefined;
  // Each stretch may have to be read that far, and each row may have to be looked up elsewhere.
  const rowCost = Math.max(start / SEEK, readsOthers(way.residue) ? SEEK : 1);
  const least = wanted * (isPlain ? LEAST_WALK[sql.dialect.name] : GROWTH);
  return Math.max(least, Math.floor(budget / rowCost));
}

/** `share` is the part of the rows that are likely to match, where that is known. */
async function race(search: PageSearch, frame: Frame, ways: readonly Way[], share = 1): Promise<Found> {
  const { sql, select, span, limit, offset } = search;
  const key = keyOf(search, `${span.column?.name ?? ""} ${span.direction}`);
  const follow = async ({ place, depth }: Choice): Promise<Found | undefined> => {
    const way = ways[place];
    if (way === undefined) return undefined;
    const rows = await ask(sql, selectPage(frame, way, select, search, depth));
    if (depth !== undefined) return rows.length === limit ? { rows } : undefined;
    return { rows, short: way.runs.some(({ ordered }) => ordered) ? undefined : way };
  };
  const first = Math.max(FIRST_BUDGET, GROWTH * (limit + offset));
  // Where no value is asked for, as with a range, most rows tend to match.
  const isVague = ways.every(({ runs }) =>
    runs.every(({ keys }) => keys.every(({ cells, parents }) => !cells && !parents)),
  );
  const plain = ways.findIndex(({ runs }) => runs.every(({ ordered }) => ordered));
  const hunch =
    winners.get(key) ??
    (isVague && share > 0
      ? { place: plain, depth: Math.max(first, Math.ceil((GROWTH * (limit + offset)) / share)) }
      : undefined);
  const early = hunch && (await follow(hunch));
  if (early !== undefined) return early;
  const walks = [...ways.entries()].filter(
    ([, { runs, residue }]) => residue !== true && runs.some(({ ordered }) => ordered),
  );
  if (walks.length > MOST_WALKS) walks.splice(MOST_WALKS - 1, walks.length - MOST_WALKS);
  const walked = new Map(hunch?.depth === undefined ? [] : [[hunch.place, hunch.depth]]);
  for (let budget = first; ; budget *= GROWTH) {
    const cheap = await askNumber(sql, selectCheap(frame, ways, budget));
    const whole = cheap === undefined ? undefined : await follow({ place: cheap });
    if (cheap !== undefined && whole !== undefined) {
      // What is left of a way beyond a cursor says nothing of the whole.
      if (!search.resumed || whole.short !== undefined || ways[cheap]?.residue === true)
        winners.set(key, { place: cheap });
      return whole;
    }
    for (const [place, way] of walks) {
      const depth = await findDepth(sql, frame, way, budget, limit + offset);
      if (depth === undefined || depth <= (walked.get(place) ?? 0)) continue;
      walked.set(place, depth);
      const found = await follow({ place, depth });
      if (found === undefined) continue;
      winners.set(key, { place, depth });
      return found;
    }
  }
}

/** `known` is a way to follow without looking for a better one. */
export async function findPage(search: PageSearch, known?: Way): Promise<Found> {
  const { sql, table, tenant, where, span, select } = search;
  const frame = { dialect: sql.dialect, tenant, span };
  const all = known ? [known] : listWays(sql.dialect, table, where, { order: span.column ?? "seq" });
  const sampling = known ? undefined : sampleTerms(search, all);
  const { ways = all, share } = sampling === undefined ? {} : await sampling;
  const way = ways.length > 1 ? ways.find(isSure) : ways[0];
  if (way !== undefined) return { rows: await ask(sql, selectPage(frame, way, select, search)) };
  return ways.length === 0 ? { rows: [] } : await race(search, frame, ways, share);
}

/** The way by which to read all matches. There is none only if nothing can match. */
export async function chooseWay(search: Search): Promise<Way | undefined> {
  const { sql, table, tenant, where } = search;
  const scope = { dialect: sql.dialect, tenant };
  const all = listWays(sql.dialect, table, where, {});
  const { ways = all } = (await sampleTerms(search, all)) ?? {};
  if (ways.length === 0) return undefined;
  let way = ways.length > 1 ? ways.find(isSure) : ways[0];
  const key = way === undefined ? keyOf(search, "total") : "";
  way ??= ways[winners.get(key)?.place ?? -1];
  for (let budget = FIRST_BUDGET; way === undefined; budget *= GROWTH) {
    const place = await askNumber(sql, selectCheap(scope, ways, budget));
    if (place !== undefined) winners.set(key, { place });
    way = ways[place ?? -1];
  }
  return way;
}

export async function findTotal(search: Search): Promise<number> {
  const { sql, tenant } = search;
  const way = await chooseWay(search);
  const matches = way && fromMatches({ dialect: sql.dialect, tenant }, way, []);
  return (matches && (await askNumber(sql, phrase`SELECT COUNT(*) ${matches}`))) ?? 0;
}
