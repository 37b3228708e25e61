// When a job that drops old rows looks at each tenant.
import type { Clock } from "../../../core/model/clock.js";

export const PAUSE_MS = 1000;
const LONGEST_INTERVAL_MS = 600_000;

/** Gives a `findDue` of tenants, for rows that are kept so many milliseconds. */
export function inIntervals(
  clock: Clock,
  keep: number,
  listTenants: () => AsyncIterable<string>,
): (now: number, only?: string) => AsyncGenerator<string> {
  const interval = Math.max(PAUSE_MS, Math.min(LONGEST_INTERVAL_MS, keep / 2));
  let sweptAt = 0;
  /** When each tenant whose clock runs ahead was last swept, on that clock. */
  let ahead = new Map<string, number>();
  return async function* (now, only) {
    if (only !== undefined) {
      if (now - (ahead.get(only) ?? 0) < interval) return;
      ahead.set(only, now);
      yield only;
      return;
    }
    ahead = new Map([...clock.ahead()].map((tenant) => [tenant, ahead.get(tenant) ?? 0]));
    if (now - sweptAt < interval) return;
    sweptAt = now;
    yield* listTenants();
  };
}
