// The types that the user's file is written against.
import type { JsonObject } from "../../core/model/json.js";

/** An event as a handler gets it, whatever shape the spec gives events on the wire. */
export interface HandledEvent<Data = JsonObject> {
  /** The same in every attempt, so it can serve as an idempotency key elsewhere. */
  readonly id: string;
  readonly type: string;
  /** RFC 3339. */
  readonly timestamp: string;
  readonly tenant: string;
  /** The operation that emitted it, and the `caller.id` that ran that. */
  readonly operation: string;
  readonly actor: string;
  /** The record after the change. */
  readonly data: Data;
  /** The earlier values of the fields that changed. */
  readonly previous?: Partial<Data>;
}

export interface RunArguments {
  /** The record to work on, for every operation but `create` and `list`. */
  readonly id?: string | number;
  /** What a request would send. For `list`: the values that fields must have. */
  readonly input?: Readonly<Record<string, unknown>>;
}

/** What `run` rejects with when the operation is refused. */
export interface RunRefusal extends Error {
  /** The error's name in the spec, such as `invalid_state`. */
  readonly code: string;
}

export interface HandlerContext {
  /** From 1. */
  readonly attempt: number;
  /** Aborts when the attempt has failed or its time is up. */
  readonly signal: AbortSignal;
  /**
   * Runs an operation as `$system` in the event's tenant, in a commit of its own.
   *
   * @example
   * await run("payout.settle", { id: event.data.id, input: { reference } });
   */
  readonly run: <Result = JsonObject>(operation: string, options?: RunArguments) => Promise<Result>;
}

/** Runs after the commit, at least once. If it throws or takes too long, it is tried again. */
export type EventHandler<Data = JsonObject> = (
  event: HandledEvent<Data>,
  context: HandlerContext,
) => void | Promise<void>;

export interface CredentialRequest {
  /** The text found where the scheme says that credentials are. */
  readonly credential: string;
  readonly method: string;
  readonly path: string;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly address: string;
}

export interface CheckedCaller {
  /** Becomes `caller.id`. */
  readonly subject: string;
  /** Default: the scheme's `tenant`. */
  readonly tenant?: string;
  readonly roles?: readonly string[];
  readonly claims?: JsonObject;
}

/** Gives the caller, or nothing for credentials that are not valid. */
export type CredentialCheck = (
  request: CredentialRequest,
  context: Pick<HandlerContext, "signal">,
) => CheckedCaller | null | undefined | Promise<CheckedCaller | null | undefined>;
