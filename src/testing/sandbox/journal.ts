import { DIRECTORY } from "../../core/model/accounts.js";

export interface Entry {
  /** Counts up, so a reader can ask for what came `after` one. */
  readonly seq: number;
  /** Null for a request that never said who it was. */
  readonly tenant: string | null;
}

export interface Bounds {
  readonly perTenant: number;
  /** For all tenants together, as JSON. */
  readonly characters: number;
}

/** The latest entries of each tenant, in memory. */
export class Journal<T extends object> {
  readonly #bounds: Bounds;
  /** Oldest first, each with its size. */
  readonly #all = new Map<Entry & T, number>();
  readonly #byTenant = new Map<string | null, (Entry & T)[]>();
  #seq = 0;
  #size = 0;

  constructor(bounds: Bounds) {
    this.#bounds = bounds;
  }

  add(tenant: string | null, facts: T): void {
    const entry = { seq: ++this.#seq, tenant, ...facts };
    const own = this.#byTenant.get(tenant) ?? [];
    const size = JSON.stringify(entry).length;
    own.push(entry);
    this.#byTenant.set(tenant, own);
    this.#all.set(entry, size);
    this.#size += size;
    // The directory stands for every test at once.
    if (own.length > this.#bounds.perTenant && tenant !== DIRECTORY) this.#dropOldest(tenant);
    if (this.#size <= this.#bounds.characters) return;
    // A tenth at a time, as finding the head of a map after many deletions is not free.
    for (const oldest of this.#all.keys()) {
      if (this.#size <= 0.9 * this.#bounds.characters) return;
      this.#dropOldest(oldest.tenant);
    }
  }

  /** Oldest first; of one tenant, or of all. */
  list(tenant?: string): (Entry & T)[] {
    return [...(tenant === undefined ? this.#all.keys() : (this.#byTenant.get(tenant) ?? []))];
  }

  clear(tenant: string): void {
    while (this.#byTenant.has(tenant)) this.#dropOldest(tenant);
  }

  #dropOldest(tenant: string | null): void {
    const own = this.#byTenant.get(tenant) ?? [];
    const entry = own.shift();
    if (own.length === 0) this.#byTenant.delete(tenant);
    if (entry === undefined) return;
    this.#size -= this.#all.get(entry) ?? 0;
    this.#all.delete(entry);
  }
}
