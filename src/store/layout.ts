// How a resource is laid out as a table.
import { hash } from "node:crypto";
import { asTyped } from "../core/model/facets.js";
import { mustGet } from "../core/model/model.js";
import { once } from "../core/model/once.js";
import { hasBuiltInName, wordOf, type Resource } from "../core/model/resource.js";
import { isSecret, type Field, type Value, type ValueType } from "../core/model/value.js";
import { elementOf, targetsOf } from "../core/model/walk.js";
import { ABOUT } from "../core/model/personal.js";
import { columnFormOf, isNested, isSearchable } from "../core/values/types/table.js";
import { columnsOf, type Column } from "./columns.js";
import type { Cell } from "./database.js";

export type { Column };

export const TENANT = "nf_tenant";
export const SEQ = "nf_seq";
export const REVISION = "nf_revision";

export interface Index {
  readonly name: string;
  /** After the tenant. */
  readonly columns: readonly string[];
  readonly unique: boolean;
}

/** From a JSON value to some of its parts: by a member's name, or with `null` to every element. */
export type Trail = readonly (string | null)[];

/** A table that says which records have an item somewhere in one JSON column. */
export interface ItemIndex {
  readonly name: string;
  readonly column: Column;
  /** The resource that the items point to, if they are refs. */
  readonly to: string | undefined;
  readonly trails: readonly Trail[];
}

/** Finds records by the words in any of these columns. */
export interface WordIndex {
  readonly name: string;
  /** By field. */
  readonly columns: ReadonlyMap<string, Column>;
  /** A word that is taken out must leave no trace. */
  readonly erasable: boolean;
}

export interface Table {
  readonly name: string;
  readonly columns: readonly Column[];
  /** For each field and facet, the column to compare and order by. */
  readonly compared: ReadonlyMap<string, Column>;
  readonly created: Column;
  /** Those that the stored schema names. */
  readonly indexes: readonly Index[];
  /** For the fields that row rules read. Like `itemIndexes`, they are no part of the stored schema: see automatic.ts. */
  readonly ruleIndexes: readonly Index[];
  readonly itemIndexes: readonly ItemIndex[];
  readonly wordIndex: WordIndex | undefined;
}

/** The runtime has tables of its own by these words. */
const TAKEN: ReadonlySet<string> = new Set(["key", "tenant"]);

export function tableName(resource: string): string {
  const word = wordOf(resource);
  return hasBuiltInName(resource) ? `nf_${word}${TAKEN.has(word) ? "_record" : ""}` : resource;
}

export function decoderOf(type: ValueType): ((cell: Cell) => Value) | undefined {
  return columnFormOf(type).decode;
}

export function hasFewValues({ type }: Field): boolean {
  return type.kind === "boolean" || (type.kind === "string" && type.enum !== undefined);
}

function indexesOf(resource: Resource, { field, name }: Column): Omit<Index, "name">[] {
  const { type } = field;
  if (field.role === "id" || field.unique === true) return [{ columns: [name], unique: true }];
  if (field.role === "created")
    return [{ columns: resource.commitOrdered === true ? [] : [name], unique: false }];
  const indexes = field.sort === true ? [[name]] : [];
  // With few distinct values, a match is many rows, which should come in the default order already.
  const few = hasFewValues(field);
  // A ref is indexed so that deleting its target can look for it.
  if ((type.kind === "ref" || (field.filter === true && !isNested(type))) && (few || field.sort !== true)) {
    indexes.push(resource.commitOrdered === true ? [name] : [name, resource.createdField]);
  }
  return indexes.map((columns) => ({ columns, unique: false }));
}

/** For composite keys, for the searches that invariants make, and as the spec declares. */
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
    ...[...searches, ...(resource.indexes ?? [])].map((fields) => ({
      columns: columnsFor(fields),
      unique: false,
    })),
  ];
}

/** The same for all of a table's automatic indexes. */
export function markOf(table: string): string {
  return hash("sha256", table).slice(0, 8);
}

/** It changes whenever what the index holds does. */
export function nameAutomatic(table: string, column: Column, form: unknown): string {
  const readable = `${table}_${column.member}`.replace(/\W/g, "_").slice(0, 32);
  return `nf__${readable}_${markOf(table)}${hash("sha256", JSON.stringify([column.name, form])).slice(0, 8)}`;
}

export function trailsTo(type: ValueType, to: string): Trail[] {
  if (type.kind === "ref") return type.to === to ? [[]] : [];
  if (type.kind === "object")
    return [...type.fields].flatMap(([name, field]) =>
      trailsTo(field.type, to).map((trail) => [name, ...trail]),
    );
  const element = elementOf(type);
  return element === undefined ? [] : trailsTo(element, to).map((trail) => [null, ...trail]);
}

function itemIndexesOf(
  { ruled, createdField, mentions }: Resource,
  table: string,
  column: Column,
): ItemIndex[] {
  const { name, type, filter } = column.field;
  if (!isNested(type)) return [];
  const index = (to: string | undefined, trails: readonly Trail[]): ItemIndex => ({
    name: nameAutomatic(table, column, [createdField, trails]),
    column,
    to,
    trails,
  });
  if (mentions === true && name === "context") return [index(undefined, [[ABOUT, null]])];
  const targets = [...new Set(targetsOf(type))];
  if (targets.length > 0) return targets.map((to) => index(to, trailsTo(type, to)));
  return isSearchable(type) && (filter === true || ruled?.has(name) === true)
    ? [index(undefined, [[null]])]
    : [];
}

function buildTable(resource: Resource): Table {
  const name = tableName(resource.name);
  const columns = [...resource.fields.values()].flatMap(columnsOf);
  const holding = (test: (column: Column) => boolean): Map<string, Column> =>
    new Map(columns.filter(test).map((column) => [column.field.name, column]));
  const compared = holding(({ holds }) => holds !== "words");
  // An index holds only the head of text that may be long, so its form depends on this.
  const hasEnum = (column: string): boolean => {
    const type = columns.find((one) => one.name === column)?.field.type;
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
  const ruleIndexes = [...compared.values()]
    .filter(
      ({ field }) => resource.ruled?.has(field.name) === true && !isNested(field.type) && !isSecret(field),
    )
    .filter(
      (column) =>
        column.field.role !== "created" && !indexes.some((index) => index.columns[0] === column.name),
    )
    .map((column): Index => {
      const indexed = resource.commitOrdered === true ? [column.name] : [column.name, resource.createdField];
      const form = [indexed, column.field.type.kind, hasEnum(column.name)];
      return { name: nameAutomatic(name, column, form), columns: indexed, unique: false };
    });
  const itemIndexes = [...compared.values()].flatMap((column) => itemIndexesOf(resource, name, column));
  const created = mustGet(compared, resource.createdField);
  const words = holding(({ holds }) => holds === "words");
  const [first] = words.values();
  const erasable = [...words.values()].some(({ field }) => field.personal === true);
  const form = [...words.keys(), ...(erasable ? [true] : [])];
  const wordIndex = first && { name: nameAutomatic(name, first, form), columns: words, erasable };
  for (const column of holding(({ holds, field }) => holds === "value" && !!field.compare).values())
    compared.set(asTyped(column.field), column);
  return { name, columns, compared, created, indexes, ruleIndexes, itemIndexes, wordIndex };
}

export const tableOf = once(buildTable);

/** The column with the words of a field that is marked `search`. */
export function wordsOf({ wordIndex }: Table, field: string): Column {
  return mustGet(wordIndex?.columns ?? new Map<string, Column>(), field);
}

/** The column that has a facet's values as they were given. */
export function valuesOf({ columns }: Table, facet: string): Column {
  return columns.find(({ holds, field }) => holds === "value" && field.name === facet) as Column;
}
