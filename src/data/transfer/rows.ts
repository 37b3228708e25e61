// Checks a row of an export, so that nothing is stored that the service could not read back.
import { getOwn, type Json, type JsonObject } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import { arrayOf, objectOf, STRING, type Field } from "../../core/model/value.js";
import { columnFormOf } from "../../core/values/types/table.js";
import type { CatalogueColumn, CatalogueTable } from "../../store/catalogue.js";
import { columnsOf } from "../../store/columns.js";
import type { Cell } from "../../store/database.js";
import { decoderOf, REVISION, SEQ } from "../../store/layout.js";
import { toStorable } from "../../core/values/text.js";
import { BadLine } from "./lines.js";

const LARGEST_INTEGER = 2 ** 63;

/** The columns of the runtime's own tables that it reads as JSON. */
const OWN_JSON = new Map<string, Pick<Field, "type" | "role">>([
  ["nf_key.roles", { type: arrayOf(STRING), role: "data" }],
  ["nf_key.claims", { type: objectOf({}), role: "data" }],
]);

function checkCell({ name, type, nullable }: CatalogueColumn, cell: Json | undefined): string | undefined {
  if (cell === undefined) return "is missing";
  if (cell === null) return nullable ? undefined : "must not be null";
  if (type === "integer") {
    // A key's end may lie beyond the safe integers.
    if (!Number.isInteger(cell) || Math.abs(cell as number) >= LARGEST_INTEGER) return "must be an integer";
    return (name === SEQ || name === REVISION) && (cell as number) < 1 ? "must be at least 1" : undefined;
  }
  if (type === "real") return Number.isFinite(cell) ? undefined : "must be a number";
  if (typeof cell !== "string") return "must be text";
  return cell.includes("\0") || !cell.isWellFormed() ? "must hold no NUL and no lone surrogate" : undefined;
}

function checkField(
  { type, role, required }: Pick<Field, "type" | "role"> & Partial<Field>,
  cell: Cell,
): string | undefined {
  if (cell === null) return role === "data" || required === false ? undefined : "must not be null";
  if (role === "state" && type.kind === "string" && type.enum?.includes(cell as string) === false)
    return "must be one of the spec's states";
  const wanted = columnFormOf(type).findProblem?.(cell);
  return wanted && `must be ${wanted}`;
}

/** Gives a function from a line's `row` to its cells. Both they and `labels`, their names in the file, are in the table's order. */
export function createRowReader(
  table: CatalogueTable,
  labels: readonly string[],
  resource?: Resource,
): (row: JsonObject, line: number) => Cell[] {
  const names = table.columns.map(({ name }) => name);
  const fields = names.map((name) => resource?.fields.get(name) ?? OWN_JSON.get(`${table.name}.${name}`));
  const derived = [...(resource?.fields.values() ?? [])].flatMap((field) =>
    columnsOf(field)
      .filter(({ name, member }) => name !== member)
      .map((column) => ({ ...column, decode: decoderOf(field.type) })),
  );
  // On SQLite, release 0.1.0 stored whatever a timer's error quoted.
  const message = table.name === "nf_timer" ? names.indexOf("error") : -1;
  return (row, line) => {
    const sent = Object.keys(row);
    const unknown = sent.find((name, index) => name !== labels[index] && !labels.includes(name));
    if (unknown !== undefined)
      throw new BadLine(line, `${table.name} has no column "${unknown.slice(0, 100)}".`);
    const cells = table.columns.map((column, index) => {
      const [given, field] = [getOwn(row, labels[index] ?? ""), fields[index]];
      const cell = index === message && typeof given === "string" ? toStorable(given) : given;
      const problem = checkCell(column, cell) ?? (field && checkField(field, cell as Cell));
      if (problem !== undefined) throw new BadLine(line, `${table.name}.${column.name} ${problem}.`);
      return cell as Cell;
    });
    // Worked out anew, so that a value that was edited in the file is still sorted and found rightly.
    for (const { name, member, fill, decode } of derived) {
      const cell = cells[names.indexOf(member)] ?? null;
      cells[names.indexOf(name)] = cell === null ? null : fill(decode?.(cell) ?? cell);
    }
    return cells;
  };
}
