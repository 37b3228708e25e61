// Tells the operator how far a pass over a table has come.
import { countRows, scanTable, type Selection } from "../../store/bulk.js";
import type { Row, Sql } from "../../store/database.js";

/** Less than this is over before anyone wonders. */
const WORTH_REPORTING = 10_000;
const REPORT_EVERY_MS = 1000;

/** Takes a line for the operator. */
export type Report = (line: string) => void;

export function formatCount(count: number, noun?: string): string {
  const number = count.toLocaleString("en-US");
  return noun === undefined ? number : `${number} ${noun}${count === 1 ? "" : "s"}`;
}

export async function* scanRows(
  sql: Sql,
  selection: Selection,
  doing: string,
  report: Report,
): AsyncGenerator<Row[]> {
  const total = await countRows(sql, selection.table, selection.only);
  let [done, reportAt] = [0, 0];
  for await (const rows of scanTable(sql, selection)) {
    yield rows;
    done += rows.length;
    if (total >= WORTH_REPORTING && (done === total || performance.now() >= reportAt)) {
      report(`${doing}: ${formatCount(done)} of ${formatCount(total)}`);
      reportAt = performance.now() + REPORT_EVERY_MS;
    }
  }
}
