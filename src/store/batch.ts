import { Expired } from "../core/model/errors.js";
import type { Cell, Dialect, Extent, Row, Sql } from "./database.js";
import { Memo } from "./memo.js";
import type { Vault } from "./vault.js";
import { weigh } from "./weight.js";
import type { Failure, Write } from "./write-queue.js";

/** A connection inside a transaction. */
export interface Channel extends Sql {
  /** Set once the transaction is lost. */
  readonly failure: Failure | undefined;
  /** When a statement that is asked for from now on is to be stopped, on `performance.now()`. */
  deadline: number;
  /** Runs a statement, now or before the next one. If it fails, the transaction is lost. */
  defer(text: string, parameters?: readonly Cell[]): void;
}

interface Held {
  readonly text: string;
  readonly parameters: readonly Cell[];
  readonly extent: Extent;
}

const MOST_HELD = 200;
const MOST_HELD_BYTES = 2 ** 20;
/** A batch that has changed this much takes no more writes. */
const LARGEST_BYTES = 8 * 2 ** 20;
/** How long a write may keep those of other scopes from their commit. */
const BRIEF_MS = 50;

/**
 * Only tests switch this off, to show that it changes nothing but speed. Every statement then goes to the
 * transaction when it is made, and no answer is remembered.
 */
export const shortcuts = { holdBack: true };

function overlaps(a: Extent, b: Extent): boolean {
  return a.table === b.table && (a.key === b.key || a.key === undefined || b.key === undefined);
}

/**
 * Writes that share a transaction, and run strictly one after another. A write's changes are held back until it ends
 * or a read could see them, so one that fails is undone by dropping them. Only one that has let some go needs a
 * savepoint, which costs as much as a change does.
 */
export class Batch implements Sql {
  readonly dialect: Dialect;
  readonly vault: Vault;
  readonly #channel: Channel;
  readonly #memo = new Memo();
  #bytes = 0;
  // The rest is about the running write.
  #held: Held[] = [];
  #heldBytes = 0;
  /** Whether it has a savepoint. */
  #marked = false;
  #deadline = Infinity;
  /** Whether it has been told that its time is up. Whatever it makes of that, it is undone. */
  #stopped = false;

  constructor(channel: Channel) {
    this.#channel = channel;
    this.dialect = channel.dialect;
    this.vault = channel.vault;
  }

  /**
   * Runs writes for about `milliseconds`, and notes their outcomes. Those left without one have changed nothing.
   * Unless the batch is `patient`, a write that takes long is undone, to run again apart from other scopes.
   */
  async attempt(writes: readonly Write[], patient: boolean, milliseconds: number): Promise<void> {
    const channel = this.#channel;
    let now = performance.now();
    const end = now + milliseconds;
    for (const write of writes) {
      if (channel.failure !== undefined) throw channel.failure.error;
      this.#deadline = patient ? write.deadline : Math.min(write.deadline, now + BRIEF_MS);
      channel.deadline = this.#deadline;
      this.#stopped = write.deadline < now;
      try {
        if (!this.#stopped) write.outcome = { result: await write.work(this) };
      } catch (error) {
        write.outcome = { error };
      }
      now = performance.now();
      if (this.#stopped) write.outcome = write.deadline < now ? { error: new Expired() } : undefined;
      this.#end(write.outcome !== undefined && "result" in write.outcome);
      write.slow ||= write.outcome === undefined;
      if (write.outcome === undefined || now > end || this.#bytes > LARGEST_BYTES) break;
    }
  }

  /**
   * Asks for the reads that writes expect all at once, so that they find the answers remembered. Where asking takes
   * time, it stops after `milliseconds`.
   */
  async readAhead(writes: readonly Write[], milliseconds = Infinity): Promise<void> {
    if (!shortcuts.holdBack) return;
    const end = performance.now() + milliseconds;
    await Promise.allSettled(
      writes.flatMap(({ suspect, foresee }) =>
        suspect || performance.now() > end ? [] : (foresee?.(this) ?? []),
      ),
    );
  }

  rows(text: string, parameters: readonly Cell[] = [], extents?: readonly Extent[]): Promise<Row[]> {
    if (this.#isLate()) return Promise.reject(new Expired());
    if (extents === undefined || !shortcuts.holdBack) return this.#read(text, parameters);
    return (
      this.#memo.recall(extents, text, parameters) ??
      this.#memo.keep(extents, text, parameters, this.#read(text, parameters, extents))
    );
  }

  returning(text: string, parameters: readonly Cell[] = [], extent?: Extent): Promise<Row[]> {
    return this.#change(parameters, extent, () => this.#channel.returning(text, parameters));
  }

  run(text: string, parameters: readonly Cell[] = []): Promise<number> {
    return this.#change(parameters, undefined, () => this.#channel.run(text, parameters));
  }

  send(text: string, parameters: readonly Cell[] = [], extent?: Extent): Promise<void> {
    const bytes = weigh(parameters);
    const fits = this.#held.length < MOST_HELD && this.#heldBytes + bytes <= MOST_HELD_BYTES;
    if (extent === undefined || !fits || !shortcuts.holdBack)
      return this.#change(parameters, extent, () => this.#channel.send(text, parameters));
    if (this.#isLate()) return Promise.reject(new Expired());
    this.#note(extent, bytes);
    this.#heldBytes += bytes;
    this.#held.push({ text, parameters, extent });
    return Promise.resolve();
  }

  #isLate(): boolean {
    return (this.#stopped ||= this.#deadline < performance.now());
  }

  readonly #noteStop = (error: unknown): never => {
    this.#stopped ||= error instanceof Expired;
    throw error;
  };

  #read(text: string, parameters: readonly Cell[], extents?: readonly Extent[]): Promise<Row[]> {
    const channel = this.#channel;
    if (this.#held.some((held) => extents?.some((extent) => overlaps(held.extent, extent)) ?? true)) {
      this.#mark();
      this.#release();
    }
    return channel.rows(text, parameters).catch(this.#noteStop);
  }

  /** Runs a statement that writes, after all that is held. */
  #change<T>(parameters: readonly Cell[], extent: Extent | undefined, run: () => Promise<T>): Promise<T> {
    if (this.#isLate()) return Promise.reject(new Expired());
    this.#note(extent, weigh(parameters));
    this.#mark();
    this.#release();
    return run().catch(this.#noteStop);
  }

  #note(extent: Extent | undefined, bytes: number): void {
    this.#memo.forget(extent);
    this.#bytes += bytes;
  }

  #mark(): void {
    if (!this.#marked) this.#channel.defer("SAVEPOINT job");
    this.#marked = true;
  }

  #release(): void {
    for (const { text, parameters } of this.#held) this.#channel.defer(text, parameters);
    this.#held = [];
    this.#heldBytes = 0;
  }

  /** Keeps what the running write has changed, or undoes it. */
  #end(keep: boolean): void {
    if (!keep) this.#held = [];
    this.#release();
    if (!this.#marked) return;
    if (!keep) {
      this.#memo.forget();
      this.#channel.defer("ROLLBACK TO job");
    }
    this.#channel.defer("RELEASE job");
    this.#marked = false;
  }
}
