import ipaddr from "ipaddr.js";
import { Refusal } from "../../core/model/errors.js";
import type { Credential } from "../../core/model/scheme.js";

const MOST_WINDOWS = 100_000;
const MOST_KNOWN = 10_000;

/** Whoever has one IPv6 address has its whole /64. */
export function networkOf(address: string): string {
  if (!ipaddr.IPv6.isValid(address)) return address;
  const parsed = ipaddr.process(address);
  return parsed instanceof ipaddr.IPv6 ? parsed.parts.slice(0, 4).join(":") : parsed.toString();
}

function dropOldest(entries: Map<string, unknown>): void {
  for (const key of entries.keys()) return void entries.delete(key);
}

/**
 * Stops checking credentials from an address that keeps getting them wrong. What has worked from that address
 * is still checked, so that one client behind a shared address cannot lock the others out.
 */
export class FailureLimit {
  readonly #limit: number;
  readonly #per: number;
  readonly #windows = new Map<string, { count: number; readonly endsAt: number }>();
  /** From the hash of a credential that worked to the addresses that it worked from. */
  readonly #known = new Map<string, Set<string>>();

  constructor(limit: number, per: number) {
    this.#limit = limit;
    this.#per = per;
  }

  /** Refuses if the address has had its failures. */
  check(address: string, { digest }: Credential): void {
    const window = this.#windows.size === 0 ? undefined : this.#windows.get(networkOf(address));
    if (window === undefined || window.count < this.#limit) return;
    const left = window.endsAt - Date.now();
    if (left <= 0 || this.#known.get(digest)?.has(address) === true) return;
    throw new Refusal("rate_limited", "Too many wrong credentials came from this address.", {
      retryAfter: Math.ceil(left / 1000),
    });
  }

  /** Whether this credential has worked before. One that has since expired or been revoked is no guess. */
  knows({ digest }: Credential): boolean {
    return this.#known.has(digest);
  }

  accept(address: string, { digest }: Credential): void {
    const addresses = this.#known.get(digest);
    if (addresses !== undefined) {
      if (addresses.size >= 16 && !addresses.has(address)) addresses.clear();
      return void addresses.add(address);
    }
    if (this.#known.size >= MOST_KNOWN) dropOldest(this.#known);
    this.#known.set(digest, new Set([address]));
  }

  count(address: string): void {
    const now = Date.now();
    // Windows are equally long, so the map's order is that of their ends.
    for (const [network, { endsAt }] of this.#windows) {
      if (endsAt > now) break;
      this.#windows.delete(network);
    }
    const network = networkOf(address);
    const window = this.#windows.get(network);
    if (window === undefined && this.#windows.size >= MOST_WINDOWS) dropOldest(this.#windows);
    this.#windows.set(network, {
      count: (window?.count ?? 0) + 1,
      endsAt: window?.endsAt ?? now + this.#per,
    });
  }
}
