// One commit may wake thousands of streams, and each reads the log for itself. This bounds the time and memory that takes.

/** A stream with bytes that its reader has yet to take. */
export interface Holder {
  readonly stuckFor: number;
  destroy(): void;
}

interface Lane {
  readonly tenant: string;
  readonly waiting: (() => Promise<void>)[];
  readonly holders: Map<Holder, number>;
  bytes: number;
  running: number;
  /** How many reads may run at once. */
  width: number;
}

const MB = 1024 * 1024;
const MOST_READS = 8;
const MOST_READS_PER_TENANT = 4;
/** After a longer read, its tenant reads one at a time, and rests for as long as each took. */
const QUICK_MS = 20;
const LONGEST_REST_MS = 1000;
/** A read that takes longer waits for the database, and leaves its place to another tenant. */
const SLOW_MS = 250;
const SHARE = 32 * MB;
/** Past this in all, a tenant has the small share. */
const MOST_HELD = 128 * MB;
const SMALL_SHARE = MB;
const PATIENCE_MS = 1000;

/** Lets tenants read the log in turn, each while its readers have less than its share of bytes left to take. */
export class StreamTurns {
  /** Only those that wait, run or hold. */
  readonly #lanes = new Map<string, Lane>();
  /** In the order of their turns. */
  readonly #ready = new Set<Lane>();
  /** One for each read under way. */
  readonly #places = new Set<object>();
  #bytes = 0;
  #starting = false;

  take<T>(tenant: string, read: () => Promise<T>): Promise<T> {
    const lane = this.#laneOf(tenant);
    return new Promise((resolve, reject) => {
      lane.waiting.push(() => read().then(resolve, reject));
      this.#review(lane);
    });
  }

  /** Counts bytes against the tenant's share until `release`. */
  hold(tenant: string, holder: Holder, bytes: number): void {
    const lane = this.#laneOf(tenant);
    const more = bytes - (lane.holders.get(holder) ?? 0);
    lane.bytes += more;
    this.#bytes += more;
    if (bytes > 0) lane.holders.set(holder, bytes);
    else lane.holders.delete(holder);
    this.#review(lane);
  }

  release(tenant: string, holder: Holder): void {
    if (this.#lanes.get(tenant)?.holders.has(holder) === true) this.hold(tenant, holder, 0);
  }

  /** Drops the readers who take nothing while others of their tenant wait for the room. Call it now and then. */
  makeRoom(): void {
    for (const lane of this.#lanes.values()) {
      if (lane.waiting.length > 0 && !this.#hasRoom(lane))
        for (const holder of lane.holders.keys()) if (holder.stuckFor >= PATIENCE_MS) holder.destroy();
      this.#review(lane);
    }
  }

  #laneOf(tenant: string): Lane {
    let lane = this.#lanes.get(tenant);
    if (lane === undefined) {
      lane = { tenant, waiting: [], holders: new Map(), bytes: 0, running: 0, width: 1 };
      this.#lanes.set(tenant, lane);
    }
    return lane;
  }

  #hasRoom({ bytes }: Lane): boolean {
    return bytes < (this.#bytes < MOST_HELD ? SHARE : SMALL_SHARE);
  }

  #mayStart(lane: Lane): boolean {
    return lane.waiting.length > 0 && lane.running < lane.width && this.#hasRoom(lane);
  }

  #review(lane: Lane): void {
    if (this.#mayStart(lane)) this.#ready.add(lane);
    else if (lane.waiting.length + lane.running + lane.holders.size === 0) this.#lanes.delete(lane.tenant);
    if (this.#starting || this.#ready.size === 0 || this.#places.size === MOST_READS) return;
    this.#starting = true;
    // SQLite answers without yielding, so requests get their turn here.
    setImmediate(() => this.#startReads());
  }

  #startReads(): void {
    for (const lane of this.#ready) {
      if (this.#places.size === MOST_READS) break;
      this.#ready.delete(lane);
      if (this.#mayStart(lane)) void this.#read(lane);
      if (this.#mayStart(lane)) this.#ready.add(lane);
    }
    this.#starting = false;
  }

  async #read(lane: Lane): Promise<void> {
    const started = performance.now();
    const place = {};
    const vacate = (): void => {
      if (this.#places.delete(place)) this.#review(lane);
    };
    const leave = (): void => {
      lane.running--;
      this.#review(lane);
    };
    this.#places.add(place);
    lane.running++;
    const overdue = setTimeout(vacate, SLOW_MS);
    await lane.waiting.shift()?.();
    clearTimeout(overdue);
    const took = performance.now() - started;
    lane.width = took < QUICK_MS ? MOST_READS_PER_TENANT : 1;
    vacate();
    if (took < QUICK_MS) leave();
    else setTimeout(leave, Math.min(took, LONGEST_REST_MS));
  }
}
