import type { Dialect, Row, Sql } from "./database.js";

export interface StoredKey {
  readonly id: string;
  readonly tenant: string;
  readonly subject: string;
  readonly roles: readonly string[];
  readonly scheme: string;
  /** The API version that was current when the key was made. */
  readonly version: string;
  /** The secret's last characters, by which people recognise it. */
  readonly hint: string;
  readonly createdAt: number;
  /** When it stops, or stopped, working. */
  readonly endsAt?: number;
}

export function keyTables({ types: { text, integer }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_key (
      id ${text} PRIMARY KEY, hash ${text} NOT NULL UNIQUE, nf_tenant ${text} NOT NULL, subject ${text} NOT NULL,
      roles ${text} NOT NULL, scheme ${text} NOT NULL, version ${text} NOT NULL, hint ${text} NOT NULL,
      created_at ${integer} NOT NULL, ends_at ${integer}
    )${tableOptions}`,
  ];
}

const COLUMNS = "id, nf_tenant, subject, roles, scheme, version, hint, created_at, ends_at";

function decode([id, tenant, subject, roles, scheme, version, hint, createdAt, endsAt]: Row): StoredKey {
  const parsed = JSON.parse(roles as string) as string[];
  return {
    id,
    tenant,
    subject,
    roles: parsed,
    scheme,
    version,
    hint,
    createdAt,
    endsAt: endsAt ?? undefined,
  } as StoredKey;
}

export async function insertKey(sql: Sql, key: StoredKey, hash: string): Promise<void> {
  const { id, tenant, subject, roles, scheme, version, hint, createdAt, endsAt = null } = key;
  const cells = [id, tenant, subject, JSON.stringify(roles), scheme, version, hint, createdAt, endsAt, hash];
  await sql.run(`INSERT INTO nf_key (${COLUMNS}, hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, cells);
}

export async function findKey(sql: Sql, by: "id" | "hash", value: string): Promise<StoredKey | undefined> {
  const [row] = await sql.rows(`SELECT ${COLUMNS} FROM nf_key WHERE ${by} = ?`, [value]);
  return row && decode(row);
}

export async function listKeys(sql: Sql, tenant?: string): Promise<StoredKey[]> {
  const text = `SELECT ${COLUMNS} FROM nf_key${tenant === undefined ? "" : " WHERE nf_tenant = ?"} ORDER BY created_at, id`;
  return (await sql.rows(text, tenant === undefined ? [] : [tenant])).map(decode);
}

/** Never gives a key more time than it had. */
export async function endKey(sql: Sql, id: string, endsAt: number): Promise<void> {
  await sql.run("UPDATE nf_key SET ends_at = ? WHERE id = ? AND (ends_at IS NULL OR ends_at > ?)", [
    endsAt,
    id,
    endsAt,
  ]);
}

export async function deleteKey(sql: Sql, id: string): Promise<void> {
  await sql.run("DELETE FROM nf_key WHERE id = ?", [id]);
}
