import { isCallerName, listKeySchemes } from "../../core/model/auth.js";
import type { Clock } from "../../core/model/clock.js";
import { SetupError } from "../../core/model/errors.js";
import { nestsDeeper, type JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { KeyScheme } from "../../core/model/scheme.js";
import { suggest } from "../../core/model/suggest.js";
import { isDeleted } from "../../core/model/tenants.js";
import type { Database, Sql } from "../../store/database.js";
import { deleteKey, endKey, findKey, insertKey, listKeys, type StoredKey } from "../../store/keys.js";
import { addTenant, readStatus } from "../../store/tenants.js";
import { createId, randomText } from "../../core/values/random.js";
import { isTime, LATEST } from "../../core/values/time.js";
import { hashSecret, SANDBOX_SCHEME } from "./credentials.js";
import { Recent } from "./recent.js";

export type { StoredKey } from "../../store/keys.js";

export interface KeyRequest {
  readonly tenant: string;
  /** Becomes `caller.id`. Default: the key's id. */
  readonly subject?: string;
  readonly roles?: readonly string[];
  /** Becomes `caller.claims`. */
  readonly claims?: JsonObject;
  /** How long it works, in milliseconds. Default: the scheme's `expires`, else for ever. */
  readonly expires?: number;
  /** Default: the spec's first of the type `apiKey`. */
  readonly scheme?: string;
  /** For fixtures only. Default: a random one. */
  readonly secret?: string;
}

export interface IssuedKey extends StoredKey {
  /** Shown now and never again. */
  readonly secret: string;
}

const DEEPEST_CLAIMS = 100;

export function checkName(what: string, name: string): void {
  if (!isCallerName(name))
    throw new SetupError(`A ${what} has 1 to 255 characters and does not start with "$".`);
}

function checkEnd(what: string, after: number): void {
  if (!isTime(Date.now() + after)) throw new SetupError(`${what} by the end of the year 9999.`);
}

/** Refuses a key that the spec has no place for. It needs no database, so a mistake creates none. */
export function checkKeyRequest({ auth }: Model, request: KeyRequest): void {
  checkName("tenant", request.tenant);
  if (request.subject !== undefined) checkName("subject", request.subject);
  const refuse = (what: string, name: string, known: readonly string[]): void => {
    if (!known.includes(name))
      throw new SetupError(`The spec has no ${what} "${name}". ${suggest(name, known) ?? ""}`.trim());
  };
  for (const role of request.roles ?? []) refuse("role", role, auth.roles);
  const schemes = listKeySchemes(auth).map(({ name }) => name);
  if (request.scheme !== undefined) refuse("apiKey scheme", request.scheme, schemes);
  if (nestsDeeper(request.claims, DEEPEST_CLAIMS))
    throw new SetupError(`Claims may nest at most ${DEEPEST_CLAIMS} levels deep.`);
  if (request.expires === undefined) return;
  if (!(Number.isInteger(request.expires) && request.expires > 0))
    throw new SetupError("A key must expire after more than no time.");
  checkEnd("A key must expire", request.expires);
}

export function drawSecret({ prefix, length, alphabet }: KeyScheme): string {
  return prefix + randomText(length, alphabet);
}

/** Makes a key inside a transaction, for a request that `checkKeyRequest` has passed. */
export async function issueKey(
  sql: Sql,
  model: Model,
  request: KeyRequest,
  now: number,
  version = model.versions.current.name,
): Promise<IssuedKey> {
  const schemes = listKeySchemes(model.auth);
  const scheme = schemes.find(({ name }) => name === request.scheme) ?? schemes[0] ?? SANDBOX_SCHEME;
  const id = createId("key_");
  const { tenant, subject = id, roles = [], claims = {}, expires = scheme.expires } = request;
  const secret = request.secret ?? drawSecret(scheme);
  const expiresAt = expires === undefined ? undefined : Math.min(now + expires, LATEST);
  const facts = { id, tenant, subject, roles, claims, scheme: scheme.name, version, hint: secret.slice(-4) };
  const key = { ...facts, createdAt: now, endsAt: expiresAt, expiresAt };
  if (isDeleted(await readStatus(sql, tenant)))
    throw new SetupError(
      `The tenant "${tenant}" has been deleted. "ninefold tenants resume --empty" starts it anew.`,
    );
  await addTenant(sql, model, tenant, now);
  await insertKey(sql, key, hashSecret(secret), scheme.recoverable ? secret : undefined);
  return { ...key, secret };
}

/** A service's API keys. Only their hashes are stored, unless their scheme is recoverable. */
export class Keyring {
  readonly #model: Model;
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #cache = new Recent<StoredKey>();

  constructor(model: Model, database: Database, clock: Clock) {
    this.#model = model;
    this.#database = database;
    this.#clock = clock;
  }

  async create(request: KeyRequest): Promise<IssuedKey> {
    checkKeyRequest(this.#model, request);
    const now = this.#clock.now(request.tenant);
    return await this.#database.write((sql) => issueKey(sql, this.#model, request, now), request.tenant);
  }

  list(tenant?: string): Promise<StoredKey[]> {
    return listKeys(this.#database.reader, tenant);
  }

  /** Takes a key's id or its secret. */
  async revoke(reference: string): Promise<StoredKey> {
    const key = await this.#identify(reference);
    await this.#database.write((sql) => endKey(sql, key.id, Date.now()), key.tenant);
    this.#cache.clear();
    return key;
  }

  /** Leaves no trace of a key, unlike `revoke`. */
  async remove(id: string): Promise<void> {
    await this.#database.write((sql) => deleteKey(sql, id), "$keys");
    this.#cache.clear();
  }

  /** A new secret for the same caller, API version and lifetime. The old one works for `overlap` milliseconds more. */
  async rotate(reference: string, overlap = 0): Promise<IssuedKey> {
    checkEnd("The overlap must be over", overlap);
    const old = await this.#identify(reference);
    if (this.#hasEnded(old))
      throw new SetupError(`The key ${old.id} no longer works, so it cannot be rotated.`);
    const now = this.#clock.now(old.tenant);
    const request = {
      ...old,
      expires: old.expiresAt === undefined ? undefined : old.expiresAt - old.createdAt,
    };
    const issued = await this.#database.write(async (sql) => {
      await endKey(sql, old.id, now + overlap);
      return issueKey(sql, this.#model, request, Math.max(now, old.createdAt + 1), old.version);
    }, old.tenant);
    this.#cache.clear();
    return issued;
  }

  /** The key that a secret belongs to, if it still works. */
  verify(secret: string): Promise<StoredKey | undefined> {
    return this.findByHash(hashSecret(secret));
  }

  async findByHash(digest: string): Promise<StoredKey | undefined> {
    const key = await this.#cache.get(digest, () => findKey(this.#database.reader, "hash", digest));
    return key === undefined || this.#hasEnded(key) ? undefined : key;
  }

  #hasEnded(key: StoredKey): boolean {
    return key.endsAt !== undefined && key.endsAt <= this.#clock.now(key.tenant);
  }

  async #identify(reference: string): Promise<StoredKey> {
    const { reader } = this.#database;
    const key =
      (await findKey(reader, "id", reference)) ?? (await findKey(reader, "hash", hashSecret(reference)));
    if (key === undefined)
      throw new SetupError('There is no such key. "ninefold keys list" shows their ids.');
    return key;
  }
}
