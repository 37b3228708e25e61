// Reads and writes whole tables, across tenants, a batch at a time. Reads pass over what is left of deleted tenants.
import { NOT_LEFT_OVER } from "./catalogue.js";
import { placeholders, quoteName, type Cell, type ColumnType, type Row, type Sql } from "./database.js";
import { REVISION, SEQ } from "./layout.js";

const BATCH = 500;
/** Below what either database takes in one statement. */
const MOST_PARAMETERS = 30_000;

export interface Selection {
  readonly table: string;
  readonly columns: readonly string[];
  /** A column, and the value that it must have. */
  readonly only?: readonly [string, Cell];
  /** A column that must be set. */
  readonly having?: string;
}

export async function countRows(sql: Sql, table: string, only?: Selection["only"]): Promise<number> {
  const where = only === undefined ? "" : ` AND ${quoteName(only[0])} = ?`;
  const text = `SELECT COUNT(*) FROM ${quoteName(table)} WHERE ${NOT_LEFT_OVER}${where}`;
  const [row] = await sql.rows(text, only?.slice(1));
  return Number(row?.[0]);
}

/** In creation order. Each row ends in its `nf_seq`. */
export async function* scanTable(
  sql: Sql,
  { table, columns, only, having }: Selection,
): AsyncGenerator<Row[]> {
  const text = `SELECT ${[...columns, SEQ].map(quoteName).join(", ")} FROM ${quoteName(table)}
    WHERE ${SEQ} > ? AND ${NOT_LEFT_OVER}${only === undefined ? "" : ` AND ${quoteName(only[0])} = ?`}
    ${having === undefined ? "" : `AND ${quoteName(having)} IS NOT NULL`} ORDER BY ${SEQ} LIMIT ${BATCH}`;
  for (let after: Cell = -1; ;) {
    const rows: Row[] = await sql.rows(text, only === undefined ? [after] : [after, only[1]]);
    if (rows.length === 0) return;
    yield rows;
    after = rows.at(-1)?.at(-1) ?? null;
  }
}

/** One column of the oldest rows. */
export async function readFirstCells(
  sql: Sql,
  table: string,
  column: string,
  count: number,
): Promise<Cell[]> {
  const text = `SELECT ${quoteName(column)} FROM ${quoteName(table)} WHERE ${NOT_LEFT_OVER} ORDER BY ${SEQ} LIMIT ${count}`;
  return (await sql.rows(text)).flat();
}

/** One statement. It leaves out a row that repeats a key or a unique value, and gives the number that went in. */
export function insertNewRows(
  sql: Sql,
  table: string,
  columns: readonly string[],
  rows: readonly Row[],
): Promise<number> {
  const values = rows.map(() => `(${placeholders(columns.length)})`).join(", ");
  const names = columns.map(quoteName).join(", ");
  return sql.run(
    `INSERT INTO ${quoteName(table)} (${names}) VALUES ${values} ON CONFLICT DO NOTHING`,
    rows.flat(),
  );
}

/** Undoes what `attempt` did if it gives false. */
export async function keepIf(sql: Sql, attempt: () => Promise<boolean>): Promise<boolean> {
  await sql.run("SAVEPOINT attempt");
  const kept = await attempt();
  if (!kept) await sql.run("ROLLBACK TO attempt");
  await sql.run("RELEASE attempt");
  return kept;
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
