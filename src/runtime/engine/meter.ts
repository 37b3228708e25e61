// Holds one piece of work to its limits of records, bytes and time.
import { setImmediate as nextTick } from "node:timers/promises";
import { Expired, TooCostly } from "../../core/model/errors.js";
import type { Limits } from "../../core/model/limits.js";
import { formatSize } from "../../core/values/units.js";
import type { Errand } from "../../store/database.js";
import { UNMETERED, type Meter } from "../../store/find.js";
import { SMALL, type Memory } from "./memory.js";

const BREATH_MS = 5;
/** What a record counts as that is loaded once more. It takes time, but no memory. */
const RELOADED = 1 / 20;

/** Stops work for which there is no memory just now. It starts again when there is, so it holds none while it waits. */
export class Crowded extends Error {
  readonly bytes: number;

  constructor(bytes: number) {
    super("There is no memory for this just now.");
    this.bytes = bytes;
  }
}

export class WorkMeter implements Meter {
  /** Those that the commit has caused so far. */
  deliveries = 0;
  /** Whether it has loaded the tenant's subscriptions. Each request of a batch does so again. */
  hasSubscriptions = false;
  readonly #limits: Limits;
  readonly #memory: Memory;
  readonly #errand: Errand;
  #held: number;
  #records = 0;
  #bytes = 0;
  /** What counts against the limit, which spares a record that is too large to be written. */
  #counted = 0;
  #breathedAt: number | undefined;
  #closed = false;

  /** `reserved` bytes have been taken from the memory for it. */
  constructor(limits: Limits, memory: Memory, errand: Errand, reserved: number) {
    this.#limits = limits;
    this.#memory = memory;
    this.#errand = errand;
    this.#held = reserved;
    memory.pace.noteWork(errand.tenant);
  }

  get room(): number {
    return this.#closed ? UNMETERED.room : this.#limits.records - this.#records;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Whether it still holds its work to anything. */
  get isOpen(): boolean {
    return !this.#closed;
  }

  load(records: number, bytes: number): void {
    if (this.#closed) return;
    const limits = this.#limits;
    this.#records += records;
    this.#bytes += bytes;
    this.#counted += records === 1 ? Math.min(bytes, limits.record) : bytes;
    this.#check();
  }

  swell(bytes: number): void {
    if (this.#closed || bytes === 0) return;
    this.#bytes += bytes;
    // Whatever has been stored can be loaded, with room to spare.
    this.#counted += Math.min(bytes, this.#limits.reply - this.#limits.record);
    this.#check();
  }

  /** Runs a load, and takes most of it off again as far as `known` says that the work had those records already. */
  async reload<T>(load: () => Promise<T>, known: (loaded: T) => number): Promise<T> {
    const [records, bytes, counted] = [this.#records, this.#bytes, this.#counted];
    const loaded = await load();
    const forgiven = known(loaded) * (1 - RELOADED);
    this.#records -= Math.floor((this.#records - records) * forgiven);
    this.#bytes -= Math.floor((this.#bytes - bytes) * forgiven);
    this.#counted -= Math.floor((this.#counted - counted) * forgiven);
    return loaded;
  }

  #check(): void {
    const limits = this.#limits;
    if (this.#records > limits.records)
      throw new TooCostly(`needs more than ${limits.records} records at once (limits.records)`);
    if (this.#counted > 2 * limits.reply)
      throw new TooCostly(
        `needs more than ${formatSize(2 * limits.reply)} of records at once (twice limits.reply)`,
      );
    this.hold(this.#bytes);
  }

  /** Makes sure of memory for so many bytes in all. */
  hold(bytes: number): void {
    if (bytes <= SMALL || bytes <= this.#held || this.#closed) return;
    // Twice as much, so that work which grows by steps starts again only a few times.
    if (!this.#memory.tryReserve(this.#errand, this.#held, bytes)) throw new Crowded(2 * bytes);
    this.#held = bytes;
  }

  checkTime(now = performance.now()): void {
    if (now > this.#errand.deadline) throw new Expired();
  }

  breathe(): Promise<void> | undefined {
    const now = performance.now();
    this.checkTime(now);
    if (now - (this.#breathedAt ??= now) < BREATH_MS) return undefined;
    return nextTick().then(() => void (this.#breathedAt = performance.now()));
  }

  /** For a write that runs once more. */
  restart(): void {
    this.#records = this.#bytes = this.#counted = this.deliveries = 0;
    this.hasSubscriptions = false;
  }

  /** Gives its memory back. It counts nothing after this. */
  close(): void {
    if (!this.#closed && this.#held > 0) {
      this.#memory.pace.rest(this.#errand.tenant, this.#held);
      this.#memory.records.give(this.#errand.tenant, this.#held);
    }
    this.#closed = true;
  }
}
