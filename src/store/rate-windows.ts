import type { Dialect, Sql } from "./database.js";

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

export async function findWindow(
  sql: Sql,
  { tenant, name }: WindowKey,
  now: number,
): Promise<StoredWindow | undefined> {
  const text = "SELECT ends_at, granted FROM nf_rate WHERE nf_tenant = ? AND name = ? AND ends_at > ?";
  const [row] = await sql.rows(text, [tenant, name, now]);
  return row && ({ endsAt: row[0], granted: row[1] } as StoredWindow);
}

export function putWindow(
  sql: Sql,
  { tenant, name }: WindowKey,
  { endsAt, granted }: StoredWindow,
): Promise<void> {
  return sql.send(
    `INSERT INTO nf_rate (nf_tenant, name, ends_at, granted) VALUES (?, ?, ?, ?)
     ON CONFLICT (nf_tenant, name) DO UPDATE SET ends_at = excluded.ends_at, granted = excluded.granted`,
    [tenant, name, endsAt, granted],
  );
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

export function deleteEndedWindows(sql: Sql, by: number): Promise<void> {
  return sql.send("DELETE FROM nf_rate WHERE ends_at <= ?", [by]);
}
