import { hash } from "node:crypto";
import type { Clock } from "../core/model/clock.js";
import { Unavailable } from "../core/model/errors.js";
import type { Admission, Claim, RateCounter, RateLimit } from "../core/model/limits.js";
import type { Database, Sql } from "./database.js";
import {
  deleteEndedWindows,
  findWindow,
  putWindow,
  returnGrant,
  type StoredWindow,
  type WindowKey,
} from "./rate-windows.js";

/** What this node knows of one window, and the part of it that only this node may use. */
interface Share extends WindowKey {
  readonly limit: RateLimit;
  endsAt: number;
  granted: number;
  left: number;
  /** The size of the last grant. */
  size: number;
  /** Requests that wait for the next grant. */
  waiting: number;
  refilling?: Promise<void>;
}

interface Grant extends StoredWindow {
  readonly size: number;
}

// A grant is at most this part of a limit, which bounds what an idle or dead node keeps from the others.
const LARGEST_PART = 1 / 100;
const FIRST_GRANT = 16;
const LONGEST_NAME = 200;
const SWEEP_MS = 60_000;

function grantFrom(
  { limit, size: last, waiting }: Share,
  open: StoredWindow | undefined,
  now: number,
): Grant {
  const { endsAt, granted } = open ?? { endsAt: now + limit.per, granted: 0 };
  const ahead = Math.min(Math.max(FIRST_GRANT, 2 * last), Math.floor(limit.requests * LARGEST_PART));
  const size = Math.max(0, Math.min(Math.max(1, waiting, ahead), limit.requests - granted));
  return { endsAt, granted: granted + size, size };
}

function scopeOf({ tenant }: WindowKey): string {
  return `$rate ${tenant}`;
}

/**
 * Counts for all nodes together. A node admits only what the database has granted it, so the sum never
 * passes a limit, even across a crash. Grants grow with demand, so a large limit seldom costs a write.
 */
export class SharedRates implements RateCounter {
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #shares = new Map<string, Share>();
  #sweepAt = performance.now() + SWEEP_MS;

  constructor(database: Database, clock: Clock) {
    this.#database = database;
    this.#clock = clock;
  }

  async take(claims: readonly Claim[]): Promise<Admission> {
    // A request belongs to the moment it came, or a window shorter than a commit would end under it again and again.
    const times = claims.map(({ tenant }) => this.#clock.now(tenant));
    for (;;) {
      const shares = claims.map((claim, index) => this.#shareOf(claim, times[index] as number));
      const admission = this.#count(shares, times);
      if (admission !== undefined) return admission;
      await Promise.all(shares.filter(({ left }) => left === 0).map((share) => this.#refill(share)));
    }
  }

  /** Gives nothing if it depends on a grant that is yet to be asked for. */
  #count(shares: readonly Share[], times: readonly number[]): Admission | undefined {
    const admitted = shares.every(({ left }) => left > 0);
    if (admitted) for (const share of shares) share.left--;
    else if (shares.every(({ left, granted, limit }) => left > 0 || granted < limit.requests))
      return undefined;
    const windows = shares.map(({ limit, granted, left, endsAt }, index) => {
      const now = Math.max(times[index] as number, endsAt - limit.per);
      return { limit, now, used: granted - left, endsAt: endsAt > now ? endsAt : now + limit.per };
    });
    if (performance.now() > this.#sweepAt) this.#sweep();
    return { admitted, windows };
  }

  /** Drops what this node knows of a tenant's windows, after their rows were deleted or replaced. */
  forget(tenant: string): void {
    for (const [key, share] of this.#shares) if (share.tenant === tenant) this.#shares.delete(key);
  }

  /** Gives back what this node has not used. If that fails, it stays unused until its window ends. */
  async close(): Promise<void> {
    const unused = [...this.#shares.values()].filter(
      ({ left, endsAt, tenant }) => left > 0 && endsAt > this.#clock.now(tenant),
    );
    this.#shares.clear();
    await Promise.allSettled(
      unused.map((share) =>
        this.#database.write((sql) => returnGrant(sql, share, share.endsAt, share.left), scopeOf(share)),
      ),
    );
  }

  #shareOf({ limit, tenant, who }: Claim, now: number): Share {
    const key = `${limit.name}\0${tenant}\0${who}`;
    let share = this.#shares.get(key);
    if (share === undefined) {
      const whole = JSON.stringify([limit.name, limit.per, who]);
      const name = whole.length > LONGEST_NAME ? hash("sha256", whole) : whole;
      this.#shares.set(
        key,
        (share = { limit, tenant, name, endsAt: 0, granted: 0, left: 0, size: 0, waiting: 0 }),
      );
    } else if (share.endsAt <= now) {
      share.granted = share.left = share.size = 0;
    }
    return share;
  }

  #refill(share: Share): Promise<void> {
    share.waiting++;
    return (share.refilling ??= this.#requestGrant(share)
      .then(({ endsAt, granted, size }) => void Object.assign(share, { endsAt, granted, size, left: size }))
      .finally(() => {
        share.waiting = 0;
        share.refilling = undefined;
      }));
  }

  async #requestGrant(share: Share): Promise<Grant> {
    const known = (now: number): StoredWindow | undefined => (share.endsAt > now ? share : undefined);
    const alone = !this.#database.reader.dialect.severalNodes;
    const reserve = async (sql: Sql): Promise<Grant> => {
      const now = this.#clock.now(share.tenant);
      const stored = await findWindow(sql, share, now);
      const missed = alone && share.granted > (stored?.granted ?? 0);
      const grant = grantFrom(share, (missed ? known(now) : undefined) ?? stored, now);
      if (grant.size > 0) await putWindow(sql, share, grant);
      return grant;
    };
    try {
      return await this.#database.write(reserve, scopeOf(share));
    } catch (error) {
      if (!(alone && error instanceof Unavailable)) throw error;
      // SQLite has one node, which can count by itself, so a full disk need not stop reads.
      const now = this.#clock.now(share.tenant);
      return grantFrom(share, known(now) ?? (await findWindow(this.#database.reader, share, now)), now);
    }
  }

  #sweep(): void {
    this.#sweepAt = performance.now() + SWEEP_MS;
    for (const [key, { tenant, endsAt, refilling }] of this.#shares)
      if (refilling === undefined && endsAt <= this.#clock.now(tenant)) this.#shares.delete(key);
    // With a margin for other nodes' clocks. What a failed sweep leaves, the next one takes.
    const by = this.#clock.now("") - SWEEP_MS;
    this.#database.write((sql) => deleteEndedWindows(sql, by), "$rate").catch(() => undefined);
  }
}
