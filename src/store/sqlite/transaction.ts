import { setImmediate as nextTurn } from "node:timers/promises";
import { Expired, Unavailable } from "../../core/model/errors.js";
import type { Channel } from "../batch.js";
import type { Cell, Row } from "../database.js";
import type { Vault } from "../vault.js";
import { weigh } from "../weight.js";
import type { Failure } from "../write-queue.js";
import { dialect, TICK } from "./dialect.js";
import { toError } from "./failure.js";
import { BEGIN, type Deferred, type Link, type Question, type Request } from "./orders.js";

/** So many statements make a message. The thread runs them while the next writes are worked out. */
const PARCEL = 64;
/** How far a write may get ahead of the thread. */
const MOST_UNHEARD_BYTES = 2 ** 20;
const HOLD_MS = 1;
/** After this long, the event loop gets a turn. It is longer than a batch of short writes takes. */
const SLICE_MS = 16;

/** Past `mostBytes` of statements, the running write is stopped. */
export class Transaction implements Channel {
  readonly dialect = dialect;
  readonly vault: Vault;
  failure: Failure | undefined;
  deadline = Infinity;
  readonly #mostBytes: number;
  readonly #link: Link;
  readonly #unsent: Deferred = [];
  #ended = false;
  #bytes = 0;
  /** How many of those the last answer was for. */
  #heardBytes = 0;
  #sliceEnd = performance.now() + SLICE_MS;

  constructor(link: Link, vault: Vault, mostBytes: number) {
    this.#mostBytes = mostBytes;
    this.#link = link;
    this.vault = vault;
    this.defer(BEGIN);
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
    this.#checkOpen();
    this.defer(text, parameters);
    if (this.#bytes > this.#mostBytes) throw new Expired();
    if (this.#bytes - this.#heardBytes > MOST_UNHEARD_BYTES) await this.sync();
    else if (performance.now() > this.#sliceEnd) await this.#giveWay();
  }

  defer(text: string, parameters: readonly Cell[] = []): void {
    if (this.#ended) return;
    this.#bytes += weigh(parameters);
    if (this.#unsent.push(text, parameters) >= 2 * PARCEL) this.#link.tell(this.#unsent.splice(0));
  }

  /** Settles once all before it has run. */
  async sync(): Promise<void> {
    await this.#request({ kind: "sync" }, 0);
  }

  async commit(): Promise<void> {
    const committed = this.#request({ kind: "commit" }, 0);
    this.#ended = true;
    await committed;
  }

  async rollback(): Promise<void> {
    this.#ended = true;
    await this.#link.ask({ kind: "rollback" });
  }

  /** A failed write may leave reads behind. They must not run in the next transaction. */
  #checkOpen(): void {
    if (this.failure !== undefined) throw this.failure.error;
    if (this.#ended) throw new Error("The transaction has ended.");
  }

  #ask(kind: Question["kind"], text: string, parameters: readonly Cell[] = []): Promise<Row[] | number> {
    return this.#request(
      { kind, text, parameters, milliseconds: this.deadline - performance.now() },
      HOLD_MS,
    );
  }

  async #request(request: Request, hold: number): Promise<Row[] | number> {
    this.#checkOpen();
    this.#heardBytes = this.#bytes;
    const asked = this.#link.ask(request, this.#unsent.splice(0), hold);
    const answer = await asked;
    if (asked instanceof Promise) this.#sliceEnd = performance.now() + SLICE_MS;
    if ("result" in answer) {
      if (request.kind !== "commit" && performance.now() > this.#sliceEnd) await this.#giveWay();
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
