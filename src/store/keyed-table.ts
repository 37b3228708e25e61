// The statements that a batch may hold back or remember. Each one's text and its extents come from the same
// parts, so they cannot disagree. Nothing else makes an extent.
import {
  placeholders,
  quoteName,
  type Cell,
  type ColumnType,
  type Dialect,
  type Extent,
  type Row,
  type Sql,
} from "./database.js";
import { favourOnPostgres } from "./search/bounds.js";

type Texts = Readonly<Record<Dialect["name"], string>>;

function toTexts(print: (dialect: Dialect["name"]) => string): Texts {
  return { sqlite: print("sqlite"), postgres: print("postgres") };
}

/** A table that a statement touches, and which parameter, if any, names the key of the rows. */
interface Reach {
  readonly table: string;
  readonly keyAt: number | undefined;
}

function toExtent({ table, keyAt }: Reach, parameters: readonly Cell[]): Extent {
  return { table, key: keyAt === undefined ? undefined : String(parameters[keyAt]) } as Extent;
}

class Read {
  readonly texts: Texts;
  readonly reaches: readonly Reach[];
  /** How many parameters it takes. */
  readonly arity: number;

  constructor(texts: Texts, reaches: readonly Reach[], arity: number) {
    this.texts = texts;
    this.reaches = reaches;
    this.arity = arity;
  }

  rows(sql: Sql, parameters: readonly Cell[]): Promise<Row[]> {
    const extents = this.reaches.map((reach) => toExtent(reach, parameters));
    return sql.rows(this.texts[sql.dialect.name], parameters, extents);
  }
}

class Write {
  readonly #texts: Texts;
  readonly #reach: Reach;

  constructor(texts: Texts, reach: Reach) {
    this.#texts = texts;
    this.#reach = reach;
  }

  send(sql: Sql, parameters: readonly Cell[]): Promise<void> {
    return sql.send(this.#texts[sql.dialect.name], parameters, toExtent(this.#reach, parameters));
  }

  /** Runs it now, and gives a column of the rows that it wrote. */
  returning(sql: Sql, parameters: readonly Cell[], column: string): Promise<Row[]> {
    const text = `${this.#texts[sql.dialect.name]} RETURNING ${quoteName(column)}`;
    return sql.returning(text, parameters, toExtent(this.#reach, parameters));
  }
}

export type { Read, Write };

type Columns = readonly string[];

function list(columns: Columns): string {
  return columns.map(quoteName).join(", ");
}

function equate(columns: Columns, separator: string): string {
  return columns.map((column) => `${quoteName(column)} = ?`).join(separator);
}

/**
 * A table whose rows a batch tells apart by one column, the key. A statement that fixes the key reaches only the
 * rows that have it, and any other the whole table. `where` lists columns that must equal a parameter, and
 * parameters go in the order of the arguments.
 */
export class KeyedTable {
  readonly #name: string;
  readonly #key: string;
  readonly #lure: string;

  /** `keyType` is for a table where several indexes start with the tenant. It keeps PostgreSQL on the key's. */
  constructor(name: string, key: string, keyType?: ColumnType) {
    this.#name = name;
    this.#key = key;
    this.#lure = keyType === undefined ? "" : favourOnPostgres(quoteName(key), keyType);
  }

  /** `columns` may be expressions over one row, as text. `extra` is one more, from a read of one value. Its parameters come first. */
  select(columns: Columns | string, where: Columns, extra?: Read): Read {
    const selected = typeof columns === "string" ? columns : list(columns);
    return this.#read(selected, where, extra);
  }

  least(column: string, where: Columns): Read {
    return this.#read(`min(${quoteName(column)})`, where);
  }

  insert(columns: Columns): Write {
    return new Write(
      toTexts(() => this.#insert(columns)),
      this.#reach(columns),
    );
  }

  /**
   * Where a row with the same `primary` columns exists, it gets the `others`; or with `changes`, only the
   * columns named there, each from an expression over itself and `excluded`.
   */
  upsert(primary: Columns, others: Columns, changes?: Readonly<Record<string, string>>): Write {
    const assignments = changes
      ? Object.entries(changes).map(([column, value]) => `${quoteName(column)} = ${value}`)
      : others.map((column) => `${quoteName(column)} = excluded.${quoteName(column)}`);
    const text = `${this.#insert([...primary, ...others])} ON CONFLICT (${list(primary)}) DO UPDATE SET ${assignments.join(", ")}`;
    return new Write(
      toTexts(() => text),
      this.#reach(changes && this.#key in changes ? [] : primary),
    );
  }

  update(columns: Columns, where: Columns): Write {
    return new Write(
      toTexts(
        (dialect) =>
          `UPDATE ${quoteName(this.#name)} SET ${equate(columns, ", ")} ${this.#where(dialect, where)}`,
      ),
      // A row that gets another key belongs to two.
      this.#reach(columns.includes(this.#key) ? [] : where, columns.length),
    );
  }

  delete(where: Columns): Write {
    const texts = toTexts((dialect) => `DELETE FROM ${quoteName(this.#name)} ${this.#where(dialect, where)}`);
    return new Write(texts, this.#reach(where));
  }

  #where(dialect: Dialect["name"], columns: Columns): string {
    const lure = dialect === "postgres" && columns.includes(this.#key) ? this.#lure : "";
    return `WHERE ${equate(columns, " AND ")}${lure}`;
  }

  #insert(columns: Columns): string {
    return `INSERT INTO ${quoteName(this.#name)} (${list(columns)}) VALUES (${placeholders(columns.length)})`;
  }

  #read(selected: string, where: Columns, inner?: Read): Read {
    const before = inner?.arity ?? 0;
    return new Read(
      toTexts((dialect) => {
        const extra = inner === undefined ? "" : `, (${inner.texts[dialect]})`;
        return `SELECT ${selected}${extra} FROM ${quoteName(this.#name)} ${this.#where(dialect, where)}`;
      }),
      [this.#reach(where, before), ...(inner?.reaches ?? [])],
      before + where.length,
    );
  }

  /** `fixed` are the columns whose values are the parameters from `first` on. */
  #reach(fixed: Columns, first = 0): Reach {
    const at = fixed.indexOf(this.#key);
    return { table: this.#name, keyAt: at < 0 ? undefined : first + at };
  }
}
