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

/** What a function gets after its parameters, in a spec that has settings. */
export interface FunctionContext<Settings = JsonObject> {
  /** The values of `service.settings`, secret ones included. */
  readonly settings: Settings;
}

export interface HandlerContext<Settings = JsonObject> extends FunctionContext<Settings> {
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
export type EventHandler<Data = JsonObject, Settings = JsonObject> = (
  event: HandledEvent<Data>,
  context: HandlerContext<Settings>,
) => void | Promise<void>;

/** One operation's part in `ServiceTypes`. `id` is there if it works on a stored record. */
export interface OperationTypes {
  readonly id?: string | number;
  readonly input: object;
  readonly result: unknown;
}

/** What `ninefold types` writes for a spec. Without it, any operation and any error pass. */
export interface ServiceTypes {
  readonly operations: Readonly<Record<string, OperationTypes>>;
  readonly errors: string;
  readonly settings: Readonly<Record<string, unknown>>;
}

type Operations = ServiceTypes["operations"];
type Nothing = Record<never, never>;

/** What an operation is run with. `input` can be left out where nothing in it is required. */
export type StepArguments<Types extends OperationTypes> = Omit<Types, "input" | "result"> & {
  /** Refuse with `precondition_failed` if the record has changed since this run last saw it. */
  readonly unchanged?: boolean;
} & (Nothing extends Types["input"]
    ? { readonly input?: Types["input"] }
    : { readonly input: Types["input"] });

export type CommitStep<All extends Operations> = {
  [Name in keyof All]: { readonly operation: Name } & StepArguments<All[Name]>;
}[keyof All];

export interface OperationRunner<All extends Operations = Operations> {
  /** Runs one operation, in a commit of its own. A refusal rejects with a `RunRefusal`. */
  readonly run: <Name extends keyof All>(
    operation: Name,
    ...options: Nothing extends StepArguments<All[Name]>
      ? [StepArguments<All[Name]>?]
      : [StepArguments<All[Name]>]
  ) => Promise<All[Name]["result"]>;
  /**
   * Runs operations in order and in one commit: all of them, or none.
   *
   * @example
   * const [order] = await commit([
   *   { operation: "order.create", input: { note } },
   *   { operation: "line.create", input: { order: idOf(0), count: 2 } },
   * ]);
   */
  readonly commit: <const Steps extends readonly CommitStep<All>[]>(
    steps: Steps,
  ) => Promise<{ -readonly [At in keyof Steps]: All[Steps[At]["operation"]]["result"] }>;
}

export interface ActionRequest<Input = JsonObject, Self = JsonObject> {
  readonly input: Input;
  /** The record as it was when the action began, with its secrets. An action of the service has none. */
  readonly self: Self;
  readonly caller: {
    readonly id: string;
    readonly tenant: string;
    readonly roles: readonly string[];
    readonly claims: JsonObject;
  };
  /** RFC 3339, on the tenant's clock. */
  readonly now: string;
  readonly version: string;
  /** The same in every attempt at one request, so it can serve as an idempotency key elsewhere. */
  readonly key: string;
}

/** Its own `run` and `commit` act as the caller. */
export interface ActionContext<Service extends ServiceTypes = ServiceTypes> extends OperationRunner<
  Service["operations"]
> {
  /** The values of `service.settings`, secret ones included. */
  readonly settings: Service["settings"];
  /** The same as `$system`, which skips `allow` and sees everything. */
  readonly system: OperationRunner<Service["operations"]>;
  /** Within a `commit`, stands for the id of an earlier step's record. Steps count from 0. */
  readonly idOf: <Id extends string | number = string>(step: number) => Id;
  /** Gives an error that, if thrown, answers with one of the spec's. */
  readonly refuse: (
    error: Service["errors"],
    details?: { readonly message?: string; readonly field?: string },
  ) => RunRefusal;
  /** Aborts when the run has failed or its time is up. */
  readonly signal: AbortSignal;
}

/** The code of an action. It runs outside any transaction. */
export type Action<
  Input = JsonObject,
  Self = JsonObject,
  Result = unknown,
  Service extends ServiceTypes = ServiceTypes,
> = (request: ActionRequest<Input, Self>, context: ActionContext<Service>) => Result | Promise<Result>;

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
export type CredentialCheck<Settings = JsonObject> = (
  request: CredentialRequest,
  context: Pick<HandlerContext<Settings>, "signal" | "settings">,
) => CheckedCaller | null | undefined | Promise<CheckedCaller | null | undefined>;
