// The columns of one field: its own, and those that are worked out from it whenever it is written.
import { entriesFacet, listFacets, toEntry } from "../core/model/facets.js";
import { arrayOf, STRING, type Field, type Value, type Values } from "../core/model/value.js";
import { columnFormOf } from "../core/values/types/table.js";
import { foldCase, toWords } from "../core/values/words.js";
import { readAt } from "../core/versions/paths.js";
import type { Cell, ColumnType } from "./database.js";
import { isSealed } from "./vault.js";

export interface Column {
  readonly name: string;
  readonly type: ColumnType;
  /** The field or facet that it holds. */
  readonly field: Field;
  /** `order` sorts and compares as the values do, where their own cells do not. */
  readonly holds: "value" | "order" | "entries" | "words";
  /** The record's field that it comes from, and whether that is sealed. Every write asks, and fields are slow to read. */
  readonly member: string;
  readonly sealed: boolean;
  /** From a value of `field`, as in a condition. */
  readonly encode: (value: Value) => Cell;
  /** From the value of `member`. */
  readonly fill: (value: Value) => Cell;
}

function listEntries(map: Value): Cell {
  return JSON.stringify(
    Object.entries(map as Values).flatMap(([key, value]) =>
      value === undefined ? [] : [toEntry(key), toEntry(key, value)],
    ),
  );
}

function columnsOfFacet(field: Field): Column[] {
  const { name, compare, search, filter } = field;
  const [member = name, ...path] = name.split(".");
  const { type, encode: own = (value): Cell => value as Cell, orderKey } = columnFormOf(field.type);
  const column = (holds: Column["holds"], encode: Column["encode"], held = field): Column => {
    const reach = (whole: Value): Cell => {
      const value = readAt(whole as Values, path) ?? null;
      return value === null ? null : encode(value);
    };
    return {
      name: holds === "value" && path.length === 0 ? name : `nf_${holds}_${name}`,
      type: holds === "value" ? type : "text",
      field: held,
      holds,
      member,
      sealed: isSealed(field),
      encode,
      fill: path.length === 0 ? encode : reach,
    };
  };
  const toOrder = compare === undefined ? orderKey : (text: Value): string => foldCase(text as string);
  const columns = [column("value", own)];
  if (toOrder !== undefined) columns.push(column("order", toOrder));
  if (search === true) columns.push(column("words", (text) => toWords(text as string)));
  if (filter === true && field.type.kind === "map")
    columns.push(
      column("entries", listEntries, { ...field, name: entriesFacet(name), type: arrayOf(STRING) }),
    );
  return columns;
}

export function columnsOf(field: Field): Column[] {
  return listFacets(field).flatMap(columnsOfFacet);
}

/** The same for two fields whose worked-out columns hold the same of equal values, whatever the fields are called. */
export function describeDerived(field: Field): string {
  return columnsOf(field)
    .filter(({ name, member }) => name !== member)
    .map(({ holds, field: { name, type } }) => `${holds} ${type.kind} ${name.slice(field.name.length)}`)
    .join();
}
