// Orders the matches of a search. A rank comes from the record alone, so it tells nothing of any other, and it is the
// same on both databases.
import type { Query, Search } from "../../core/model/query.js";
import { WORD_END, WORD_START } from "../../core/values/words.js";
import { chain, toSql } from "../conditions.js";
import { COUNT, quoteName, type Cell, type Dialect, type Row } from "../database.js";
import { SEQ, TENANT, wordsOf, type Table } from "../layout.js";
import { capture, phrase } from "./phrase.js";
import { ask, chooseWay, type Search as Task } from "./race.js";
import { fromMatches, listRead } from "./scans.js";

const FULL = "CAST(1000000 AS BIGINT)";
/** One hit weighs as much as so many characters of text weigh against it. */
const HIT = 100;

/** Each term earns up to `FULL` in each field: more for more hits and for shorter text. A whole word is two hits. */
function printRank({ terms, among }: Search, table: Table, dialect: Dialect, cells: Cell[]): string {
  const ranks = among.map(({ field, where }) => {
    const words = quoteName(wordsOf(table, field).name);
    const counts = toSql(where, table, dialect, cells);
    const count = (text: string): string => {
      cells.push(text, `${text}+`);
      return `length(replace(${words}, ?, ?)) - length(${words})`;
    };
    const bulk = `(${HIT} + length(${words}))`;
    const earned = terms.map((term) => {
      const hits = `${count(WORD_START + term)} + ${count(WORD_START + term + WORD_END)}`;
      return `(${FULL} - ${FULL} * ${bulk} / (${bulk} + ${HIT} * (${hits})))`;
    });
    return `CASE WHEN ${words} IS NOT NULL AND ${counts} THEN ${chain(earned, " + ")} ELSE 0 END`;
  });
  return chain(ranks, " + ");
}

/** A page with the best match first, and of equals the newest. Each row has `selected`, and then its rank. */
export async function findRanked(task: Task, query: Query, search: Search, selected: string): Promise<Row[]> {
  const { sql, table, tenant } = task;
  const { dialect } = sql;
  const way = await chooseWay(task);
  if (way === undefined) return [];
  const from = query.before ?? query.after;
  const [direction, beyond] = query.before === undefined ? ["DESC", "<"] : ["ASC", ">"];
  const within =
    from === undefined
      ? ""
      : {
          text: `WHERE (nf_rank, nf_at) ${beyond} (${COUNT}, ${COUNT})`,
          cells: [Number(from.value), from.seq],
        };
  const slice = { text: `LIMIT ${COUNT} OFFSET ${COUNT}`, cells: [query.limit, query.offset ?? 0] };
  const rank = capture((cells) => printRank(search, table, dialect, cells));
  const matches = fromMatches({ dialect, tenant }, way, [TENANT, ...listRead(table, search)]);
  const best = phrase`SELECT * FROM (SELECT ${SEQ} AS nf_at, ${rank} AS nf_rank ${matches}) nf_all ${within}
    ORDER BY nf_rank ${direction}, nf_at ${direction} ${slice}`;
  return await ask(
    sql,
    phrase`SELECT ${selected}, nf_rank FROM (${best}) nf_best CROSS JOIN ${quoteName(table.name)}
      WHERE ${SEQ} = nf_at ORDER BY nf_rank DESC, nf_at DESC`,
  );
}
