import type { Path } from "./json.js";
import type { Expression, Template, Templates } from "./value.js";

export interface Errors {
  /** By name: the built-in failures and the spec's own. */
  readonly codes: ReadonlyMap<string, ErrorCode>;
  readonly mediaType: string;
  /** Exceptions to `codes`. Each setting comes from the first case that matches and has it. */
  readonly cases: readonly ErrorCase[];
  /** The same for each violation. They set only `code`, `message` and `data`. */
  readonly violations: readonly ErrorCase[];
}

/** It matches where all of its tests pass. A test that is absent passes. */
export interface ErrorCase {
  /** Names of errors. */
  readonly errors?: ReadonlySet<string>;
  /** The resource that the error is about, which may be the parent of the route's. */
  readonly resources?: ReadonlySet<string>;
  /** Operation ids. */
  readonly operations?: ReadonlySet<string>;
  /** A violation's field by its names in the spec, such as `address.city`, or a parameter. */
  readonly fields?: ReadonlySet<string>;
  /** A violation's code. */
  readonly rules?: ReadonlySet<string>;
  readonly when?: Expression;
  readonly status?: number;
  readonly code?: Template;
  readonly message?: Template;
  readonly mediaType?: string;
  /** Added to the code's. */
  readonly headers: Templates;
  readonly data: Templates;
  readonly body?: Template;
}

export interface ErrorCode {
  readonly name: string;
  readonly builtIn: boolean;
  readonly status: number;
  /** What clients see as the code. */
  readonly code: Template;
  /** Absent where the runtime's own explanation serves. */
  readonly message?: Template;
  readonly headers: Templates;
  /** What templates see as `error.data`. */
  readonly data: Templates;
  readonly body: Template;
}

/** One thing wrong with an input. */
export interface Violation {
  readonly path: Path;
  /** JSON Schema's keyword, where there is one. */
  readonly code: string;
  /** Reads on from the name of the value: "must be at least 1". */
  readonly detail: string;
  /** The path is in the client's own words already, so no version renames it. */
  readonly asSent?: boolean;
}

export interface RefusalFacts {
  readonly violations?: readonly Violation[];
  readonly resource?: string;
  readonly retryAfter?: number;
  readonly allow?: string;
  readonly challenge?: string;
  /** The parameter that is at fault, as the client wrote it, and its value. */
  readonly parameter?: string;
  readonly value?: string;
  /** The state that did not allow a transition. */
  readonly state?: string;
  /** The record that the first request with this idempotency key wrote. */
  readonly id?: string | number;
  /** The invariant that was broken, or else the error's name. Only the log shows it. */
  readonly rule?: string;
  /** Which of the spec's rules it was: the place of a condition, or the name of an invariant of `resource`. */
  readonly by?: string;
  /** Which request of a batch it is about, from 0. */
  readonly part?: number;
  /** The message is the spec's own, and wins over the code's. */
  readonly worded?: boolean;
}

/** A request that is turned down. `code` names an entry of `errors.codes`. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly code: string;
  readonly facts: RefusalFacts;

  constructor(code: string, message: string, facts: RefusalFacts = {}) {
    super(message);
    this.code = code;
    this.facts = facts;
  }
}

export function refuseInput(violations: readonly Violation[], resource?: string): Refusal {
  return new Refusal("validation_failed", "The request is not valid.", { violations, resource });
}

/** The spec's own logic failed while it ran. */
export class SpecFault extends Error {
  override readonly name = "SpecFault";
  readonly place: string;

  constructor(place: string, message: string, options?: ErrorOptions) {
    super(`${place}: ${message}`, options);
    this.place = place;
  }
}

/** The same, over a value that is too large or malformed for it. Where a caller sent the value, that is the caller's to mend. */
export class UnfitValue extends SpecFault {
  readonly expression: Expression;
  readonly violation: Violation;

  constructor(expression: Expression, reason: string) {
    super(expression.place, `${reason} in =${expression.source}`);
    this.expression = expression;
    // The reason may quote a stored value that the caller must not see.
    const detail = "holds a value that is too large, or of the wrong form, for this service's rules";
    this.violation = { path: [], code: "format", detail };
  }
}

/** Something the operator gave us is wrong: a file, a database or a setting. The message says it all. */
export class SetupError extends Error {
  override readonly name: string = "SetupError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The database, or the store of files, cannot take work just now. Trying again later may succeed. */
export class Unavailable extends Error {
  override readonly name = "Unavailable";
}

/** The time of a request ran out, so its work was stopped. Nothing of it is kept. */
export class Expired extends Refusal {
  constructor() {
    super("timeout", "The request ran out of time, and did nothing.");
  }
}

/** A request that is past one of the limits. `detail` reads on from "The request", and names the limit. */
export class TooCostly extends Refusal {
  readonly detail: string;

  constructor(detail: string, resource?: string) {
    super("validation_failed", "The request is not valid.", {
      violations: [{ path: [], code: "cost", detail }],
      resource,
    });
    this.detail = detail;
  }
}
