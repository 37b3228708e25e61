import { hash } from "node:crypto";
import { allOf } from "../core/model/query.js";
import type { Resource } from "../core/model/resource.js";
import type { Counter, Field, Values } from "../core/model/value.js";
import { toSql } from "./conditions.js";
import { quoteName, type Cell, type Dialect, type Sql } from "./database.js";
import { tableOf, TENANT } from "./layout.js";
import { KeyedTable, type Write } from "./keyed-table.js";

export function counterTables({ types: { text, integer }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_counter (
      nf_tenant ${text} NOT NULL, resource ${text} NOT NULL, field ${text} NOT NULL, scope ${text} NOT NULL, value ${integer} NOT NULL,
      PRIMARY KEY (nf_tenant, resource, field, scope)
    )${tableOptions}`,
  ];
}

/** In bytes. With the rest of its key, more might not fit in one of PostgreSQL's index entries. */
const LONGEST_SCOPE = 1500;

/** Names one count. `scope` is the JSON of its `per` values. */
export type CountKey = readonly [tenant: string, resource: string, field: string, scope: string];

export function countKeyOf(tenant: string, resource: Resource, field: Field, values: Values): CountKey {
  const per = field.counter?.per.map((name) => values[name] ?? null);
  return [tenant, resource.name, field.name, JSON.stringify(per)];
}

/** The key that a count is stored under. */
export function shortenKey(key: CountKey): CountKey {
  const [tenant, resource, field, scope] = key;
  return Buffer.byteLength(scope) <= LONGEST_SCOPE ? key : [tenant, resource, field, hash("sha256", scope)];
}

const COUNTS = new KeyedTable("nf_counter", "scope");
const KEY = ["nf_tenant", "resource", "field", "scope"];

function upsert(otherwise: string): Write {
  const value = `CASE WHEN excluded.value > nf_counter.value THEN excluded.value ELSE ${otherwise} END`;
  return COUNTS.upsert(KEY, ["value"], { value });
}

const DRAW = upsert("nf_counter.value + 1");
const RAISE = upsert("nf_counter.value");
const DELETE = COUNTS.delete(KEY);

/** Makes a count go on from `number`, unless it is further already. */
export function raiseCount(sql: Sql, key: CountKey, number: number): Promise<void> {
  return RAISE.send(sql, [...shortenKey(key), number]);
}

/** Release 0.1.0 stored a long scope whole. */
async function moveToShortKey(sql: Sql, key: CountKey): Promise<void> {
  for (const [value] of await DELETE.returning(sql, key, "value"))
    await raiseCount(sql, key, value as number);
}

/** Records that were seeded or migrated have numbers that the counter never gave out. */
async function findHighest(
  sql: Sql,
  tenant: string,
  resource: Resource,
  field: Field,
  per: Values,
): Promise<number | undefined> {
  if (field.type.kind !== "integer") return undefined;
  const table = tableOf(resource);
  const parameters: Cell[] = [tenant];
  const where = allOf(
    Object.entries(per).map(([name, value]) =>
      value === undefined ? { op: "unset", field: name } : { op: "eq", field: name, value },
    ),
  );
  const text = `SELECT MAX(${quoteName(field.name)}) FROM ${quoteName(table.name)} WHERE ${TENANT} = ? AND ${toSql(where, table, sql.dialect, parameters)}`;
  return ((await sql.rows(text, parameters))[0]?.[0] ?? undefined) as number | undefined;
}

/** The next number for a new record with these values. It is part of the commit, so there are no gaps, and none is used twice. */
export async function drawNumber(
  sql: Sql,
  tenant: string,
  resource: Resource,
  field: Field,
  { per, start }: Counter,
  values: Values,
): Promise<number> {
  const scope = Object.fromEntries(per.map((name) => [name, values[name]]));
  const least = Math.max(start, ((await findHighest(sql, tenant, resource, field, scope)) ?? -1) + 1);
  const key = countKeyOf(tenant, resource, field, values);
  const stored = shortenKey(key);
  if (stored !== key) await moveToShortKey(sql, key);
  const [row] = await DRAW.returning(sql, [...stored, least], "value");
  return row?.[0] as number;
}

/** Forgets a field's counts, of every tenant. */
export async function dropCounts(sql: Sql, resource: string, field: string): Promise<void> {
  await sql.run("DELETE FROM nf_counter WHERE resource = ? AND field = ?", [resource, field]);
}

/** Files a field's counts under its new name. */
export async function moveCounts(sql: Sql, resource: string, from: string, to: string): Promise<void> {
  await sql.run("UPDATE nf_counter SET field = ? WHERE resource = ? AND field = ?", [to, resource, from]);
}
