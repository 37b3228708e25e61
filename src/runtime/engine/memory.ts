// Bounds in bytes what a node holds at once. What is small counts in none of these: its number is bounded elsewhere.
import { getHeapStatistics } from "node:v8";
import { Shares } from "../../core/model/shares.js";
import type { Errand } from "../../store/database.js";
import { HEAVY, Pace } from "./pace.js";

const MEGABYTE = 1024 * 1024;

/** What a request may hold of each without being counted. */
export const SMALL = 16 * 1024;

function share(total: number): Shares {
  return new Shares(total, total / 4, total / 256);
}

/** They are apart, so that work never waits for what it holds itself, and a slow client keeps nobody from working. */
export class Memory {
  /** Parsed and written out again, a byte takes several of the heap. */
  readonly #part = Math.min(getHeapStatistics().heap_size_limit / 16, 256 * MEGABYTE);
  /** The long bodies of requests, until they are answered. */
  readonly bodies = share(this.#part);
  /** Those that have yet to be verified, by the network that they come from. */
  readonly unverified = new Shares(this.#part / 4, this.#part / 64);
  /** The short ones, and what any takes besides once it is parsed. */
  readonly parsed = share(this.#part);
  /** The records that operations have loaded or are showing. */
  readonly records = share(this.#part);
  /** Replies that their clients have not taken yet. These are outside the heap. */
  readonly replies = share(Math.max(128 * MEGABYTE, 2 * this.#part));
  /** Files on their way to the store. These are outside the heap too. */
  readonly uploads = share(4 * this.#part);
  /** The events of deliveries that are under way. */
  readonly deliveries = share(this.#part);

  readonly pace = new Pace();

  /** Trades `held` bytes of records for more, unless the tenant would have to wait, or has left too many replies untaken. */
  tryReserve({ tenant, deadline }: Errand, held: number, bytes: number): boolean {
    if (held < HEAVY && !this.pace.tryStart(tenant, bytes)) return false;
    this.records.add(tenant, -held);
    if (this.#mayReply(tenant, deadline) && this.records.tryTake(tenant, bytes)) return true;
    this.records.add(tenant, held);
    return false;
  }

  async reserve(tenant: string, bytes: number, deadline: number): Promise<void> {
    for (;;) {
      if (!this.#mayReply(tenant, deadline)) await this.replies.take(tenant, 0, deadline);
      await this.records.take(tenant, bytes, deadline);
      // The reply of the work that has just made way is counted by now.
      await new Promise((resolve) => setImmediate(resolve));
      if (this.#mayReply(tenant, deadline)) break;
      this.records.give(tenant, bytes);
    }
    await this.pace.start(tenant, bytes, deadline).catch((error: unknown) => {
      this.records.give(tenant, bytes);
      throw error;
    });
  }

  /** Work without a deadline, such as a timer's, has no client and adds no reply. */
  #mayReply(tenant: string, deadline: number): boolean {
    return deadline === Infinity || this.replies.tryTake(tenant, 0);
  }
}
