import type { Vault } from "./vault.js";

export type Cell = string | number | null;
export type Row = readonly Cell[];
export type ColumnType = "text" | "integer" | "real";

/** All that code outside the store may know of which database it is. */
export interface Traits {
  /** Whether several nodes may serve from one database. */
  readonly severalNodes: boolean;
  /** Whether a snapshot keeps its tables' columns as they were, when a migration changes them meanwhile. */
  readonly snapshotsKeepColumns: boolean;
}

/** The few places where the databases' SQL differs. */
export interface Dialect extends Traits {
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
  /** A column as a test that must not choose the index, where the planner would choose badly. */
  unindexed(column: string): string;
  /**
   * A test that is always true, by which a statement that walks many rows notices that its time is up. It takes a
   * row's `nf_seq`, stands first in a WHERE clause, and ends in AND. It is empty where statements can be cancelled.
   */
  watch(seq: string): string;
  /** A NULL by which it notices the same, for a row that is slow to read by itself. */
  readonly slowNull: string;
  /** Takes one more scope's lock, the one parameter, inside a write. Absent where writes never run side by side. */
  readonly lockScope?: string;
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

declare const DERIVED: unique symbol;

/**
 * Rows that a statement may touch. With its extents, a transaction can hold a change back, or reuse an answer.
 * A wrong one would give a stale read and no error, so only `KeyedTable` makes them. To go without is always safe.
 */
export interface Extent {
  readonly table: string;
  /** Narrows it to the rows with this value in the table's key column. */
  readonly key: string | undefined;
  readonly [DERIVED]: true;
}

/** Runs statements, whose parameters are written `?`. Statements are prepared once per text. */
export interface Sql {
  readonly dialect: Dialect;
  /** Seals and opens stored secrets. */
  readonly vault: Vault;
  /** Only reads. The methods below are those that write. */
  rows(text: string, parameters?: readonly Cell[], extents?: readonly Extent[]): Promise<Row[]>;
  /** Gives the rows of a RETURNING clause. */
  returning(text: string, parameters?: readonly Cell[], extent?: Extent): Promise<Row[]>;
  /** Gives the number of rows changed. */
  run(text: string, parameters?: readonly Cell[]): Promise<number>;
  /**
   * Like `run`, but it need not wait for the answer, which saves a round trip. Later statements see its
   * effect. If it fails, the write fails.
   */
  send(text: string, parameters?: readonly Cell[], extent?: Extent): Promise<void>;
}

export type Task<T> = (sql: Sql) => Promise<T>;

/** Starts the reads that a write is likely to make, each from a `KeyedTable`. */
export type Foresight = (sql: Sql) => readonly Promise<unknown>[];

/** Whom a read is for. */
export interface Errand {
  readonly tenant: string;
  /** On `performance.now()`. Past it, statements stop, or do not start, and reject with `Expired`. */
  readonly deadline: number;
}

export const MOST_SNAPSHOTS = 8;

export interface Database {
  /** For messages; it holds no password. */
  readonly name: string;
  /** Its path, if it is one file. Only such a database can be backed up from here. */
  readonly file?: string;
  /** Sees only what is committed. It is for the runtime's own short reads, which wait behind no tenant's. */
  readonly reader: Sql;
  /** The same, for reads that take their turn among tenants. */
  readerFor(errand: Errand): Sql;
  /**
   * Runs `work` as if no other write ran beside it, and settles once the outcome is durable. If `work`
   * throws, nothing of it is kept. It may run more than once, and must wait on nothing but `sql`.
   *
   * A `scope`, such as a tenant, lets writes of other scopes run beside it, so what it decides must rest
   * only on rows that they leave alone. Without one, it holds up every write on every node.
   *
   * The reads that `foresee` names for a batch of writes are made together, in one round trip. Past its
   * `deadline`, as an `Errand` has it, a write that has not run to its end is dropped, and rejects with `Expired`.
   * `sql` also throws that at a write which is in others' way. Such a write is undone, and runs again.
   * One that calls `joinScope` says so in `joins`, so that no other scope waits for that lock with it.
   */
  write<T>(
    work: Task<T>,
    scope?: string,
    foresee?: Foresight,
    deadline?: number,
    joins?: boolean,
  ): Promise<T>;
  /**
   * Runs `work` on the data as it stood at one moment. It only reads, and holds up no write or other read. Each
   * statement is stopped after `patience` milliseconds. `MOST_SNAPSHOTS` can be open at once.
   */
  snapshot<T>(work: Task<T>, patience?: number): Promise<T>;
  /** From now on, `check` runs first in every transaction, under its locks. If it throws, the waiting writes fail. */
  fence(check: Task<void>): void;
  /** Throws `Unavailable` if writes would fail. Present where they can while reads work, as on a standby. */
  checkWrites?(): Promise<void>;
  /** Lets waiting writes finish first. */
  close(): Promise<void>;
}

export function traitsOf(sql: Sql): Traits {
  return sql.dialect;
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A parameter for LIMIT or OFFSET. With a bare one, SQLite prepares the statement anew each time. */
export const COUNT = "CAST(? AS BIGINT)";

export function placeholders(count: number): string {
  return Array.from({ length: count }, () => "?").join(", ");
}

export interface DriverOptions {
  /** Off only for data that is thrown away. */
  readonly durable: boolean;
  readonly create: boolean;
  readonly vault: Vault;
  /** Looks at the database before anything in it is changed, and throws to refuse it. */
  readonly inspect: (sql: Sql, tables: readonly string[], name: string) => Promise<void>;
}

/** Lets a write work in a second scope too. Writes of that scope must never do the same, or they could deadlock. */
export async function joinScope(sql: Sql, scope: string): Promise<void> {
  if (sql.dialect.lockScope !== undefined) await sql.run(sql.dialect.lockScope, [scope]);
}
