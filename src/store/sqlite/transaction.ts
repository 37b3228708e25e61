import { setImmediate as nextTurn } from "node:timers/promises";
import { Unavailable } from "../../core/model/errors.js";
import type { Channel } from "../batch.js";
import type { Cell, Row } from "../database.js";
import type { Vault } from "../vault.js";
import { weigh } from "../weight.js";
import type { Failure } from "../write-queue.js";
import { dialect, TICK } from "./dialect.js";
import { toError } from "./failure.js";
import type { Glance } from "./glance.js";
import { BEGIN, type Deferred, type Question, type Request } from "./orders.js";
import type { Thread } from "./thread.js";

/** So many statements make a message. The thread runs them while the next writes are worked out. */
const PARCEL = 64;
/** How far a write may get ahead of the thread. */
const MOST_UNHEARD_BYTES = 2 ** 20;
const HOLD_MS = 1;
/** After this long, the event loop gets a turn. */
const SLICE_MS = 5;

/** One transaction of the writing thread. Rows that it has not changed are read without the thread. */
export class Transaction implements Channel {
  readonly dialect = dialect;
  readonly vault: Vault;
  failure: Failure | undefined;
  deadline = Infinity;
  readonly #thread: Thread;
  readonly #glance: Glance;
  readonly #unsent: Deferred = [];
  #unheardBytes = 0;
  #sliceEnd = performance.now() + SLICE_MS;

  /** With `unchanged`, it need not be waited for: it is lost if another process has committed since the last one. */
  constructor(thread: Thread, glance: Glance, vault: Vault, unchanged: boolean) {
    this.#thread = thread;
    this.#glance = glance;
    this.vault = vault;
    this.defer(BEGIN, [unchanged ? 1 : 0]);
  }

  async untouchedRows(text: string, parameters: readonly Cell[] = []): Promise<Row[]> {
    const rows = this.#glance.rows(text, parameters, true) ?? (await this.rows(text, parameters));
    if (performance.now() > this.#sliceEnd) await this.#giveWay();
    return rows;
  }

  rows(text: string, parameters?: readonly Cell[]): Promise<Row[]> {
    return this.#ask("rows", text, parameters) as Promise<Row[]>;
  }

  returning(text: string, parameters?: readonly Cell[]): Promise<Row[]> {
    return this.#ask("returning", text, parameters) as Promise<Row[]>;
  }

  run(text: string, parameters?: readonly Cell[]): Promise<number> {
    return this.#ask("run", text, parameters) as Promise<number>;
  }

  async send(text: string, parameters?: readonly Cell[]): Promise<void> {
    // Only a statement that is waited for has a deadline.
    if (text.includes(TICK)) return this.run(text, parameters).then(() => undefined);
    this.defer(text, parameters);
    if (this.#unheardBytes > MOST_UNHEARD_BYTES) await this.sync();
    else if (performance.now() > this.#sliceEnd) await this.#giveWay();
  }

  defer(text: string, parameters: readonly Cell[] = []): void {
    this.#unheardBytes += weigh(parameters);
    if (this.#unsent.push(text, parameters) >= 2 * PARCEL) this.#thread.tell(this.#unsent.splice(0));
  }

  /** Settles once all before it has run. */
  async sync(): Promise<void> {
    await this.#request({ kind: "sync" }, 0);
  }

  async commit(): Promise<void> {
    this.#glance.letGo();
    await this.#request({ kind: "commit" }, 0);
  }

  async rollback(): Promise<void> {
    this.#glance.letGo();
    await this.#thread.ask({ kind: "rollback" });
  }

  #ask(kind: Question["kind"], text: string, parameters: readonly Cell[] = []): Promise<Row[] | number> {
    return this.#request(
      { kind, text, parameters, milliseconds: this.deadline - performance.now() },
      HOLD_MS,
    );
  }

  async #request(request: Request, hold: number): Promise<Row[] | number> {
    if (this.failure !== undefined) throw this.failure.error;
    this.#unheardBytes = 0;
    const answer = await this.#thread.ask(request, this.#unsent.splice(0), hold);
    if ("result" in answer) {
      if (hold > 0 && performance.now() > this.#sliceEnd) await this.#giveWay();
      return answer.result;
    }
    const error = toError(answer.fault);
    if (answer.lost) {
      const busy = answer.fault.code?.startsWith("SQLITE_BUSY") === true;
      this.failure ??= {
        error,
        kind: busy ? "passing" : error instanceof Unavailable ? "outage" : "statement",
      };
    }
    throw error;
  }

  async #giveWay(): Promise<void> {
    await nextTurn();
    this.#sliceEnd = performance.now() + SLICE_MS;
  }
}
