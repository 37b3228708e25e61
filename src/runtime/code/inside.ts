// The program of a thread that runs the user's code. The `process` here is the thread's own.
import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { describeThrown } from "../../core/model/code.js";
import { importModule } from "../../compiler/code/load.js";
import type { FromThread, RunFailure, ToThread } from "./messages.js";
import type { ThreadData } from "../../compiler/code/start.js";
import { createContext, RAISED } from "./context.js";

const { file, compiled, settings = {} } = workerData as ThreadData;
const { exports: exported } = await importModule(file, compiled);
const currentCall = new AsyncLocalStorage<number>();
const controllers = new Map<number, AbortController>();
const runs = new Map<number, (result: unknown, failure?: RunFailure) => void>();
let lastRun = 0;

function send(message: FromThread): void {
  parentPort?.postMessage(message);
}

function reportStray(error: unknown): void {
  send({ kind: "threw", call: currentCall.getStore(), thrown: describeThrown(error) });
}

/** More operations wait here, so that a loop cannot flood the service with them. */
const MOST_AT_ONCE = 32;

async function perform({
  call,
  name,
  argument,
  attempt,
  action,
}: ToThread & { kind: "call" }): Promise<void> {
  const controller = new AbortController();
  const { signal } = controller;
  const unfinished = new Set<Promise<void>>();
  const waiting: FromThread[] = [];
  const run = (operation: unknown, options: unknown = {}): Promise<unknown> =>
    new Promise((resolve, reject) => {
      // Made now, while the stack still shows the user's line.
      const error = new Error("The operation failed.");
      const { stack } = error;
      const json = JSON.stringify(options);
      const finished = new Promise<void>((finish) => {
        runs.set(++lastRun, (result, failure) => {
          const { raised, ...told } = failure ?? {};
          if (raised !== undefined) RAISED.set(error, raised);
          if (failure === undefined) resolve(result);
          else reject(Object.assign(error, told, { stack }));
          unfinished.delete(finished);
          const next = waiting.shift();
          if (next !== undefined) send(next);
          finish();
        });
      });
      unfinished.add(finished);
      const message: FromThread = { kind: "run", call, run: lastRun, operation: String(operation), json };
      if (unfinished.size > MOST_AT_ONCE) waiting.push(message);
      else send(message);
    });
  controllers.set(call, controller);
  if (action !== undefined) send({ kind: "began" });
  try {
    const target = exported[name] as (argument: unknown, context: unknown) => unknown;
    const usual = attempt === undefined ? { signal } : { signal, attempt, run };
    const context = action ? createContext(action.mark, signal, run) : usual;
    // A copy, so that no call can change what the next one gets.
    const result = await target(argument, { ...context, settings: structuredClone(settings) });
    // A forgotten `await` must not turn a failure into a success.
    do {
      await Promise.all(unfinished);
      await nextTurn();
    } while (unfinished.size > 0);
    send({
      kind: "returned",
      call,
      json: (action?.returns ?? attempt === undefined) ? JSON.stringify(result) : undefined,
    });
  } catch (error) {
    const raised = action && error instanceof Error ? RAISED.get(error) : undefined;
    if (signal.aborted) return;
    send(raised ? { kind: "refused", call, raised } : { kind: "threw", call, thrown: describeThrown(error) });
  } finally {
    controllers.delete(call);
  }
}

process.on("unhandledRejection", reportStray).on("uncaughtException", reportStray);
parentPort?.on("message", (message: ToThread) => {
  if (message.kind === "call") return void currentCall.run(message.call, perform, message);
  if (message.kind === "abort") return controllers.get(message.call)?.abort();
  runs.get(message.run)?.(message.result, message.failure);
  runs.delete(message.run);
});
send({ kind: "ready" });
