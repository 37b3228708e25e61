import type { Refusal } from "../../core/model/errors.js";
import type { Operation, StoredRecord } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import type { Work } from "./work.js";

/** What a request, or an effect, brings to an operation. */
export interface Input {
  /** The record's own fields that it writes. A key without a value unsets. */
  readonly fields: Values;
  /** The operation's declared input. */
  readonly extra: Values;
  /** The fields with a write rule for which it sent a secret member. Passing them as unchanged would confirm a guess. */
  readonly guessed?: readonly string[];
}

/** One operation on one record. */
export interface Step extends Input {
  readonly operation: Operation;
  /** Absent for `create`, and for an action of the service. */
  readonly target?: StoredRecord;
  /** Zero for what the caller asked for, which `allow` guards; effects count up from there. */
  readonly depth: number;
  /** The operation that set it off. */
  readonly cause?: Operation;
  /** The records whose deletion led here. */
  readonly deleting?: Set<string>;
  /** Whether those went to the trash. */
  readonly trashing?: boolean;
}

export interface Outcome {
  /** As the step, and all that it set off, leave it. */
  readonly record: StoredRecord;
  /** The error that the caller is to get, although the step commits. */
  readonly failure?: Refusal;
  /** What an action `returns`, if the caller asked for it. */
  readonly value?: Value;
}

export type Perform = (work: Work, step: Step) => Promise<Outcome>;

/** How far effects may set off further effects, and how many changes one commit may hold. */
export const EFFECT_LIMITS = { depth: 16, changes: 10_000 } as const;
