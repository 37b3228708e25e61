import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { Expired } from "../../core/model/errors.js";
import { Shares } from "../../core/model/shares.js";
import type { Cell, Errand, Row } from "../database.js";
import { toError } from "./failure.js";
import type { Answer, Opening } from "./orders.js";
import { Thread } from "./thread.js";

const THREADS = Math.max(3, Math.min(availableParallelism(), 8));
const IDLE_MS = 10_000;
/** Reads that overlap keep the log from starting over. Each time it has grown by this much, they leave it a gap. */
const LOG_STEP_BYTES = 64 * 2 ** 20;

/** Runs reads in threads, which start when they are needed. Tenants take turns, and the runtime has one of its own. */
export class LongReads {
  readonly #opening: Opening;
  readonly #checkpoint: () => Promise<void>;
  readonly #forTenants = new Shares(THREADS, THREADS >> 1);
  readonly #forRuntime = new Shares(1, 1);
  /** With the timers that close them. */
  readonly #idle = new Map<Thread, NodeJS.Timeout>();
  readonly #busy = new Map<Thread, Promise<Answer>>();
  #gap: Promise<void> | undefined;
  /** The log's size after the last gap. */
  #logBytes = 0;
  #closed = false;

  constructor(opening: Opening, checkpoint: () => Promise<void>) {
    this.#opening = opening;
    this.#checkpoint = checkpoint;
  }

  /** Also gives how long the statement itself took. */
  async read(
    text: string,
    parameters: readonly Cell[],
    errand: Errand | undefined,
  ): Promise<{ readonly rows: Row[]; readonly milliseconds: number }> {
    const { tenant = "", deadline = Infinity } = errand ?? {};
    const shares = errand === undefined ? this.#forRuntime : this.#forTenants;
    await shares.take(tenant, 1, deadline);
    try {
      if (errand !== undefined) await this.#leaveGap();
      const answer = await this.#ask(text, parameters, deadline - performance.now());
      if ("fault" in answer) throw toError(answer.fault);
      return { rows: answer.result as Row[], milliseconds: answer.milliseconds };
    } finally {
      shares.give(tenant);
    }
  }

  /** Stops the reads that are under way. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#idle.keys(), ...this.#busy.keys()].map((thread) => this.#dismiss(thread)));
  }

  async #ask(text: string, parameters: readonly Cell[], milliseconds: number): Promise<Answer> {
    if (milliseconds < 0 || this.#closed) throw new Expired();
    // The one used last, so that the others lapse.
    const thread = [...this.#idle.keys()].at(-1) ?? Thread.open(this.#opening);
    clearTimeout(this.#idle.get(thread));
    this.#idle.delete(thread);
    const asked = Promise.resolve(thread.ask({ kind: "rows", text, parameters, milliseconds }));
    this.#busy.set(thread, asked);
    const answer = await asked;
    if (this.#busy.delete(thread) && !thread.ended)
      this.#idle.set(thread, setTimeout(() => void this.#dismiss(thread), IDLE_MS).unref());
    return answer;
  }

  #dismiss(thread: Thread): Promise<void> {
    clearTimeout(this.#idle.get(thread));
    this.#idle.delete(thread);
    this.#busy.delete(thread);
    return thread.close();
  }

  #leaveGap(): Promise<void> | undefined {
    const measure = (): number => statSync(`${this.#opening.file}-wal`, { throwIfNoEntry: false })?.size ?? 0;
    const bytes = measure();
    this.#logBytes = Math.min(this.#logBytes, bytes);
    if (bytes - this.#logBytes > LOG_STEP_BYTES)
      this.#gap ??= Promise.all(this.#busy.values())
        .then(this.#checkpoint)
        .then(() => void (this.#logBytes = measure()))
        .finally(() => (this.#gap = undefined));
    return this.#gap;
  }
}
