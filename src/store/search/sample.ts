// Looks for a search's terms in the tenant's newest rows. An index of words reads all of a term's entries before it
// gives the first, so it is asked only for the rare terms, and a search for common ones starts with a walk.
import type { Condition } from "../../core/model/query.js";
import { toSql } from "../conditions.js";
import { quoteName, type Sql } from "../database.js";
import type { Table } from "../layout.js";
import { listTests } from "./clues.js";
import { capture, phrase } from "./phrase.js";
import { listRead, selectRun } from "./scans.js";
import { listWays, type Way } from "./ways.js";

const ROWS = 256;

export interface Sample {
  /** The same ways, with fewer terms. */
  readonly ways: readonly Way[];
  /** The part of the rows that has the rarest term. */
  readonly share: number;
}

/** Nothing, if the condition is no search. */
export function sampleTerms(
  {
    sql,
    table,
    tenant,
    where,
  }: { readonly sql: Sql; readonly table: Table; readonly tenant: string; readonly where: Condition },
  ways: readonly Way[],
): Promise<Sample> | undefined {
  if (table.wordIndex === undefined) return undefined;
  const { dialect } = sql;
  const search = listTests(where)?.find((test) => test.op === "search");
  const [newest] =
    search === undefined ? [] : (listWays(dialect, table, true, { order: table.created })[0]?.runs ?? []);
  if (search === undefined || newest === undefined) return undefined;
  const anywhere = { ...search, among: search.among.map(({ field }) => ({ field, where: true })) };
  const counts = capture((cells) =>
    search.terms
      .map(
        (term) =>
          `COUNT(CASE WHEN ${toSql({ ...anywhere, terms: [term] }, table, dialect, cells)} THEN 1 END)`,
      )
      .join(", "),
  );
  const span = { column: table.created, direction: "DESC", within: "" } as const;
  const rows = selectRun({ dialect, tenant, span }, table, newest, listRead(table, anywhere), ROWS, true);
  const { text, cells } = phrase`SELECT ${counts} FROM (${rows}) ${quoteName(table.name)}`;
  return sql.rows(text, cells).then(([found = []]) => {
    const least = Math.min(...found.map(Number));
    const terms = search.terms.filter((_, at) => Number(found[at]) <= 2 * least);
    return {
      ways: ways.map((way) => ({
        ...way,
        runs: way.runs.map((run) => ({ ...run, terms: run.terms && terms })),
      })),
      share: least / ROWS,
    };
  });
}
