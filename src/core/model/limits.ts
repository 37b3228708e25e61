import type { Templates } from "./value.js";

export interface Limits {
  /** Bytes. */
  readonly body: number;
  readonly nesting: number;
  /** Bytes, of one stored record and of one reply. */
  readonly record: number;
  readonly reply: number;
  /** The most that one request loads, or shows. */
  readonly records: number;
  /** For each tenant. */
  readonly subscriptions: number;
  /** Bytes of files, for each tenant. */
  readonly storage: number;
  /** How long a link to a file works, in milliseconds. */
  readonly links: number;
  /** For each write. */
  readonly deliveries: number;
  /** Milliseconds. */
  readonly timeout: number;
  readonly rates: readonly RateLimit[];
  /** The headers of the rate limits, but for those that have their own. */
  readonly rateHeaders: Templates;
  /** Where several limits set one header: their values joined with commas, or that of the one with least left. */
  readonly report: "all" | "tightest";
  readonly idempotency: Idempotency;
}

/** The bytes of stored records at which a page ends early. The rest of a reply is for what they expand to. */
export function pageRoomOf({ reply }: Limits): number {
  return reply / 4;
}

export interface RateLimit {
  readonly name: string;
  readonly requests: number;
  /** Milliseconds. */
  readonly per: number;
  readonly by: "caller" | "tenant" | "address" | "service";
  /** Operation ids; absent for all. */
  readonly operations?: ReadonlySet<string>;
  /** In place of `Limits.rateHeaders`. */
  readonly headers?: Templates;
  /** The name of the error, in place of `rate_limited`. */
  readonly else?: string;
}

export interface Idempotency {
  /** Where the key may be. The first that a request has is used. */
  readonly header?: string;
  /** A member of the body: a name or a JSON Pointer. */
  readonly field?: string;
  readonly query?: string;
  /** The ids of the operations that honour a key, and of those among them that need one. */
  readonly operations: ReadonlySet<string>;
  readonly required: ReadonlySet<string>;
  readonly maxLength: number;
  /** Who shares keys. */
  readonly by: "caller" | "tenant";
  /** What the same request gets, and what another request with the same key gets. */
  readonly repeat: "replay" | "refuse";
  readonly mismatch: "refuse" | "replay";
  /** The status of a replayed success, in place of the first one's. */
  readonly status?: number;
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

export interface Admission {
  readonly admitted: boolean;
  /** In the claims' order. */
  readonly windows: readonly RateWindow[];
}

export interface RateCounter {
  /** Counts a request in every window, or in none if one of them is full. */
  take(claims: readonly Claim[]): Promise<Admission>;
}
