// What passes between the service and a thread that runs the user's code.
import type { MessagePort } from "node:worker_threads";
import type { Thrown } from "../model/code.js";

export interface ThreadData {
  /** The user's file. */
  readonly file: string;
}

export interface RunFailure {
  readonly message: string;
  readonly code?: string;
}

export type ToThread =
  | {
      readonly kind: "call";
      readonly call: number;
      readonly name: string;
      readonly argument: unknown;
      /** Set for a handler, which may also run operations. */
      readonly attempt?: number;
    }
  | { readonly kind: "abort"; readonly call: number }
  | { readonly kind: "ran"; readonly run: number; readonly result?: unknown; readonly failure?: RunFailure };

/** Values from the user's code travel as JSON text, so that they are plain data on arrival. */
export type FromThread =
  | { readonly kind: "ready" }
  | { readonly kind: "returned"; readonly call: number; readonly json?: string }
  /** Without `call`, or after the call has ended, it is a failure that nothing waits for. */
  | { readonly kind: "threw"; readonly call?: number; readonly thrown: Thrown }
  | {
      readonly kind: "run";
      readonly call: number;
      readonly run: number;
      readonly operation: string;
      readonly json: string;
    };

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
