import type { Cell, Dialect, Extent, Foresight, Row, Sql, Task } from "./database.js";
import { Memo } from "./memo.js";
import type { Vault } from "./vault.js";

/** A connection inside a transaction. */
export interface Channel extends Sql {
  /** Runs a statement, now or before the next one. If it fails, the transaction must not commit. */
  defer(text: string, parameters?: readonly Cell[]): void;
}

export interface Job {
  readonly work: Task<unknown>;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
  /** Of its latest run. Even a refusal waits for the commit: it may rest on an earlier write of the batch. */
  outcome?: { readonly result: unknown } | { readonly error: unknown };
}

export function settle({ outcome, resolve, reject }: Job): void {
  if (outcome !== undefined && "result" in outcome) resolve(outcome.result);
  else reject(outcome?.error);
}

interface Held {
  readonly job: Job | undefined;
  readonly text: string;
  readonly parameters: readonly Cell[];
  readonly extent: Extent;
}

const MOST_HELD = 200;

/**
 * Only tests switch this off, to show that it changes nothing but speed. Every statement then goes to the
 * database when it is made, and no answer is remembered.
 */
export const shortcuts = { holdBack: true };

function overlaps(a: Extent, b: Extent): boolean {
  return a.table === b.table && (a.key === b.key || a.key === undefined || b.key === undefined);
}

/**
 * Writes that share a transaction, and run strictly one after another. Their changes are held back until a
 * read could see them, so a write that fails is undone by dropping them. Only one that has let some go needs
 * a savepoint, which costs as much as a change does.
 */
export class Batch implements Sql {
  readonly dialect: Dialect;
  readonly vault: Vault;
  /** Set once a statement has failed that its write could not hear of. The transaction is then lost. */
  fault: { readonly job: Job | undefined; readonly error: unknown } | undefined;
  readonly #channel: Channel;
  readonly #memo = new Memo();
  #held: Held[] = [];
  #running: Job | undefined;
  /** Whether the running write has a savepoint. */
  #marked = false;

  constructor(channel: Channel) {
    this.#channel = channel;
    this.dialect = channel.dialect;
    this.vault = channel.vault;
  }

  /** Runs one write and notes its outcome. If it throws, what it changed is undone. */
  async attempt(job: Job): Promise<void> {
    this.#running = job;
    try {
      job.outcome = { result: await job.work(this) };
    } catch (error) {
      job.outcome = { error };
      this.#held = this.#held.filter((held) => held.job !== job);
      if (this.#marked) {
        this.#memo.forget();
        this.#defer(job, "ROLLBACK TO job");
      }
    }
    if (this.#marked) this.#defer(job, "RELEASE job");
    this.#marked = false;
    this.#running = undefined;
    if (this.fault !== undefined) throw this.fault.error;
  }

  async commit(): Promise<void> {
    this.#release();
    await this.#channel.run("COMMIT");
  }

  /** Asks for the reads that writes expect all at once, so that they find the answers remembered. */
  async readAhead(foresights: readonly Foresight[]): Promise<void> {
    if (shortcuts.holdBack) await Promise.allSettled(foresights.flatMap((foresee) => foresee(this)));
  }

  rows(text: string, parameters: readonly Cell[] = [], extents?: readonly Extent[]): Promise<Row[]> {
    const read = (): Promise<Row[]> => this.#channel.rows(text, parameters);
    if (extents === undefined || !shortcuts.holdBack) return this.#inTurn(read);
    const known = this.#memo.recall(extents, text, parameters);
    if (known !== undefined) return known;
    const behind = this.#held.some((held) => extents.some((extent) => overlaps(held.extent, extent)));
    return this.#memo.keep(extents, text, parameters, behind ? this.#inTurn(read) : read());
  }

  returning(text: string, parameters?: readonly Cell[], extent?: Extent): Promise<Row[]> {
    return this.#change(extent, () => this.#channel.returning(text, parameters));
  }

  run(text: string, parameters?: readonly Cell[]): Promise<number> {
    return this.#change(undefined, () => this.#channel.run(text, parameters));
  }

  send(text: string, parameters: readonly Cell[] = [], extent?: Extent): Promise<void> {
    if (extent === undefined || this.#held.length >= MOST_HELD || !shortcuts.holdBack)
      return this.#change(extent, () => this.#channel.send(text, parameters));
    this.#memo.forget(extent);
    this.#held.push({ job: this.#running, text, parameters, extent });
    return Promise.resolve();
  }

  /** Runs a statement after all that is held. */
  #inTurn<T>(run: () => Promise<T>): Promise<T> {
    try {
      this.#release();
      return run();
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  /** The same, for one that writes. */
  #change<T>(extent: Extent | undefined, run: () => Promise<T>): Promise<T> {
    return this.#inTurn(() => {
      this.#memo.forget(extent);
      this.#mark();
      return run();
    });
  }

  #release(): void {
    if (this.fault !== undefined) throw this.fault.error;
    for (const { job, text, parameters } of this.#held.splice(0)) {
      if (job === this.#running) this.#mark();
      this.#defer(job, text, parameters);
    }
  }

  #mark(): void {
    if (!this.#marked) this.#defer(this.#running, "SAVEPOINT job");
    this.#marked = true;
  }

  #defer(job: Job | undefined, text: string, parameters?: readonly Cell[]): void {
    try {
      this.#channel.defer(text, parameters);
    } catch (error) {
      throw (this.fault ??= { job, error }).error;
    }
  }
}
