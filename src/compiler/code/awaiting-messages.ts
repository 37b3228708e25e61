import type { MessagePort } from "node:worker_threads";
import type { Thrown } from "../../core/model/code.js";
import type { ThreadData } from "./start.js";

/** For the thread of code that awaits. Each answer on `port` adds one to `answered`, which wakes the service. */
export interface AwaitingData extends ThreadData {
  readonly port: MessagePort;
  readonly answered: Int32Array;
}

export interface FunctionCall {
  readonly call: number;
  readonly name: string;
  readonly values: readonly unknown[];
}

/** Call 0 is the loading of the file, whose result is an `Outline`. */
export type FunctionAnswer = { readonly call: number } & (
  | { readonly json: string }
  | { readonly thrown: Thrown }
);

export interface Outline {
  readonly functions: readonly string[];
  readonly sources: readonly string[];
}
