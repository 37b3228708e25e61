// What passes between the service and a thread that runs the user's code.
import type { Thrown } from "../../core/model/code.js";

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
