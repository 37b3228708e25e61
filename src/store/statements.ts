// The statements on a resource's table that are worked out once.
import { LRUCache } from "lru-cache";
import { excessOf } from "../core/model/bulk.js";
import { once } from "../core/model/once.js";
import type { Resource, StoredRecord } from "../core/model/resource.js";
import type { Field, Value } from "../core/model/value.js";
import { columnFormOf } from "../core/values/types/table.js";
import { quoteName, type Dialect, type Row } from "./database.js";
import { KeyedTable, type Read, type Write } from "./keyed-table.js";
import { decoderOf, REVISION, SEQ, tableOf, TENANT, type Column, type Table } from "./layout.js";
import { FIRST_DUE } from "./timers.js";
import { isSealed, type Vault } from "./vault.js";

export interface Update {
  readonly byId: Write;
  readonly bySeq: Write;
  readonly columns: readonly Column[];
}

/** For each resource. Clients choose the mix of fields. */
const MOST_UPDATES = 100;

/** In bytes: what a cell counts as besides long text, the longest that a glance gives, and about what its row may hold. */
const CELL = 24;
const GLANCE = { least: 1024, most: 16 * 1024, row: 128 * 1024 } as const;

/** So few bytes take little memory, whatever they hold. */
const SHORT_JSON = 128;

/** Ways to read records. Each row has the fields, its place, its revision and its size. */
export interface Reads {
  readonly selected: string;
  /** Those from the table. A WHERE clause follows. */
  readonly select: string;
  readonly find: Read;
  /** With one more column: when the first of the record's timers is due. */
  readonly findTimed: Read;
  readonly findAll: Read;
}

interface Statements {
  readonly table: Table;
  readonly keyed: KeyedTable;
  /** These leave out long text, so that a large record's size is known before it takes up memory. */
  readonly glance: (dialect: Dialect) => Reads;
  readonly whole: Reads;
  /** A row's size in bytes, as SQL. Neither database reads long text to measure it. */
  readonly size: string;
  readonly sizeOf: (row: Row) => number;
  /** What a whole row counts as besides, once its JSON is parsed. */
  readonly excess: (row: Row) => number;
  /** Whether a row from `glance` may lack something. */
  readonly isLarge: (row: Row) => boolean;
  readonly insert: Write;
  readonly remove: Write;
  /** By the fields that they write. */
  readonly updates: LRUCache<string, Update>;
  readonly decode: (row: Row, vault: Vault) => StoredRecord;
}

function mayBeLong(field: Field): boolean {
  const { type, longest } = columnFormOf(field.type);
  const most = "maxLength" in field.type ? (field.type.maxLength ?? Infinity) : Infinity;
  return type === "text" && longest === undefined && field.role !== "id" && most > GLANCE.least;
}

// SQLite limits how deep an expression nests, and a chain counts as nesting.
function addUp(terms: readonly string[]): string {
  const half = terms.length >> 1;
  return half === 0 ? terms.join() : `(${addUp(terms.slice(0, half))} + ${addUp(terms.slice(half))})`;
}

function decoderFor({ fields: declared }: Resource): Statements["decode"] {
  const fields = [...declared.values()].map((field) => ({
    name: field.name,
    sealed: isSealed(field),
    decode: decoderOf(field.type),
  }));
  return (row, vault) => {
    const values: Record<string, Value> = {};
    let index = 0;
    for (const field of fields) {
      const cell = row[index++] ?? null;
      if (cell === null) continue;
      values[field.name] = field.sealed
        ? vault.open(cell as string)
        : field.decode === undefined
          ? cell
          : field.decode(cell);
    }
    return { values, seq: row[index] as number, revision: row[index + 1] as number };
  };
}

function prepare(resource: Resource): Statements {
  const table = tableOf(resource);
  const keyed = new KeyedTable(table.name, resource.id.field, table.compared.get(resource.id.field)?.type);
  const fields = [...resource.fields.values()];
  const lengthOf = ({ name }: Field): string => `octet_length(${quoteName(name)})`;
  const long = fields.filter(mayBeLong);
  const fixed = CELL * fields.length;
  const longest = Math.max(GLANCE.least, Math.min(GLANCE.most, Math.floor(GLANCE.row / long.length)));
  const size = addUp([String(fixed), ...long.map((field) => `coalesce(${lengthOf(field)}, 0)`)]);
  const byId = [TENANT, resource.id.field];
  const readsOf = (cell: (field: Field, column: string) => string): Reads => {
    const selected = [...fields.map((field) => cell(field, quoteName(field.name))), SEQ, REVISION, size].join(
      ", ",
    );
    return {
      selected,
      select: `SELECT ${selected} FROM ${quoteName(table.name)}`,
      find: keyed.select(selected, byId),
      findTimed: keyed.select(selected, byId, FIRST_DUE),
      findAll: keyed.select(selected, [TENANT]),
    };
  };
  const parsed = fields.flatMap((field, at) => (mayBeLong(field) && decoderOf(field.type) ? at : []));
  const sizeOf = (row: Row): number => row[fields.length + 2] as number;
  return {
    table,
    keyed,
    glance: once(({ slowNull }: Dialect) =>
      readsOf((field, column) =>
        mayBeLong(field)
          ? `CASE WHEN ${lengthOf(field)} > ${longest} THEN ${slowNull} ELSE ${column} END`
          : column,
      ),
    ),
    whole: readsOf((_, column) => column),
    size,
    sizeOf,
    excess: (row) =>
      sizeOf(row) <= fixed + SHORT_JSON
        ? 0
        : parsed.reduce((sum, at) => sum + excessOf((row[at] ?? "") as string), 0),
    isLarge: (row) => sizeOf(row) > fixed + longest,
    insert: keyed.insert([TENANT, REVISION, ...table.columns.map(({ name }) => name)]),
    remove: keyed.delete(byId),
    updates: new LRUCache({ max: MOST_UPDATES }),
    decode: decoderFor(resource),
  };
}

export const statementsOf = once(prepare);
