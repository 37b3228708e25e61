import type { Clock } from "../model/clock.js";
import type { Claim, RateCounter, RateWindow } from "../model/limits.js";

interface Count {
  readonly tenant: string;
  readonly endsAt: number;
  used: number;
}

const FEWEST_SWEPT = 10_000;

/** Counts in this process's memory. A window opens at its first request. */
export class MemoryRates implements RateCounter {
  readonly #clock: Clock;
  readonly #counts = new Map<string, Count>();
  #sweepAt = FEWEST_SWEPT;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async take(claims: readonly Claim[]): Promise<{ admitted: boolean; windows: RateWindow[] }> {
    if (this.#counts.size >= this.#sweepAt) this.#sweep();
    const found = claims.map(({ limit, tenant, who }) => {
      const key = `${limit.name}\0${tenant}\0${who}`;
      const now = this.#clock.now(tenant);
      const open = this.#counts.get(key);
      return {
        key,
        limit,
        now,
        count: open !== undefined && open.endsAt > now ? open : { tenant, endsAt: now + limit.per, used: 0 },
      };
    });
    const admitted = found.every(({ limit, count }) => count.used < limit.requests);
    for (const { key, count } of admitted ? found : []) {
      if (count.used++ === 0) this.#counts.set(key, count);
    }
    return {
      admitted,
      windows: found.map(({ limit, now, count: { used, endsAt } }) => ({ limit, now, used, endsAt })),
    };
  }

  #sweep(): void {
    for (const [key, { tenant, endsAt }] of this.#counts)
      if (endsAt <= this.#clock.now(tenant)) this.#counts.delete(key);
    this.#sweepAt = Math.max(FEWEST_SWEPT, 2 * this.#counts.size);
  }
}
