// Work on many bytes holds the event loop in long stretches. Beside other tenants, it has to leave gaps between them.
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { Expired } from "../../core/model/errors.js";

/** Work on fewer bytes than this is never held back. */
export const HEAVY = 1024 * 1024;
/** About a third of what a core gets through. */
const BYTES_PER_MS = 32 * 1024;
/** A tenant is alone once no other has had work for so long. */
const ALONE_MS = 1000;

export class Pace {
  /** When each tenant's next heavy work may start, on `performance.now()`. */
  readonly #freeAt = new LRUCache<string, number>({ max: 1000 });
  #latest: string | undefined;
  #sharedAt = -Infinity;

  noteWork(tenant: string): void {
    if (tenant === this.#latest) return;
    if (this.#latest !== undefined) this.#sharedAt = performance.now();
    this.#latest = tenant;
  }

  tryStart(tenant: string, bytes: number): boolean {
    if (bytes < HEAVY) return true;
    if (this.#waitOf(tenant) > 0) return false;
    this.rest(tenant, bytes);
    return true;
  }

  async start(tenant: string, bytes: number, deadline = Infinity): Promise<void> {
    while (!this.tryStart(tenant, bytes)) {
      if (performance.now() > deadline) throw new Expired();
      await sleep(Math.min(this.#waitOf(tenant), ALONE_MS));
    }
  }

  /** Leaves a gap from now on, as is due after work on so many bytes. */
  rest(tenant: string, bytes: number): void {
    if (bytes < HEAVY) return;
    this.#freeAt.set(
      tenant,
      Math.max(this.#freeAt.get(tenant) ?? 0, performance.now() + bytes / BYTES_PER_MS),
    );
  }

  #waitOf(tenant: string): number {
    const now = performance.now();
    return now - this.#sharedAt > ALONE_MS ? 0 : (this.#freeAt.get(tenant) ?? 0) - now;
  }
}
