import type { Vault } from "./vault.js";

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
  /** The literal for true or false. */
  truth(value: boolean): string;
  /** Tests that a text column holds one parameter's text. */
  contains(column: string): string;
  /** Tests that a column with a JSON array has the item whose JSON is the one parameter. */
  has(column: string): string;
  /** Present where an index cannot hold text of any length. Its functions take and give SQL expressions. */
  readonly longText?: {
    readonly headLength: number;
    /** What an index entry has room for besides the tenant and one digest. */
    readonly room: { readonly bytes: number; readonly columns: number };
    /** The text's beginning, which sorts as the text does, except for ties. */
    head(text: string): string;
    /** Short, and differs whenever the text does. */
    digest(text: string): string;
    /** Text that differs whenever any of the values does, and is NULL if any is. */
    join(values: readonly string[]): string;
  };
}

/**
 * All that a statement reads or writes. A write that names it lets its transaction hold changes back, and reuse
 * answers. Leaving it out is always safe.
 */
export interface Extent {
  /** A resource, for its records and their timers, or else one of the runtime's own tables. */
  readonly area: string;
  /** Narrows it to one record's id, or the like. */
  readonly key?: string;
}

/** Runs statements, whose parameters are written `?`. Statements are prepared once per text. */
export interface Sql {
  readonly dialect: Dialect;
  /** Seals and opens stored secrets. */
  readonly vault: Vault;
  rows(text: string, parameters?: readonly Cell[], extent?: Extent): Promise<Row[]>;
  /** Gives the number of rows changed. */
  run(text: string, parameters?: readonly Cell[]): Promise<number>;
  /**
   * Like `run`, but it need not wait for the answer, which saves a round trip. Later statements see its
   * effect. If it fails, the write fails.
   */
  send(text: string, parameters?: readonly Cell[], extent?: Extent): Promise<void>;
}

export type Task<T> = (sql: Sql) => Promise<T>;

/** Starts the reads that a write is likely to make, each with an extent. */
export type Foresight = (sql: Sql) => readonly Promise<unknown>[];

export interface Database {
  /** For messages; it holds no password. */
  readonly name: string;
  /** Sees only what is committed. */
  readonly reader: Sql;
  /**
   * Runs `work` as if no other write ran beside it, and settles once the outcome is durable. If `work`
   * throws, nothing of it is kept. It may run more than once, and must wait on nothing but `sql`.
   *
   * A `scope`, such as a tenant, lets writes of other scopes run beside it, so what it decides must rest
   * only on rows that they leave alone. Without one, it holds up every write on every node.
   *
   * Where each read is a round trip, those that `foresee` names for a batch of writes share one.
   */
  write<T>(work: Task<T>, scope?: string, foresee?: Foresight): Promise<T>;
  /** Runs `work` on the data as it stood at one moment. It only reads, and holds up no write. */
  snapshot<T>(work: Task<T>): Promise<T>;
  /** From now on, `check` runs first in every transaction, under its locks. If it throws, the waiting writes fail. */
  fence(check: Task<void>): void;
  /** Throws `Unavailable` if writes would fail. Present where they can while reads work, as on a standby. */
  checkWrites?(): Promise<void>;
  /** Lets waiting writes finish first. */
  close(): Promise<void>;
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A parameter for LIMIT or OFFSET. With a bare one, SQLite prepares the statement anew each time. */
export const COUNT = "CAST(? AS BIGINT)";

export function placeholders(count: number): string {
  return Array.from({ length: count }, () => "?").join(", ");
}

/** After rows were inserted with numbers of their own, makes the table count on from the highest. */
export async function resumeSequence(sql: Sql, table: string, column: string): Promise<void> {
  if (sql.dialect.name === "sqlite") return;
  await sql.rows(
    `SELECT setval(pg_get_serial_sequence(CAST(CAST(tableoid AS regclass) AS text), ?), ${quoteName(column)})
     FROM ${quoteName(table)} ORDER BY ${quoteName(column)} DESC LIMIT 1`,
    [column],
  );
}

export interface DriverOptions {
  /** Off only for data that is thrown away. */
  readonly durable: boolean;
  readonly create: boolean;
  readonly vault: Vault;
  /** Looks at the database before anything in it is changed, and throws to refuse it. */
  readonly inspect: (sql: Sql, tables: readonly string[], name: string) => Promise<void>;
}
