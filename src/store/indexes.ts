// Where an index cannot hold text of any length, it holds the text's head, and statements name that head to use it.
import { LONGEST_ID } from "../core/model/resource.js";
import { columnFormOf, isNested } from "../core/values/types/table.js";
import { quoteName, type Cell, type Dialect } from "./database.js";
import { TENANT, type Column, type Index, type Table } from "./layout.js";

function longTextOf({ longText }: Dialect, column: Column | undefined): Dialect["longText"] {
  if (longText === undefined || column?.type !== "text" || column.field.role === "id") return undefined;
  const { type } = column.field;
  return isNested(type) || columnFormOf(type).longest !== undefined ? undefined : longText;
}

/** A length word and padding, or a number. */
const OVERHEAD = 8;
const DIGEST = 32 + OVERHEAD;

/** The most bytes that a value takes in an index, where it is there whole. */
function sizeOf({ type, field }: Column): number {
  // Text of any length is there whole only as an id.
  return type === "text" ? (columnFormOf(field.type).longest ?? 4 * LONGEST_ID) : OVERHEAD;
}

/** How many of an index's columns, from the first on, are sure to fit in an entry. */
function countFitting(dialect: Dialect, columns: readonly Column[], unique: boolean): number {
  let { bytes, columns: places } = dialect.longText?.room ?? { bytes: Infinity, columns: Infinity };
  const over = columns.findIndex((column) => {
    const long = longTextOf(dialect, column);
    const digests = unique && long !== undefined ? 1 : 0;
    bytes -= OVERHEAD + (long === undefined ? sizeOf(column) : 4 * long.headLength) + digests * DIGEST;
    places -= 1 + digests;
    return bytes < 0 || places < 0;
  });
  return over < 0 ? columns.length : over;
}

/** How many characters of a column's text an index holds. */
export function headLengthOf(dialect: Dialect, column: Column): number {
  return longTextOf(dialect, column)?.headLength ?? Infinity;
}

/** The columns that an index can be searched by: all, or as many as fit. */
export function keyColumnsOf(dialect: Dialect, table: Table, index: Index): Column[] {
  const columns = index.columns.flatMap((stored) => table.columns.filter((other) => other.name === stored));
  return columns.slice(0, countFitting(dialect, columns, index.unique));
}

export function createIndexSql(dialect: Dialect, table: Table, index: Index): string {
  const { name, unique } = index;
  const fitting = keyColumnsOf(dialect, table, index);
  const keys = fitting.map((column) => operandOf(dialect, column));
  const { longText: long } = dialect;
  if (!unique) keys.push(...dialect.tieBreaker.map(quoteName));
  else if (long !== undefined && fitting.length < index.columns.length)
    keys.push(long.digest(long.join(index.columns.map(quoteName))));
  else keys.push(...fitting.flatMap((one) => longTextOf(dialect, one)?.digest(quoteName(one.name)) ?? []));
  return `CREATE ${unique ? "UNIQUE " : ""}INDEX ${quoteName(name)} ON ${quoteName(table.name)} (${[TENANT, ...keys].join(", ")})`;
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

/** What to put after ORDER BY for a column. */
export function sortKeysOf(dialect: Dialect, column: Column): string[] {
  const [name, long] = [quoteName(column.name), longTextOf(dialect, column)];
  return long === undefined ? [name] : [long.head(name), name];
}
