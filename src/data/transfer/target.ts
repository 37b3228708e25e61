import { messageOf, Unavailable } from "../../core/model/errors.js";
import type { CatalogueTable } from "../../store/catalogue.js";
import { placeholders, quoteName, type Row, type Sql } from "../../store/database.js";
import { TENANT } from "../../store/layout.js";
import { BadLine } from "./lines.js";

const MOST_PARAMETERS = 4000;
/** A wider row may be too large for PostgreSQL. It goes alone, as a refusal there ends the search for its line. */
const MOST_COLUMNS = 300;
const MOST_CHARACTERS = 4 * 1024 * 1024;

/** The first of the tables that has a row, of one tenant or of any. */
export async function findOccupied(
  sql: Sql,
  tables: readonly CatalogueTable[],
  tenant?: string,
): Promise<string | undefined> {
  const [where, parameters] = tenant === undefined ? ["", []] : [` WHERE ${TENANT} = ?`, [tenant]];
  for (const { name } of tables) {
    if ((await sql.rows(`SELECT 1 FROM ${quoteName(name)}${where} LIMIT 1`, parameters)).length > 0)
      return name;
  }
  return undefined;
}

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
    if (waiting[0] === undefined) return;
    await this.#sql.run("SAVEPOINT batch");
    if (
      !(await this.#insert(
        waiting.map(({ row }) => row),
        waiting[0].line,
      ))
    ) {
      await this.#sql.run("ROLLBACK TO batch");
      for (const { line, row } of waiting) {
        if (await this.#insert([row], line)) continue;
        throw new BadLine(line, `${this.#table.name} has a row with the same id or unique value already.`);
      }
    }
    await this.#sql.run("RELEASE batch");
  }

  async #insert(rows: readonly Row[], line: number): Promise<boolean> {
    const { name, columns } = this.#table;
    const values = rows.map(() => `(${placeholders(columns.length)})`).join(", ");
    const names = columns.map((column) => quoteName(column.name)).join(", ");
    try {
      const text = `INSERT INTO ${quoteName(name)} (${names}) VALUES ${values} ON CONFLICT DO NOTHING`;
      return (await this.#sql.run(text, rows.flat())) === rows.length;
    } catch (error) {
      if (error instanceof Unavailable) throw error;
      const which = rows.length === 1 ? "this row" : `one of the ${rows.length} rows from here on`;
      throw new BadLine(line, `the database refused ${which}: ${messageOf(error)}.`);
    }
  }
}
