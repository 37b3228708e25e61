import type { Cell, Row } from "../database.js";
import { Checkpoints } from "./checkpoints.js";
import { Connection } from "./connection.js";
import { toFault, type Fault } from "./failure.js";
import { BEGIN, type Answer, type Deferred, type Opening, type Question, type Request } from "./orders.js";

/** Follows orders on one connection, which it opens with the first of them. */
export class Follower {
  /** Present once a connection that writes is open. */
  checkpoints: Checkpoints | undefined;
  /** Whether a transaction has begun, and has not been ended by an order. */
  begun = false;
  readonly #opening: Opening;
  readonly #isHalted: (() => boolean) | undefined;
  #connection: Connection | undefined;
  /** Why the transaction is lost. Nothing runs until it is rolled back, or each statement would commit alone. */
  #lost: Fault | undefined;

  /** Only one in a thread can be halted. */
  constructor(opening: Opening, isHalted?: () => boolean) {
    this.#opening = opening;
    this.#isHalted = isHalted;
  }

  run(statements: Deferred): void {
    try {
      for (let at = 0; this.#lost === undefined && at < statements.length; at += 2) {
        const [text, parameters] = [statements[at] as string, statements[at + 1] as Cell[]];
        this.#connect().run(text, parameters);
        this.begun ||= text === BEGIN;
      }
    } catch (error) {
      this.#lost = toFault(error);
    }
  }

  answer(request: Request): Answer {
    if (request.kind === "rollback" || request.kind === "close") this.#lost = undefined;
    if (this.#lost !== undefined) return { fault: this.#lost, lost: true };
    const start = performance.now();
    try {
      const result = "text" in request ? this.#ask(request) : (this.#perform(request.kind), 0);
      return { result, milliseconds: performance.now() - start };
    } catch (error) {
      const fault = toFault(error);
      // After some errors SQLite rolls back by itself.
      if (this.begun && (request.kind === "commit" || this.#connection?.handle.inTransaction !== true))
        this.#lost = fault;
      return { fault, lost: this.#lost !== undefined };
    }
  }

  #connect(): Connection {
    if (this.#connection !== undefined) return this.#connection;
    const { file, writes, durable } = this.#opening;
    const connection = new Connection(file, { readonly: !writes, fileMustExist: true });
    connection.handsOver = this.#isHalted === undefined;
    try {
      if (writes) {
        connection.configure(durable);
        connection.handle.pragma("temp_store = MEMORY");
        // The writer asks again for a lock, and knows who can wait no longer.
        connection.handle.pragma("busy_timeout = 0");
        this.checkpoints = new Checkpoints(connection);
      } else {
        // A scan gains little from a cache, and a sort goes to a file once it outgrows this.
        connection.handle.pragma("cache_size = -4000");
      }
    } catch (error) {
      connection.handle.close();
      throw error;
    }
    return (this.#connection = connection);
  }

  #ask({ kind, text, parameters, milliseconds }: Question): Row[] | number {
    const connection = this.#connect();
    const until = performance.now() + milliseconds;
    connection.isLate = (): boolean => performance.now() > until || this.#isHalted?.() === true;
    try {
      return kind === "run"
        ? connection.run(text, parameters)
        : connection.rows(text, parameters, kind !== "rows");
    } finally {
      connection.isLate = undefined;
    }
  }

  #perform(kind: Exclude<Request, Question>["kind"]): void {
    switch (kind) {
      case "sync":
        return;
      case "copy":
        // The log may be all another connection's doing, and this the first order.
        this.#connect();
        return this.checkpoints?.copy();
      case "tidy":
        return this.checkpoints?.afterCommit();
      case "checkpoint":
        this.#connect();
        return this.begun ? undefined : this.checkpoints?.catchUp();
      case "commit":
        this.#connect().run("COMMIT");
        break;
      case "rollback":
        this.#connection?.rollback();
        break;
      case "close":
        this.#connection?.handle.close();
        this.#connection = this.checkpoints = undefined;
    }
    this.begun = false;
  }
}
