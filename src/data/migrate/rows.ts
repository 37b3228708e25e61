// Reads and writes whole tables, across tenants, a batch at a time.
import { quoteName, type Cell, type ColumnType, type Row, type Sql } from "../../store/database.js";
import { REVISION, SEQ } from "../../store/layout.js";

const BATCH = 500;
/** Below what either database takes in one statement. */
const MOST_PARAMETERS = 30_000;
/** Less than this is over before anyone wonders. */
const WORTH_REPORTING = 10_000;
const REPORT_EVERY_MS = 1000;

/** Takes a line for the operator. */
export type Report = (line: string) => void;

export interface Selection {
  readonly table: string;
  readonly columns: readonly string[];
  /** A column, and the value that it must have. */
  readonly only?: readonly [string, Cell];
  /** A column that must be set. */
  readonly having?: string;
}

export function formatCount(count: number, noun?: string): string {
  const number = count.toLocaleString("en-US");
  return noun === undefined ? number : `${number} ${noun}${count === 1 ? "" : "s"}`;
}

export async function countRows(sql: Sql, table: string, only?: Selection["only"]): Promise<number> {
  const where = only === undefined ? "" : ` WHERE ${quoteName(only[0])} = ?`;
  const [row] = await sql.rows(`SELECT COUNT(*) FROM ${quoteName(table)}${where}`, only?.slice(1));
  return Number(row?.[0]);
}

/** Each row ends in its `nf_seq`. */
export async function* scanRows(
  sql: Sql,
  { table, columns, only, having }: Selection,
  doing: string,
  report: Report,
): AsyncGenerator<Row[]> {
  const total = await countRows(sql, table, only);
  const text = `SELECT ${[...columns, SEQ].map(quoteName).join(", ")} FROM ${quoteName(table)}
    WHERE ${SEQ} > ?${only === undefined ? "" : ` AND ${quoteName(only[0])} = ?`}
    ${having === undefined ? "" : `AND ${quoteName(having)} IS NOT NULL`} ORDER BY ${SEQ} LIMIT ${BATCH}`;
  let [done, reportAt] = [0, 0];
  for (let after: Cell = -1; ;) {
    const rows: Row[] = await sql.rows(text, only === undefined ? [after] : [after, only[1]]);
    if (rows.length === 0) return;
    yield rows;
    after = rows.at(-1)?.at(-1) ?? null;
    done += rows.length;
    if (total >= WORTH_REPORTING && (done === total || performance.now() >= reportAt)) {
      report(`${doing}: ${formatCount(done)} of ${formatCount(total)}`);
      reportAt = performance.now() + REPORT_EVERY_MS;
    }
  }
}

export function* inChunks(rows: readonly Row[]): Generator<readonly Row[]> {
  const size = Math.min(BATCH, Math.floor(MOST_PARAMETERS / (rows[0]?.length ?? 1)));
  for (let start = 0; start < rows.length; start += size) yield rows.slice(start, start + size);
}

export interface Target {
  readonly name: string;
  readonly type: ColumnType;
}

/** Each row holds its `nf_seq`, then the cells of `columns`; with `revise`, then what to add to its revision. */
export async function updateRows(
  sql: Sql,
  table: string,
  columns: readonly Target[],
  rows: readonly Row[],
  revise = false,
): Promise<void> {
  const types: ColumnType[] = ["integer", ...columns.map(({ type }) => type)];
  const assignments = columns.map(({ name }, index) => `${quoteName(name)} = nf_new.column${index + 2}`);
  if (revise) assignments.push(`${REVISION} = ${REVISION} + nf_new.column${types.push("integer")}`);
  // PostgreSQL cannot tell the type of a parameter in VALUES, and a cast takes no collation.
  const casts = types.map((type) => `CAST(? AS ${sql.dialect.types[type].replace(/ COLLATE .*/, "")})`);
  for (const chunk of inChunks(rows)) {
    const values = chunk.map(() => `(${casts.join(", ")})`).join(", ");
    await sql.run(
      `UPDATE ${quoteName(table)} SET ${assignments.join(", ")} FROM (VALUES ${values}) AS nf_new
       WHERE ${SEQ} = nf_new.column1 AND ${SEQ} BETWEEN ? AND ?`,
      [...chunk.flat(), chunk[0]?.[0] ?? null, chunk.at(-1)?.[0] ?? null],
    );
  }
}
