// How a resource is laid out as a table.
import { hash } from "node:crypto";
import { mustGet } from "../core/model/model.js";
import { once } from "../core/model/once.js";
import { hasBuiltInName, wordOf, type Resource } from "../core/model/resource.js";
import type { Field, Value, ValueType } from "../core/model/value.js";
import { columnFormOf, isNested } from "../core/values/types/table.js";
import type { Cell, ColumnType } from "./database.js";
import { isSealed } from "./vault.js";

export const TENANT = "nf_tenant";
export const SEQ = "nf_seq";
export const REVISION = "nf_revision";

export interface Column {
  readonly name: string;
  readonly type: ColumnType;
  readonly field: Field;
  /** The field's name, and whether it is stored sealed. Every write asks, and fields are slow to read: their shapes vary. */
  readonly member: string;
  readonly sealed: boolean;
  readonly encode: (value: Value) => Cell;
}

export interface Index {
  readonly name: string;
  /** After the tenant. */
  readonly columns: readonly string[];
  readonly unique: boolean;
}

export interface Table {
  readonly name: string;
  readonly columns: readonly Column[];
  /** For each field, the column to compare and order by. */
  readonly compared: ReadonlyMap<string, Column>;
  readonly indexes: readonly Index[];
}

export function tableName(resource: string): string {
  return hasBuiltInName(resource) ? `nf_${wordOf(resource)}` : resource;
}

/** A field whose cells do not sort as its values do has a second column that does. */
export function orderColumnName(field: string): string {
  return `nf_order_${field}`;
}

export function decoderOf(type: ValueType): ((cell: Cell) => Value) | undefined {
  return columnFormOf(type).decode;
}

function columnsOf(field: Field): Column[] {
  const { name } = field;
  const { type, encode = (value): Cell => value as Cell, orderKey } = columnFormOf(field.type);
  const own = { name, type, field, member: name, sealed: isSealed(field), encode };
  return orderKey === undefined
    ? [own]
    : [own, { ...own, name: orderColumnName(name), type: "text", encode: orderKey }];
}

function indexesOf(resource: Resource, { field, name }: Column): Omit<Index, "name">[] {
  const { type } = field;
  if (field.role === "id" || field.unique === true) return [{ columns: [name], unique: true }];
  if (field.role === "created")
    return [{ columns: resource.commitOrdered === true ? [] : [name], unique: false }];
  const indexes = field.sort === true ? [[name]] : [];
  // With few distinct values, a match is many rows, which should come in the default order already.
  const few = type.kind === "boolean" || (type.kind === "string" && type.enum !== undefined);
  // A ref is indexed so that deleting its target can look for it.
  if ((type.kind === "ref" || (field.filter === true && !isNested(type))) && (few || field.sort !== true)) {
    indexes.push(resource.commitOrdered === true ? [name] : [name, resource.createdField]);
  }
  return indexes.map((columns) => ({ columns, unique: false }));
}

/** For composite keys, and for the searches that invariants make. */
function compositeIndexes(resource: Resource, compared: Table["compared"]): Omit<Index, "name">[] {
  const columnsFor = (fields: readonly string[]): string[] =>
    fields.map((field) => mustGet(compared, field).name);
  const searches = resource.invariants.flatMap((invariant) => {
    // Most ranges lie in the past, so their ends narrow a search more than their starts.
    if (invariant.kind === "exclusive") return [[...invariant.per, invariant.to]];
    return invariant.kind === "unique" && invariant.when !== undefined ? [invariant.fields] : [];
  });
  return [
    ...resource.keys.map((key) => ({ columns: columnsFor(key), unique: true })),
    ...searches.map((fields) => ({ columns: columnsFor(fields), unique: false })),
  ];
}

function buildTable(resource: Resource): Table {
  const name = tableName(resource.name);
  const columns = [...resource.fields.values()].flatMap(columnsOf);
  const compared = new Map(columns.map((column) => [column.field.name, column]));
  // An index holds only the head of text that may be long, so its form depends on this.
  const hasEnum = (column: string): boolean => {
    const type = resource.fields.get(column)?.type;
    return type?.kind === "string" && type.enum !== undefined;
  };
  const wanted = [
    ...[...compared.values()].flatMap((column) => indexesOf(resource, column)),
    ...compositeIndexes(resource, compared),
  ];
  const indexes = [...new Map(wanted.map((index) => [JSON.stringify(index), index])).values()].map(
    (index) => {
      // PostgreSQL cuts names at 63 bytes, so a hash keeps them apart.
      const readable = `${name}_${index.columns[0] ?? "seq"}`.replace(/\W/g, "_").slice(0, 48);
      return {
        ...index,
        name: `nf_${readable}_${hash("sha256", JSON.stringify([name, index, index.columns.map(hasEnum)])).slice(0, 8)}`,
      };
    },
  );
  return { name, columns, compared, indexes };
}

export const tableOf = once(buildTable);
