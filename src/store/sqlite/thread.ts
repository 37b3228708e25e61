import { createRequire } from "node:module";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { MessageChannel, receiveMessageOnPort, Worker } from "node:worker_threads";
import { messageOf } from "../../core/model/errors.js";
import {
  ANSWERS,
  awaitSignal,
  HALT,
  ORDERS,
  post,
  type Answer,
  type Deferred,
  type Line,
  type Link,
  type Opening,
  type Request,
} from "./orders.js";

const SPARE_MS = 5000;
const FROM_SOURCE = `const { jiti, entry } = require("node:worker_threads").workerData;
require(jiti).createJiti(entry).import(entry);`;

/** Threads whose connection was closed a moment ago, with the timers that end them. */
const spares = new Map<Thread, NodeJS.Timeout>();

function startWorker(line: Line): Worker {
  const extension = extname(import.meta.url);
  const entry = fileURLToPath(new URL(`program${extension}`, import.meta.url));
  // Its objects are short-lived, and would otherwise spread over 32 MB.
  const options = {
    execArgv: [],
    transferList: [line.port],
    resourceLimits: { maxYoungGenerationSizeMb: 3 },
  };
  if (extension === ".js") return new Worker(entry, { ...options, workerData: line });
  const jiti = createRequire(import.meta.url).resolve("jiti");
  return new Worker(FROM_SOURCE, { ...options, eval: true, workerData: { ...line, jiti, entry } });
}

/** A connection in a thread of its own. It keeps the process alive only while it owes an answer. */
export class Thread implements Link {
  readonly #line: Line;
  readonly #worker: Worker;
  readonly #waiting: ((answer: Answer) => void)[] = [];
  /** The answer to everything, once the thread has ended. */
  #end: Answer | undefined;

  private constructor() {
    const { port1, port2 } = new MessageChannel();
    const signals = new Int32Array(new SharedArrayBuffer(4 * (HALT + 1)));
    this.#line = { port: port1, signals };
    this.#worker = startWorker({ port: port2, signals });
    this.#worker.on("error", (error) => this.#die(messageOf(error))).on("exit", () => this.#die("it exited"));
    this.#worker.unref();
    port1.on("message", (answer: Answer) => this.#hear(answer)).unref();
  }

  static open(opening: Opening): Thread {
    const [thread = new Thread()] = spares.keys();
    clearTimeout(spares.get(thread));
    spares.delete(thread);
    Atomics.store(thread.#line.signals, HALT, 0);
    post(thread.#line, ORDERS, opening);
    return thread;
  }

  get ended(): boolean {
    return this.#end !== undefined;
  }

  tell(statements: Deferred): void {
    post(this.#line, ORDERS, [statements]);
  }

  ask(request: Request, before: Deferred = [], milliseconds = 0): Answer | Promise<Answer> {
    if (this.#end !== undefined) return this.#end;
    const { port, signals } = this.#line;
    const seen = Atomics.load(signals, ANSWERS);
    post(this.#line, ORDERS, [before, request]);
    if (milliseconds > 0 && this.#waiting.length === 0) {
      awaitSignal(signals, ANSWERS, seen, milliseconds, true);
      const received = receiveMessageOnPort(port);
      if (received !== undefined) return received.message as Answer;
    }
    this.#worker.ref();
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  /** Stops a read that is under way, and closes the connection. */
  async close(): Promise<void> {
    Atomics.store(this.#line.signals, HALT, 1);
    if ("fault" in (await this.ask({ kind: "close" }))) return this.#terminate();
    spares.set(this, setTimeout(() => this.#terminate(), SPARE_MS).unref());
  }

  #terminate(): void {
    spares.delete(this);
    void this.#worker.terminate();
  }

  #hear(answer: Answer): void {
    this.#waiting.shift()?.(answer);
    if (this.#waiting.length === 0) this.#worker.unref();
  }

  #die(reason: string): void {
    spares.delete(this);
    this.#end ??= { fault: { message: `its thread ended: ${reason}`, code: "SQLITE_IOERR" }, lost: true };
    for (const resolve of this.#waiting.splice(0)) resolve(this.#end);
    this.#line.port.close();
  }
}
