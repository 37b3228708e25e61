// What passes between the service and a thread that runs the user's code.
import type { Thrown } from "../../core/model/code.js";
import type { Refusal } from "../../core/model/errors.js";
import type { JsonObject } from "../../core/model/json.js";

/** A refusal as plain data. */
export type Raised = { readonly code: string; readonly message: string; readonly facts: JsonObject };

export function toRaised({ code, message, facts }: Refusal): Raised {
  return { code, message, facts: { ...facts } as JsonObject };
}

/** A refusal on its way into an action's code, or out of it. Its own message is for the code's author. */
export class PassedOn extends Error {
  readonly raised: Raised;

  constructor(message: string, raised: Raised) {
    super(message);
    this.raised = raised;
  }
}

export interface RunFailure {
  readonly message: string;
  readonly code?: string;
  /** What the caller gets, if an action lets this failure through. */
  readonly raised?: Raised;
}

export interface ActionSetting {
  /** What `idOf` starts with. */
  readonly mark: string;
  /** Whether anything reads its result. */
  readonly returns: boolean;
}

export type ToThread =
  | {
      readonly kind: "call";
      readonly call: number;
      readonly name: string;
      readonly argument: unknown;
      /** Set for a handler, which may also run operations. */
      readonly attempt?: number;
      readonly action?: ActionSetting;
    }
  | { readonly kind: "abort"; readonly call: number }
  | { readonly kind: "ran"; readonly run: number; readonly result?: unknown; readonly failure?: RunFailure };

/** Values from the user's code travel as JSON text, so that they are plain data on arrival. */
export type FromThread =
  | { readonly kind: "ready" }
  /** It has taken up an action's call, so it was not stuck. */
  | { readonly kind: "began" }
  | { readonly kind: "refused"; readonly call: number; readonly raised: Raised }
  | { readonly kind: "returned"; readonly call: number; readonly json?: string }
  /** Without `call`, or after the call has ended, it is a failure that nothing waits for. */
  | { readonly kind: "threw"; readonly call?: number; readonly thrown: Thrown }
  | {
      readonly kind: "run";
      readonly call: number;
      readonly run: number;
      /** From an action: `run` or `commit`, with the operations in `json`. */
      readonly operation: string;
      readonly json: string;
    };
