import type { Operation, Resource } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";

/** How an operation came to run. */
export interface Circumstances {
  readonly input: Values;
  /** The operation that set it off. */
  readonly cause?: Operation;
}

/** What one operation did to one record. */
export interface Change {
  readonly operation: Operation;
  readonly resource: Resource;
  /** Absent for a new record. */
  readonly before?: Values;
  /** Absent for a deleted one. */
  readonly after?: Values;
  /** Its place in creation order, unless the same write has made it. */
  readonly seq?: number;
  /** The fields whose values differ, but for the time of the update. */
  readonly changed: readonly string[];
  readonly circumstances?: Circumstances;
}
