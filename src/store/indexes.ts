// Where an index cannot hold text of any length, it holds the text's head, and statements name that head to use it.
import { quoteName, type Cell, type Dialect } from "./database.js";
import { TENANT, type Column, type Index, type Table } from "./layout.js";

function longTextOf(dialect: Dialect, column: Column | undefined): Dialect["longText"] {
  const type = column?.field.type;
  return type?.kind === "string" && type.enum === undefined && column?.field.role !== "id"
    ? dialect.longText
    : undefined;
}

export function createIndexSql(dialect: Dialect, table: Table, { name, columns, unique }: Index): string {
  const keys = [TENANT];
  const ends = unique ? [] : dialect.tieBreaker.map(quoteName);
  for (const stored of columns) {
    const column = quoteName(stored);
    const long = longTextOf(
      dialect,
      table.columns.find((other) => other.name === stored),
    );
    keys.push(long?.head(column) ?? column);
    if (unique && long !== undefined) ends.push(long.digest(column));
  }
  return `CREATE ${unique ? "UNIQUE " : ""}INDEX ${quoteName(name)} ON ${quoteName(table.name)} (${[...keys, ...ends].join(", ")})`;
}

/** What to compare with `cells`, or test for NULL, so that the column's index can answer. */
export function operandOf(dialect: Dialect, column: Column, cells: readonly Cell[] = []): string {
  const [name, long] = [quoteName(column.name), longTextOf(dialect, column)];
  // Against anything shorter than itself, a head compares exactly as the whole text does.
  return long !== undefined && cells.every((cell) => String(cell).length < long.headLength)
    ? long.head(name)
    : name;
}

/** A test that follows from comparing the column with `cell`, and that its index can answer. It ends in AND, or is empty. */
export function narrowTo(
  dialect: Dialect,
  column: Column,
  operator: "=" | "<" | ">",
  cell: Cell,
  parameters: Cell[],
): string {
  const long = longTextOf(dialect, column);
  if (long === undefined) return "";
  parameters.push(cell);
  return `${long.head(quoteName(column.name))} ${operator === "=" ? "" : operator}= ${long.head("?")} AND `;
}

/** The terms of ORDER BY for a column, each followed by a comma. */
export function orderBy(dialect: Dialect, column: Column, direction: string): string {
  const [name, long] = [quoteName(column.name), longTextOf(dialect, column)];
  return `${long === undefined ? "" : `${long.head(name)} ${direction}, `}${name} ${direction}, `;
}
