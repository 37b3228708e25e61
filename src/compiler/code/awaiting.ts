// Specs are compiled and expressions evaluated without waiting, and no thread can load code with a top-level
// `await` that way. So such code lives in a thread of its own, and this one blocks until it answers.
import { MessageChannel, receiveMessageOnPort, type Worker } from "node:worker_threads";
import { loadModule, needsWaiting, type LoadedModule } from "./load.js";
import type { AwaitingData, FunctionAnswer, FunctionCall, Outline } from "./awaiting-messages.js";
import { LONGEST_START, startThread } from "./start.js";

class FunctionThread {
  ended = false;
  readonly #channel = new MessageChannel();
  readonly #answered = new Int32Array(new SharedArrayBuffer(4));
  readonly #worker: Worker;
  #lastCall = 0;

  constructor(file: string) {
    const data: AwaitingData = { file, port: this.#channel.port2, answered: this.#answered };
    this.#worker = startThread(new URL("awaiting-inside", import.meta.url), data, [data.port])
      .on("error", () => undefined)
      .once("exit", () => (this.ended = true));
    this.#worker.unref();
  }

  call(name: string, values: readonly unknown[]): unknown {
    this.#channel.port1.postMessage({ call: ++this.#lastCall, name, values } satisfies FunctionCall);
    return this.awaitAnswer();
  }

  /** Blocks for the answer to the last call. It skips those to earlier ones, whose time ran out. */
  awaitAnswer(): unknown {
    for (;;) {
      const seen = Atomics.load(this.#answered, 0);
      const answer = receiveMessageOnPort(this.#channel.port1)?.message as FunctionAnswer | undefined;
      if (answer === undefined && Atomics.wait(this.#answered, 0, seen, LONGEST_START) === "timed-out")
        throw new Error("it did not finish loading");
      if (answer?.call !== this.#lastCall) continue;
      if ("thrown" in answer) throw Object.assign(new Error(), answer.thrown);
      return JSON.parse(answer.json);
    }
  }

  stop(): void {
    void this.#worker.terminate();
  }
}

/** A model is never closed, so its thread ends once nothing can call it. */
const unreachable = new FinalizationRegistry<{ thread: FunctionThread }>(({ thread }) => thread.stop());

function loadInThread(file: string, willCall: boolean): LoadedModule {
  const current = { thread: new FunctionThread(file) };
  const call = (name: string, values: readonly unknown[]): unknown => {
    if (current.thread.ended) current.thread = new FunctionThread(file);
    return current.thread.call(name, values);
  };
  try {
    const { functions, sources } = current.thread.awaitAnswer() as Outline;
    if (willCall) unreachable.register(call, current);
    else current.thread.stop();
    const exports = functions.map(
      (name) => [name, (...values: unknown[]): unknown => call(name, values)] as const,
    );
    return { exports: Object.fromEntries(exports), sources };
  } catch (error) {
    current.thread.stop();
    throw error;
  }
}

/** Loads the user's file without giving way to the event loop. `willCall` is false if only its names are needed. */
export function loadNow(file: string, willCall: boolean): LoadedModule {
  try {
    return loadModule(file);
  } catch (error) {
    if (needsWaiting(error)) return loadInThread(file, willCall);
    throw error;
  }
}
