export type Cell = string | number | null;
export type Row = readonly Cell[];
export type ColumnType = "text" | "integer" | "real";

/** The few places where the databases' SQL differs. */
export interface Dialect {
  readonly name: "sqlite" | "postgres";
  readonly types: Readonly<Record<ColumnType, string>>;
  /** The definition of a primary key that counts up. With `neverReused`, not even after the last row is deleted. */
  sequence(neverReused: boolean): string;
  /** What follows a table's columns. */
  readonly tableOptions: string;
  /** The columns that end an index, so that creation order breaks its ties. */
  readonly tieBreaker: readonly string[];
  /** Tests that a text column holds one parameter's text. */
  contains(column: string): string;
  /** Tests that a column with a JSON array has the item whose JSON is the one parameter. */
  has(column: string): string;
}

/** Runs statements, whose parameters are written `?`. Statements are prepared once per text. */
export interface Sql {
  readonly dialect: Dialect;
  rows(text: string, parameters?: readonly Cell[]): Promise<Row[]>;
  /** Gives the number of rows changed. */
  run(text: string, parameters?: readonly Cell[]): Promise<number>;
}

export interface Database {
  /** For messages; it holds no password. */
  readonly name: string;
  /** Sees only what is committed. */
  readonly reader: Sql;
  /**
   * Runs `work` as if no other write ran beside it, and settles once the outcome is durable. If `work`
   * throws, nothing of it is kept. It may run more than once, and must wait on nothing but `sql`.
   */
  write<T>(work: (sql: Sql) => Promise<T>): Promise<T>;
  /** Lets waiting writes finish first. */
  close(): Promise<void>;
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function placeholders(count: number): string {
  return Array.from({ length: count }, () => "?").join(", ");
}
