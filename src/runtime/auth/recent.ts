import { LRUCache } from "lru-cache";

/** How long a change by another process can go unnoticed. */
const TRUSTED_MS = 1000;
const MOST = 10_000;

/** What credentials were just found to stand for. What was not found is looked for again. */
export class Recent<T> {
  readonly #entries = new LRUCache<
    string,
    { readonly found: Promise<T | undefined>; readonly until: number }
  >({
    max: MOST,
  });

  /** Whether it was found the last time, however long ago. */
  knows(key: string): boolean {
    return this.#entries.has(key);
  }

  get(key: string, load: () => Promise<T | undefined>): Promise<T | undefined> {
    const now = performance.now();
    const known = this.#entries.get(key);
    if (known !== undefined && known.until > now) return known.found;
    const entry = { found: load(), until: now + TRUSTED_MS };
    const discard = (): void => {
      if (this.#entries.peek(key) === entry) this.#entries.delete(key);
    };
    entry.found.then((found) => found ?? discard(), discard);
    this.#entries.set(key, entry);
    return entry.found;
  }

  forget(key: string): void {
    this.#entries.delete(key);
  }

  clear(): void {
    this.#entries.clear();
  }
}
