// What the event loop and a connection's thread say to each other.
import { availableParallelism } from "node:os";
import type { MessagePort } from "node:worker_threads";
import type { Cell, Row } from "../database.js";
import type { Fault } from "./failure.js";

export interface Opening {
  readonly file: string;
  readonly writes: boolean;
  readonly durable: boolean;
}

/** Statements' texts and their parameters, by turns. Flat, since that is quickest to copy. */
export type Deferred = (string | readonly Cell[])[];

export interface Question {
  readonly kind: "rows" | "returning" | "run";
  readonly text: string;
  readonly parameters: readonly Cell[];
  /** Until it is stopped. */
  readonly milliseconds: number;
}

/**
 * `sync` only waits for the statements before it. `copy` prepares a checkpoint, `tidy` makes one if it is due, and
 * `checkpoint` at once.
 */
export type Request =
  | Question
  | { readonly kind: "sync" | "commit" | "rollback" | "copy" | "tidy" | "checkpoint" | "close" };

/** Only a request is answered. If a statement before it fails, the transaction is lost, and the next answer says so. */
export type Parcel = readonly [Deferred, Request?];

export type Order = Opening | Parcel;

export type Answer =
  | { readonly result: Row[] | number; readonly milliseconds: number }
  /** `lost` says that the transaction is, and not only this statement. */
  | { readonly fault: Fault; readonly lost: boolean };

export const BEGIN = "BEGIN IMMEDIATE";

/** A connection that follows orders in turn. */
export interface Link {
  tell(statements: Deferred): void;
  /** For up to `milliseconds`, it holds the event loop for the answer, which then waits behind nothing else. */
  ask(request: Request, before?: Deferred, milliseconds?: number): Answer | Promise<Answer>;
}

export interface Line {
  readonly port: MessagePort;
  /** Shared. At `ORDERS` and `ANSWERS`, how many have been posted. At `HALT`, 1 to stop the running statement. */
  readonly signals: Int32Array;
}

export const [ORDERS, ANSWERS, HALT] = [0, 16, 32];

/** Sleeping and waking take longer than most statements, so a wait that is likely to be short starts awake. */
const AWAKE_MS = availableParallelism() > 1 ? 0.1 : 0;

/** Blocks until the count at `index` is no longer `seen`, and tells whether that happened in time. */
export function awaitSignal(
  signals: Int32Array,
  index: number,
  seen: number,
  milliseconds: number,
  soon: boolean,
): boolean {
  if (soon)
    for (const end = performance.now() + AWAKE_MS; performance.now() < end;)
      if (Atomics.load(signals, index) !== seen) return true;
  return Atomics.wait(signals, index, seen, milliseconds) !== "timed-out";
}

export function post({ port, signals }: Line, index: number, message: Order | Answer): void {
  port.postMessage(message);
  Atomics.add(signals, index, 1);
  Atomics.notify(signals, index);
}
