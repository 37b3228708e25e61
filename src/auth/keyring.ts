import { hash } from "node:crypto";
import type { Clock } from "../model/clock.js";
import { SetupError } from "../model/errors.js";
import type { Model } from "../model/model.js";
import { suggest } from "../model/suggest.js";
import type { Database } from "../store/database.js";
import { deleteKey, endKey, findKey, insertKey, listKeys, type StoredKey } from "../store/keys.js";
import { createId, randomText } from "../values/random.js";
import { isUnstorable } from "../values/text.js";

export type { StoredKey } from "../store/keys.js";

export interface KeyRequest {
  readonly tenant: string;
  /** Becomes `caller.id`. Default: the key's id. */
  readonly subject?: string;
  readonly roles?: readonly string[];
  /** Default: the spec's first. */
  readonly scheme?: string;
  /** For fixtures only. Default: a random one. */
  readonly secret?: string;
}

export interface IssuedKey extends StoredKey {
  /** Shown now and never again. */
  readonly secret: string;
}

/** How long a revocation by another process can go unnoticed. */
const CACHE_MS = 1000;
const MOST_CACHED = 10_000;

// A secret has 190 random bits, so a fast hash is as good as a slow one.
function hashSecret(secret: string): string {
  return hash("sha256", secret, "hex");
}

function checkName(what: string, name: string): void {
  if (name !== "" && name.length <= 200 && !name.startsWith("$") && !isUnstorable(name)) return;
  throw new SetupError(`A ${what} has 1 to 200 characters and does not start with "$".`);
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
  if (request.scheme !== undefined)
    refuse(
      "scheme",
      request.scheme,
      auth.schemes.map(({ name }) => name),
    );
}

/** A service's API keys. Only their hashes are stored. */
export class Keyring {
  readonly #model: Model;
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #cache = new Map<string, { readonly key: StoredKey; readonly until: number }>();

  constructor(model: Model, database: Database, clock: Clock) {
    this.#model = model;
    this.#database = database;
    this.#clock = clock;
  }

  async create(request: KeyRequest): Promise<IssuedKey> {
    checkKeyRequest(this.#model, request);
    const issued = this.#issue(request, this.#model.versions.current.name);
    await this.#database.write((sql) => insertKey(sql, issued, hashSecret(issued.secret)));
    return issued;
  }

  list(tenant?: string): Promise<StoredKey[]> {
    return listKeys(this.#database.reader, tenant);
  }

  /** Takes a key's id or its secret. */
  async revoke(reference: string): Promise<StoredKey> {
    const key = await this.#identify(reference);
    await this.#database.write((sql) => endKey(sql, key.id, Date.now()));
    this.#cache.clear();
    return key;
  }

  /** Leaves no trace of a key, unlike `revoke`. */
  async remove(id: string): Promise<void> {
    await this.#database.write((sql) => deleteKey(sql, id));
    this.#cache.clear();
  }

  /** A new secret for the same caller and API version. The old one works for `overlap` milliseconds more. */
  async rotate(reference: string, overlap = 0): Promise<IssuedKey> {
    const old = await this.#identify(reference);
    if (this.#hasEnded(old))
      throw new SetupError(`The key ${old.id} no longer works, so it cannot be rotated.`);
    const issued = this.#issue(old, old.version);
    await this.#database.write(async (sql) => {
      await insertKey(sql, issued, hashSecret(issued.secret));
      await endKey(sql, old.id, this.#clock.now(old.tenant) + overlap);
    });
    this.#cache.clear();
    return issued;
  }

  /** The key that a secret belongs to, if it still works. */
  async verify(secret: string): Promise<StoredKey | undefined> {
    const digest = hashSecret(secret);
    let entry = this.#cache.get(digest);
    if (entry === undefined || entry.until < Date.now()) {
      const until = Date.now() + CACHE_MS;
      const key = await findKey(this.#database.reader, "hash", digest);
      if (key === undefined) return undefined;
      if (this.#cache.size >= MOST_CACHED) this.#cache.clear();
      this.#cache.set(digest, (entry = { key, until }));
    }
    return this.#hasEnded(entry.key) ? undefined : entry.key;
  }

  #hasEnded(key: StoredKey): boolean {
    return key.endsAt !== undefined && key.endsAt <= this.#clock.now(key.tenant);
  }

  #issue(request: KeyRequest, version: string): IssuedKey {
    const { schemes } = this.#model.auth;
    const scheme = schemes.find(({ name }) => name === request.scheme) ?? schemes[0];
    const id = createId("key_");
    const { tenant, subject = id, roles = [], secret = (scheme?.prefix ?? "sk_") + randomText(32) } = request;
    const createdAt = this.#clock.now(tenant);
    return {
      id,
      tenant,
      subject,
      roles,
      scheme: scheme?.name ?? "",
      version,
      hint: secret.slice(-4),
      createdAt,
      secret,
    };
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
