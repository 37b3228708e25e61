// The running counts and sums of parents with many children. They can be worked out again, so no export holds them.
import type { Sum } from "../core/expression/lookup.js";
import type { Family } from "../core/model/query.js";
import type { Resource } from "../core/model/resource.js";
import type { Id } from "../core/model/value.js";
import { placeholders, type Dialect, type Sql } from "./database.js";
import { KeyedTable } from "./keyed-table.js";

export const TALLY_TABLE = "nf_tally";

export function tallyTables({ types: { text }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_tally (
      nf_tenant ${text} NOT NULL, resource ${text} NOT NULL, ref ${text} NOT NULL, parent ${text} NOT NULL, totals ${text} NOT NULL,
      PRIMARY KEY (nf_tenant, resource, ref, parent)
    )${tableOptions}`,
  ];
}

export type Tally = {
  readonly children: number;
  /** By the keys of totals. */
  readonly sums: Readonly<Record<string, Sum>>;
  /** While it is being made: the last child, in creation order, that it has got to. */
  readonly upTo?: { readonly value: number; readonly seq: number };
};

const TALLIES = new KeyedTable(TALLY_TABLE, "parent");
const FAMILY = ["nf_tenant", "resource", "ref"];
const KEY = [...FAMILY, "parent"];
const FIND = TALLIES.select(["totals"], KEY);
const [PUT, DELETE] = [TALLIES.upsert(KEY, ["totals"]), TALLIES.delete(KEY)];
const MOST_AT_ONCE = 200;

/** The refs by which a tenant's records of a resource may be in tallies. They stand in a row that has no ref and no parent. */
export async function listTalliedRefs(
  sql: Sql,
  tenant: string,
  { name }: Resource,
): Promise<readonly string[]> {
  const [row] = await FIND.rows(sql, [tenant, name, "", ""]);
  return row === undefined ? [] : (JSON.parse(row[0] as string) as string[]);
}

/** Call it before a family's first tally is stored. */
export async function startTallies(sql: Sql, tenant: string, { resource, by }: Family): Promise<void> {
  const refs = await listTalliedRefs(sql, tenant, resource);
  if (!refs.includes(by)) await PUT.send(sql, [tenant, resource.name, "", "", JSON.stringify([...refs, by])]);
}

export async function endTallies(sql: Sql, tenant: string, { resource, by }: Family): Promise<void> {
  const refs = (await listTalliedRefs(sql, tenant, resource)).filter((ref) => ref !== by);
  await PUT.send(sql, [tenant, resource.name, "", "", JSON.stringify(refs)]);
  await TALLIES.delete(FAMILY).send(sql, [tenant, resource.name, by]);
}

/** By the parent's id, as text. */
export async function findTallies(
  sql: Sql,
  tenant: string,
  { resource, by }: Family,
  parents: readonly Id[],
): Promise<Map<string, Tally>> {
  const tallies = new Map<string, Tally>();
  for (let start = 0; start < parents.length; start += MOST_AT_ONCE) {
    const some = parents.slice(start, start + MOST_AT_ONCE).map(String);
    const text = `SELECT parent, totals FROM nf_tally WHERE nf_tenant = ? AND resource = ? AND ref = ? AND parent IN (${placeholders(some.length)})`;
    for (const [parent, totals] of await sql.rows(text, [tenant, resource.name, by, ...some]))
      tallies.set(parent as string, JSON.parse(totals as string) as Tally);
  }
  return tallies;
}

export function putTally(
  sql: Sql,
  tenant: string,
  { resource, by }: Family,
  parent: Id,
  tally: Tally,
): Promise<void> {
  return PUT.send(sql, [tenant, resource.name, by, String(parent), JSON.stringify(tally)]);
}

export function deleteTally(sql: Sql, tenant: string, { resource, by }: Family, parent: Id): Promise<void> {
  return DELETE.send(sql, [tenant, resource.name, by, String(parent)]);
}

/** For when records change otherwise than by operations. */
export async function dropTallies(sql: Sql): Promise<void> {
  await sql.run("DELETE FROM nf_tally");
}
