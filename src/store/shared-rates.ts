import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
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
const ROWS_AT_ONCE = 1000;
/** About 20 MB. Past that, the window that has been idle longest is left to the database. */
const MOST_SHARES = 50_000;
/** How long a request waits for SQLite to store its grant. */
const PATIENCE_MS = 40;
const OWN_SCOPE = "$rate";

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

/** Whether a write is stored without much of a wait. */
function endsSoon(write: Promise<void>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, PATIENCE_MS, false);
    write
      .then(
        () => resolve(true),
        (error: unknown) => (error instanceof Unavailable ? resolve(false) : reject(error as Error)),
      )
      .finally(() => clearTimeout(timer));
  });
}

/**
 * Counts for all nodes together. A node admits only what the database has granted it, so the sum never
 * passes a limit, even across a crash. Grants grow with demand, so a large limit seldom costs a write.
 */
export class SharedRates implements RateCounter {
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #shares = new LRUCache<string, Share>({
    maxSize: MOST_SHARES,
    sizeCalculation: (): number => 1,
    dispose: (share, _, reason): void => void (reason === "evict" && this.#giveBack(share)),
  });
  /** Windows of which SQLite does not know yet how much has been granted. */
  readonly #unsaved = new Map<Share, StoredWindow>();
  #saving: Promise<void> | undefined;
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
    // What a failed sweep leaves, the next one takes.
    if (performance.now() > this.#sweepAt) this.#sweep().catch(() => undefined);
    return { admitted, windows };
  }

  /** Drops what this node knows of a tenant's windows, after their rows were deleted or replaced. */
  forget(tenant: string): void {
    this.#drop((share) => share.tenant === tenant);
  }

  /** Gives back what this node has not used. */
  async close(): Promise<void> {
    await this.#saving;
    const shares = [...this.#shares.values()];
    this.#shares.clear();
    await Promise.all(shares.map((share) => this.#giveBack(share)));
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
    const { reader } = this.#database;
    const known = (now: number): StoredWindow | undefined => (share.endsAt > now ? share : undefined);
    const alone = !reader.dialect.severalNodes;
    let grant: Grant | undefined;
    let awaited = true;
    const reserve = async (sql: Sql): Promise<void> => {
      const now = this.#clock.now(share.tenant);
      const stored = await findWindow(sql, share, now);
      if (!awaited) return;
      const missed = alone && share.granted > (stored?.granted ?? 0);
      grant = grantFrom(share, (missed ? known(now) : undefined) ?? stored, now);
      if (grant.size > 0) await putWindow(sql, share, grant);
    };
    const store = (): Promise<void> =>
      this.#database.write(reserve, scopeOf(share), (sql) => [findWindow(sql, share, 0)]);
    if (!alone) await store();
    else if (this.#unsaved.size > 0 || !(await endsSoon(store()))) {
      // SQLite has one node, which can count by itself, so a lock, a long write or a full disk need not stop reads.
      awaited = false;
      const now = this.#clock.now(share.tenant);
      grant ??= grantFrom(share, known(now) ?? (await findWindow(reader, share, now)), now);
      this.#unsaved.set(share, grant);
      this.#saving ??= this.#save();
    }
    return grant as Grant;
  }

  /** Stores what was granted without the database. If that fails, the next grant tries again. */
  async #save(): Promise<void> {
    const saved = new Map<Share, StoredWindow>();
    const save = async (sql: Sql): Promise<void> => {
      saved.clear();
      for (const [share, window] of this.#unsaved) {
        const stored = await findWindow(sql, share, this.#clock.now(share.tenant));
        if (window.granted > (stored?.granted ?? 0)) await putWindow(sql, share, window);
        if (saved.set(share, window).size === ROWS_AT_ONCE) break;
      }
    };
    try {
      do {
        await this.#database.write(save, OWN_SCOPE);
        for (const [share, window] of saved)
          if (this.#unsaved.get(share) === window) this.#unsaved.delete(share);
      } while (this.#unsaved.size > 0);
    } catch {
      // It is counted here meanwhile.
    }
    this.#saving = undefined;
  }

  /** If that fails, the grant stays unused until its window ends. */
  async #giveBack(share: Share): Promise<void> {
    const { left, endsAt, tenant } = share;
    if (this.#unsaved.delete(share) || left === 0 || endsAt <= this.#clock.now(tenant)) return;
    share.left = 0;
    await this.#database
      .write((sql) => returnGrant(sql, share, endsAt, left), scopeOf(share))
      .catch(() => undefined);
  }

  #drop(test: (share: Share) => boolean): void {
    for (const [key, share] of [...this.#shares].filter(([, one]) => test(one))) {
      this.#shares.delete(key);
      this.#unsaved.delete(share);
    }
  }

  async #sweep(): Promise<void> {
    this.#sweepAt = performance.now() + SWEEP_MS;
    this.#drop(
      ({ tenant, endsAt, refilling }) => refilling === undefined && endsAt <= this.#clock.now(tenant),
    );
    // With a margin for other nodes' clocks.
    const by = this.#clock.now("") - SWEEP_MS;
    const sweep = (sql: Sql): Promise<number> => deleteEndedWindows(sql, by, ROWS_AT_ONCE);
    while ((await this.#database.write(sweep, OWN_SCOPE)) === ROWS_AT_ONCE);
  }
}
