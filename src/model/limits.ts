import type { Templates } from "./value.js";

export interface Limits {
  /** Bytes. */
  readonly body: number;
  readonly nesting: number;
  /** Milliseconds. */
  readonly timeout: number;
  readonly rates: readonly RateLimit[];
  /** Rendered for each rate limit that applies, and joined with commas. */
  readonly rateHeaders: Templates;
  readonly idempotency: Idempotency;
}

export interface RateLimit {
  readonly name: string;
  readonly requests: number;
  /** Milliseconds. */
  readonly per: number;
  readonly by: "caller" | "tenant" | "address" | "service";
  /** Operation ids; absent for all. */
  readonly operations?: ReadonlySet<string>;
}

export interface Idempotency {
  readonly header: string;
  /** Milliseconds. */
  readonly keep: number;
  /** Added to a replayed reply. */
  readonly headers: Templates;
}

/** One request's place in one limit's window. `tenant` is empty for a window that tenants share. */
export interface Claim {
  readonly limit: RateLimit;
  readonly tenant: string;
  readonly who: string;
}

/** Times are on the clock of the claim's tenant. */
export interface RateWindow {
  readonly limit: RateLimit;
  readonly used: number;
  readonly endsAt: number;
  readonly now: number;
}

export interface RateCounter {
  /** Counts a request in every window, or in none if one of them is full. Gives the windows in the claims' order. */
  take(
    claims: readonly Claim[],
  ): Promise<{ readonly admitted: boolean; readonly windows: readonly RateWindow[] }>;
}
