// How tenants share what is scarce: in turn, and none takes all of it.
import { Expired } from "./errors.js";

/** Changes a tenant's count. One that falls to zero is dropped. */
export function addTo(counts: Map<string, number>, tenant: string, change: number): void {
  const count = (counts.get(tenant) ?? 0) + change;
  if (count > 0) counts.set(tenant, count);
  else counts.delete(tenant);
}

/** A queue for each tenant. Whoever has been served goes to the back. */
export class Rota<T> {
  readonly #queues = new Map<string, T[]>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  has(tenant: string): boolean {
    return this.#queues.has(tenant);
  }

  push(tenant: string, item: T): void {
    const queue = this.#queues.get(tenant);
    if (queue === undefined) this.#queues.set(tenant, [item]);
    else queue.push(item);
    this.#size++;
  }

  /** Takes out all that match, wherever they stand. */
  remove(matches: (item: T) => boolean): T[] {
    const removed: T[] = [];
    for (const [tenant, queue] of this.#queues) {
      const kept: T[] = [];
      for (const item of queue) (matches(item) ? removed : kept).push(item);
      if (kept.length > 0) this.#queues.set(tenant, kept);
      else this.#queues.delete(tenant);
    }
    this.#size -= removed.length;
    return removed;
  }

  /** The next item, of the first tenant whose next item `accepts` takes. */
  take(accepts?: (item: T, tenant: string) => boolean): T | undefined {
    for (const [tenant, queue] of this.#queues) {
      if (accepts?.(queue[0] as T, tenant) === false) continue;
      if (queue.length === 1 || this.#queues.size > 1) this.#queues.delete(tenant);
      if (queue.length > 1) this.#queues.set(tenant, queue);
      this.#size--;
      return queue.shift();
    }
    return undefined;
  }
}

/** How often those who wait are checked for a time that is up. */
const SWEEP_MS = 250;

interface Waiter {
  readonly tenant: string;
  readonly amount: number;
  readonly deadline: number;
  readonly resolve: () => void;
  readonly reject: (error: Error) => void;
}

/**
 * Lends out `total` of something, such as bytes or connections, and at most `each` to one tenant. A tenant that
 * holds none gets any amount while some is left, so nothing is too large ever to have its turn. And each can have
 * `spare` whatever the others hold.
 */
export class Shares {
  readonly #total: number;
  readonly #each: number;
  readonly #spare: number;
  readonly #held = new Map<string, number>();
  readonly #waiting = new Rota<Waiter>();
  #used = 0;
  #sweeper: NodeJS.Timeout | undefined;

  constructor(total: number, each: number, spare = 0) {
    this.#total = total;
    this.#each = each;
    this.#spare = spare;
  }

  /** Takes it if that needs no wait. */
  tryTake(tenant: string, amount = 1): boolean {
    if (this.#waiting.has(tenant) || !this.#fits(tenant, amount)) return false;
    this.add(tenant, amount);
    return true;
  }

  /** Rejects with `Expired` if its turn has not come by `deadline`, a time of `performance.now()`. */
  take(tenant: string, amount = 1, deadline = Infinity): Promise<void> {
    if (this.tryTake(tenant, amount)) return Promise.resolve();
    this.#sweeper ??= setInterval(() => this.#sweep(), SWEEP_MS).unref();
    return new Promise((resolve, reject) =>
      this.#waiting.push(tenant, { tenant, amount, deadline, resolve, reject }),
    );
  }

  #sweep(): void {
    const now = performance.now();
    for (const { reject } of this.#waiting.remove(({ deadline }) => deadline < now)) reject(new Expired());
    this.#serve();
    if (this.#waiting.size > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  /** Counts what is in use already, whether it fits or not. */
  add(tenant: string, amount: number): void {
    addTo(this.#held, tenant, amount);
    this.#used += amount;
  }

  give(tenant: string, amount = 1): void {
    this.add(tenant, -amount);
    this.#serve();
  }

  #serve(): void {
    while (this.#waiting.size > 0 && (this.#used < this.#total || this.#spare > 0)) {
      const now = performance.now();
      const next = this.#waiting.take((one) => one.deadline < now || this.#fits(one.tenant, one.amount));
      if (next === undefined) return;
      if (next.deadline < now) {
        next.reject(new Expired());
      } else {
        this.add(next.tenant, next.amount);
        next.resolve();
      }
    }
  }

  #fits(tenant: string, amount: number): boolean {
    const held = this.#held.get(tenant);
    if ((held ?? 0) + amount <= this.#spare) return true;
    if (held === undefined) return this.#used < this.#total;
    return held + amount <= this.#each && this.#used + amount <= this.#total;
  }
}
