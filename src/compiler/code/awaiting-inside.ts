// The program of the thread that runs the functions of code that awaits. The `process` here is the thread's own.
import { workerData } from "node:worker_threads";
import { describeThrown, type Thrown } from "../../core/model/code.js";
import { callForJson } from "./functions.js";
import { importModule } from "./load.js";
import type { AwaitingData, FunctionAnswer, FunctionCall, Outline } from "./awaiting-messages.js";

const { file, port, answered } = workerData as AwaitingData;
let current = 0;

function answer(outcome: { json: string } | { thrown: Thrown }): void {
  port.postMessage({ call: current, ...outcome } satisfies FunctionAnswer);
  Atomics.add(answered, 0, 1);
  Atomics.notify(answered, 0);
}

// The service is blocked, so it would not hear of this thread's end.
process.once("exit", (code) => {
  const message =
    current === 0 && code === 0 ? "it awaits something that never comes" : `it exited with the code ${code}`;
  answer({ thrown: { message } });
});

try {
  const { exports: exported, sources } = await importModule(file);
  const functions = Object.keys(exported).filter((name) => typeof exported[name] === "function");
  answer({ json: JSON.stringify({ functions, sources } satisfies Outline) });
  port.on("message", ({ call, name, values }: FunctionCall) => {
    current = call;
    try {
      answer({ json: callForJson(exported[name] as (...values: unknown[]) => unknown, values) });
    } catch (error) {
      answer({ thrown: describeThrown(error) });
    }
  });
} catch (error) {
  answer({ thrown: describeThrown(error) });
}
