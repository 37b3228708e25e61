import type pg from "pg";
import { Expired } from "../../core/model/errors.js";
import type { Channel } from "../batch.js";
import type { Cell, Row } from "../database.js";
import type { Vault } from "../vault.js";
import { weigh } from "../weight.js";
import type { Failure } from "../write-queue.js";
import { Burst, type Prepared, type Result, type Statement } from "./burst.js";
import { dialect } from "./dialect.js";
import { classify, Displaced, doubt, isFromServer, Silence } from "./failure.js";
import type { Role } from "./location.js";
import { TimeLimit } from "./time-limit.js";

// Clients choose the mix of filters, so the number of texts has no bound of its own.
const MOST_STATEMENTS = 1000;
const MOST_UNSENT = 200;
const MOST_UNSENT_BYTES = 2 ** 20;
/** Longer than the server's own time-outs, so it is reached only when the server or the network is gone. */
const SILENCE_MS = 30_000;

/** Behind a pooler, each transaction may have another server connection, which must be set up and checked. */
interface Pooling {
  readonly setup: Statement;
  readonly role: Role;
}

/**
 * One connection. Statements wait until somebody needs an answer, and then travel together. After any error
 * it refuses everything and is closed, which is also what rolls its transaction back.
 */
export class Session implements Channel {
  readonly dialect = dialect;
  readonly vault: Vault;
  readonly client: pg.PoolClient;
  failure: Failure | undefined;
  /** Whether an answer may take any time, as in a migration. */
  patient = false;
  deadline = Infinity;
  /** Whether the reads that are asked for now may fail with `Displaced`. */
  optional = false;
  readonly #limit = new TimeLimit();
  readonly #pooling: Pooling | undefined;
  readonly #prepared = new Map<string, Prepared>();
  #unsent: Statement[] = [];
  #unsentBytes = 0;
  #busy = false;
  /** Whether it changed a table's shape, which outdates its prepared statements. */
  #altered = false;

  constructor(client: pg.PoolClient, vault: Vault, pooling?: Pooling) {
    this.#pooling = pooling;
    this.vault = vault;
    this.client = client;
    client.on("error", (error) => {
      // A burst under way hears of it too, and knows whether a commit is in doubt.
      if (!this.#busy) this.#fail(classify(error), []);
    });
  }

  get pooled(): boolean {
    return this.#pooling !== undefined;
  }

  get reusable(): boolean {
    const idle = !this.#busy && this.#unsent.length === 0;
    return idle && this.failure === undefined && !this.#altered && this.#prepared.size < MOST_STATEMENTS;
  }

  async rows(text: string, parameters: readonly Cell[] = []): Promise<Row[]> {
    return (await this.#ask(text, parameters)).rows;
  }

  returning(text: string, parameters?: readonly Cell[]): Promise<Row[]> {
    return this.rows(text, parameters);
  }

  async run(text: string, parameters: readonly Cell[] = []): Promise<number> {
    return (await this.#ask(text, parameters)).count;
  }

  async send(text: string, parameters: readonly Cell[] = []): Promise<void> {
    const full =
      this.#unsent.length >= MOST_UNSENT || this.#unsentBytes + weigh(parameters) > MOST_UNSENT_BYTES;
    if (full || this.failure !== undefined) await this.#ask(text, parameters);
    else this.defer(text, parameters);
  }

  /** Adds a statement to the next round trip. */
  defer(text: string, parameters: readonly Cell[] = []): void {
    this.#unsentBytes += weigh(parameters);
    this.#unsent.push({ text, parameters });
  }

  #ask(text: string, parameters: readonly Cell[]): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.failure !== undefined) return reject(this.failure.error);
      this.#unsent.push({ text, parameters, optional: this.optional, waiter: { resolve, reject } });
      // A moment later, so that questions that are asked together share a round trip.
      if (!this.#busy) queueMicrotask(() => this.#flushIfAwaited());
    });
  }

  #flushIfAwaited(): void {
    if (!this.#busy && this.#unsent.some(({ waiter }) => waiter !== undefined)) this.#flush();
  }

  #flush(): void {
    const statements = this.#unsent;
    this.#unsent = [];
    this.#unsentBytes = 0;
    this.#busy = true;
    const prepared = this.pooled ? undefined : this.#prepared;
    this.#altered ||= statements.some(
      ({ text }) => prepared?.has(text) === false && /^\s*(ALTER|DROP)/.test(text),
    );
    const fresh = this.client.getTransactionStatus() === "I";
    // Without BEGIN, a burst is a transaction.
    const start = fresh && statements[0]?.text.startsWith("BEGIN") ? 1 : 0;
    if (!this.patient) this.#limit.impose(statements, start, fresh, this.deadline);
    const setup = fresh ? this.#pooling?.setup : undefined;
    if (setup !== undefined) statements.splice(start, 0, setup);
    const giveUp = (): void =>
      void this.client.connection.stream.destroy(new Silence(`no answer in ${SILENCE_MS / 1000} seconds`));
    const timer = this.patient ? undefined : setTimeout(giveUp, SILENCE_MS);
    const burst: Burst = new Burst(statements, prepared, (error) => {
      clearTimeout(timer);
      this.#busy = false;
      if (setup !== undefined && this.#isAstray(burst.results[start]))
        return this.#fail(classify(new Error("the pooler leads to a standby")), statements);
      if (error === undefined) return this.#answer(statements, burst.results);
      // Only the server's refusal of an earlier statement proves that the commit did not run. A pooler's error
      // may stand for answers that it lost.
      const stoppedShort = isFromServer(error) && burst.results.length < statements.length - 1;
      if (statements.at(-1)?.text === "COMMIT" && !stoppedShort) this.#fail(doubt(error), statements);
      else if (this.#limit.explains(error)) this.#fail({ error: new Expired(), kind: "stopped" }, statements);
      else this.#fail(classify(error), statements);
    });
    this.client.query(burst);
  }

  #isAstray(setup: Result | undefined): boolean {
    return setup?.rows[0]?.[0] === 1 && this.#pooling?.role !== "standby";
  }

  #answer(statements: readonly Statement[], results: readonly Result[]): void {
    results.forEach((result, index) => {
      const waiter = statements[index]?.waiter;
      if (result.dropped) waiter?.reject(new Displaced());
      else waiter?.resolve(result);
    });
    this.#flushIfAwaited();
  }

  #fail(failure: Failure, sent: readonly Statement[]): void {
    this.failure ??= failure;
    for (const { waiter } of [...sent, ...this.#unsent.splice(0)]) waiter?.reject(this.failure.error);
  }
}
