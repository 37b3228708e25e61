import type { Clock } from "../../core/model/clock.js";
import { findNextRun } from "../../store/backlog.js";
import type { Sql } from "../../store/database.js";

/** A tenant is shown to the workers this long before its next work is due. */
const LEAD_MS = 500;
/** After a jump, long enough for the slowest worker, retention, to look once. */
export const LINGER_MS = 1500;
/** The longest that `setTimeout` takes. */
const LONGEST_SLEEP_MS = 2 ** 31 - 1;

/**
 * A clock for each tenant: the real one plus an offset. Workers poll each tenant that `ahead` names, so it
 * names only those with work nearly due. The others sleep until then, or until they commit, and cost nothing.
 */
export class Clocks implements Clock {
  readonly #offsets = new Map<string, number>();
  /** Replaced at each wake, so that a review can tell if one has overtaken it. */
  readonly #awake = new Map<string, { readonly until: number }>();
  readonly #alarms = new Map<string, NodeJS.Timeout>();
  readonly #held = new Set<string>();

  now(tenant: string): number {
    return Date.now() + this.offsetOf(tenant);
  }

  ahead(): string[] {
    return [...this.#awake.keys()].filter((tenant) => !this.#held.has(tenant));
  }

  offsetOf(tenant: string): number {
    return this.#offsets.get(tenant) ?? 0;
  }

  set(tenant: string, offset: number): void {
    this.#rest(tenant);
    if (offset === 0) this.#offsets.delete(tenant);
    else this.#offsets.set(tenant, offset);
    this.wake(tenant);
  }

  /** Says that the tenant may have new work. */
  wake(tenant: string, linger = 0): void {
    if (!this.#offsets.has(tenant)) return;
    const until = Math.max(performance.now() + linger, this.#awake.get(tenant)?.until ?? 0);
    this.#rest(tenant);
    this.#awake.set(tenant, { until });
  }

  /** Keeps the workers away from a tenant while `task` moves its clock. */
  async hold<T>(tenant: string, task: () => Promise<T>): Promise<T> {
    this.#held.add(tenant);
    try {
      return await task();
    } finally {
      this.#held.delete(tenant);
      this.wake(tenant, LINGER_MS);
    }
  }

  /** Puts to sleep the tenants that have nothing due soon. */
  async review(sql: Sql): Promise<void> {
    for (const tenant of this.ahead()) {
      const wake = this.#awake.get(tenant);
      if (wake === undefined || wake.until > performance.now()) continue;
      const due = (await findNextRun(sql, tenant)) ?? Infinity;
      const sleep = due - this.now(tenant) - LEAD_MS;
      if (sleep <= 0 || this.#awake.get(tenant) !== wake) continue;
      this.#awake.delete(tenant);
      if (sleep === Infinity) continue;
      const alarm = setTimeout(() => this.wake(tenant), Math.min(sleep, LONGEST_SLEEP_MS));
      this.#alarms.set(tenant, alarm.unref());
    }
  }

  wakeAll(): void {
    for (const tenant of this.#offsets.keys()) this.wake(tenant);
  }

  close(): void {
    for (const tenant of this.#offsets.keys()) this.#rest(tenant);
  }

  #rest(tenant: string): void {
    clearTimeout(this.#alarms.get(tenant));
    this.#alarms.delete(tenant);
    this.#awake.delete(tenant);
  }
}
