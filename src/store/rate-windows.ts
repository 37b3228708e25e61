import type { Dialect, Sql } from "./database.js";
import { KeyedTable } from "./keyed-table.js";

export interface WindowKey {
  readonly tenant: string;
  /** Names the limit, and whom it counts. */
  readonly name: string;
}

/** Times are on the tenant's clock. */
export interface StoredWindow {
  readonly endsAt: number;
  /** How many requests have been handed to nodes, used or not. */
  readonly granted: number;
}

export function rateTables({ types: { text, integer }, tableOptions, name }: Dialect): string[] {
  return [
    `CREATE TABLE nf_rate (
      nf_tenant ${text} NOT NULL, name ${text} NOT NULL, ends_at ${integer} NOT NULL, granted ${integer} NOT NULL,
      PRIMARY KEY (nf_tenant, name)
    )${tableOptions}${name === "sqlite" ? ", WITHOUT ROWID" : ""}`,
  ];
}

const WINDOWS = new KeyedTable("nf_rate", "name");
const [KEY, STATE] = [
  ["nf_tenant", "name"],
  ["ends_at", "granted"],
];
const [FIND, PUT] = [WINDOWS.select(STATE, KEY), WINDOWS.upsert(KEY, STATE)];

export async function findWindow(
  sql: Sql,
  { tenant, name }: WindowKey,
  now: number,
): Promise<StoredWindow | undefined> {
  const [[endsAt, granted] = []] = await FIND.rows(sql, [tenant, name]);
  return typeof endsAt === "number" && endsAt > now ? { endsAt, granted: granted as number } : undefined;
}

export function putWindow(
  sql: Sql,
  { tenant, name }: WindowKey,
  { endsAt, granted }: StoredWindow,
): Promise<void> {
  return PUT.send(sql, [tenant, name, endsAt, granted]);
}

/** Does nothing if another window has opened since. */
export function returnGrant(
  sql: Sql,
  { tenant, name }: WindowKey,
  endsAt: number,
  unused: number,
): Promise<void> {
  const text = "UPDATE nf_rate SET granted = granted - ? WHERE nf_tenant = ? AND name = ? AND ends_at = ?";
  return sql.send(text, [unused, tenant, name, endsAt]);
}

/** Gives the number deleted. The time is tested twice, because a window may open anew between the two steps. */
export function deleteEndedWindows(sql: Sql, by: number, limit: number): Promise<number> {
  // To wait for a row that is being granted from could end in a deadlock.
  const free = sql.dialect.severalNodes ? " FOR UPDATE SKIP LOCKED" : "";
  return sql.run(
    `DELETE FROM nf_rate WHERE ends_at <= ? AND (nf_tenant, name) IN
       (SELECT nf_tenant, name FROM nf_rate WHERE ends_at <= ? LIMIT ${limit}${free})`,
    [by, by],
  );
}
