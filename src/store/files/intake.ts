// Stores the files of one request, or one load, until a commit uses them or they are given up.
import { inChunks } from "../bulk.js";
import type { Database } from "../database.js";
import { addPending, keepPending } from "./ledger.js";
import type { FileStore } from "./store.js";

/** What a process that has died was storing may go after this long. */
const LEASE_MS = 20_000;

export class Intake {
  readonly #database: Database;
  readonly #store: FileStore;
  readonly #scope: string;
  readonly #lease: number;
  readonly #keys: string[] = [];
  #renewing: NodeJS.Timeout | undefined;

  /** `scope` is that of the commit which is to use them. */
  constructor(database: Database, store: FileStore, scope: string, lease = LEASE_MS) {
    this.#database = database;
    this.#store = store;
    this.#scope = scope;
    this.#lease = lease;
  }

  async add(tenant: string, key: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    this.#renewing ??= setInterval(() => void this.#keep(Date.now() + this.#lease), this.#lease / 4).unref();
    this.#keys.push(key);
    await this.#database.write((sql) => addPending(sql, tenant, key, Date.now() + this.#lease), this.#scope);
    await this.#store.put(key, chunks);
  }

  /** Gives up those that are not in use. */
  async close(): Promise<void> {
    clearInterval(this.#renewing);
    if (this.#keys.length > 0) await this.#keep();
  }

  /** If this fails, the lease runs out. A commit then refuses the files, and they are removed. */
  async #keep(until?: number): Promise<void> {
    await this.#database
      .write(async (sql) => {
        for (const rows of inChunks(this.#keys.map((key) => [key])))
          await keepPending(sql, rows.flat() as string[], until);
      }, this.#scope)
      .catch(() => undefined);
  }
}
