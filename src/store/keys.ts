import type { JsonObject } from "../core/model/json.js";
import { LATEST } from "../core/values/time.js";
import { placeholders, type Dialect, type Row, type Sql } from "./database.js";

export interface StoredKey {
  readonly id: string;
  readonly tenant: string;
  readonly subject: string;
  readonly roles: readonly string[];
  readonly claims: JsonObject;
  readonly scheme: string;
  /** The API version that was current when the key was made. */
  readonly version: string;
  /** The secret's last characters, by which people recognise it. */
  readonly hint: string;
  readonly createdAt: number;
  /** When it stops, or stopped, working. */
  readonly endsAt?: number;
  /** The end that it was made with. Revoking or rotating brings only `endsAt` forward. */
  readonly expiresAt?: number;
}

export function keyTables({ types: { text, integer }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_key (
      id ${text} PRIMARY KEY, hash ${text} NOT NULL UNIQUE, nf_tenant ${text} NOT NULL, subject ${text} NOT NULL,
      roles ${text} NOT NULL, scheme ${text} NOT NULL, version ${text} NOT NULL, hint ${text} NOT NULL,
      created_at ${integer} NOT NULL, ends_at ${integer}, expires_at ${integer}, claims ${text} NOT NULL, secret ${text}
    )${tableOptions}`,
    "CREATE INDEX nf_key_tenant ON nf_key (nf_tenant)",
  ];
}

const COLUMNS =
  "id, nf_tenant, subject, roles, scheme, version, hint, created_at, ends_at, expires_at, claims";

/** Storage format 1 may hold an end that is too far off to be written as a time. */
function decodeEnd(cell: unknown): number | undefined {
  return cell === null ? undefined : Math.min(cell as number, LATEST);
}

function decode(row: Row): StoredKey {
  const [id, tenant, subject, roles, scheme, version, hint, createdAt, endsAt, expiresAt, claims] = row;
  return {
    id,
    tenant,
    subject,
    roles: JSON.parse(roles as string) as string[],
    claims: JSON.parse(claims as string) as JsonObject,
    scheme,
    version,
    hint,
    createdAt,
    endsAt: decodeEnd(endsAt),
    expiresAt: decodeEnd(expiresAt),
  } as StoredKey;
}

/** `secret` is given only for a key that must be recoverable. */
export async function insertKey(sql: Sql, key: StoredKey, hash: string, secret?: string): Promise<void> {
  const {
    id,
    tenant,
    subject,
    roles,
    scheme,
    version,
    hint,
    createdAt,
    endsAt = null,
    expiresAt = null,
  } = key;
  const cells = [
    id,
    tenant,
    subject,
    JSON.stringify(roles),
    scheme,
    version,
    hint,
    createdAt,
    endsAt,
    expiresAt,
  ];
  const all = [
    ...cells,
    JSON.stringify(key.claims),
    hash,
    secret === undefined ? null : sql.vault.seal(secret),
  ];
  await sql.run(`INSERT INTO nf_key (${COLUMNS}, hash, secret) VALUES (${placeholders(all.length)})`, all);
}

/** The secrets of the recoverable keys that work at `now`, newest first: the subject's if it has any, else the tenant's. */
export async function findSigningSecrets(
  sql: Sql,
  tenant: string,
  now: number,
  subject?: string,
): Promise<string[]> {
  const rows = await sql.rows(
    `SELECT secret, subject FROM nf_key WHERE nf_tenant = ? AND secret IS NOT NULL AND (ends_at IS NULL OR ends_at > ?)
    ORDER BY created_at DESC, id DESC`,
    [tenant, now],
  );
  const own = rows.filter(([, owner]) => owner === subject);
  return (own.length > 0 ? own : rows).map(([secret]) => sql.vault.open(secret as string));
}

export async function findKey(sql: Sql, by: "id" | "hash", value: string): Promise<StoredKey | undefined> {
  const [row] = await sql.rows(`SELECT ${COLUMNS} FROM nf_key WHERE ${by} = ?`, [value]);
  return row && decode(row);
}

export async function listKeys(sql: Sql, tenant?: string): Promise<StoredKey[]> {
  const text = `SELECT ${COLUMNS} FROM nf_key${tenant === undefined ? "" : " WHERE nf_tenant = ?"} ORDER BY created_at, id`;
  return (await sql.rows(text, tenant === undefined ? [] : [tenant])).map(decode);
}

export async function listKeysOf(sql: Sql, tenant: string, subject: string): Promise<StoredKey[]> {
  const text = `SELECT ${COLUMNS} FROM nf_key WHERE nf_tenant = ? AND subject = ?`;
  return (await sql.rows(text, [tenant, subject])).map(decode);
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
