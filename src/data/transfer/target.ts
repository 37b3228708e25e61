import { messageOf, Unavailable } from "../../core/model/errors.js";
import { insertNewRows, keepIf } from "../../store/bulk.js";
import type { CatalogueTable } from "../../store/catalogue.js";
import type { Row, Sql } from "../../store/database.js";
import { BadLine } from "./lines.js";

const MOST_PARAMETERS = 4000;
/** A wider row may be too large for PostgreSQL. It goes alone, as a refusal there ends the search for its line. */
const MOST_COLUMNS = 300;
const MOST_CHARACTERS = 4 * 1024 * 1024;

/** Inserts rows many at a time, and yet can tell which line the database refused. */
export class Inserter {
  readonly #sql: Sql;
  readonly #table: CatalogueTable;
  #waiting: { readonly line: number; readonly row: Row }[] = [];
  #characters = 0;

  constructor(sql: Sql, table: CatalogueTable) {
    this.#sql = sql;
    this.#table = table;
  }

  /** Tells whether it is time to flush. */
  add(line: number, row: Row): boolean {
    for (const cell of row) if (typeof cell === "string") this.#characters += cell.length;
    const parameters = this.#waiting.push({ line, row }) * row.length;
    return parameters >= MOST_PARAMETERS || this.#characters > MOST_CHARACTERS || row.length > MOST_COLUMNS;
  }

  async flush(): Promise<void> {
    const waiting = this.#waiting;
    [this.#waiting, this.#characters] = [[], 0];
    const [first] = waiting;
    if (first === undefined) return;
    const rows = waiting.map(({ row }) => row);
    if (await keepIf(this.#sql, () => this.#insert(rows, first.line))) return;
    for (const { line, row } of waiting) {
      if (await this.#insert([row], line)) continue;
      throw new BadLine(line, `${this.#table.name} has a row with the same id or unique value already.`);
    }
  }

  async #insert(rows: readonly Row[], line: number): Promise<boolean> {
    const names = this.#table.columns.map(({ name }) => name);
    try {
      return (await insertNewRows(this.#sql, this.#table.name, names, rows)) === rows.length;
    } catch (error) {
      if (error instanceof Unavailable) throw error;
      const which = rows.length === 1 ? "this row" : `one of the ${rows.length} rows from here on`;
      throw new BadLine(line, `the database refused ${which}: ${messageOf(error)}.`);
    }
  }
}
