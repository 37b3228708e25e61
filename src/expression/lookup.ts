import type { Resource } from "../model/resource.js";
import type { Id, Values } from "../model/value.js";

/**
 * How an expression follows a ref. Evaluation is synchronous and storage is not, so a lookup that lacks a
 * record notes it and throws `NOT_LOADED`; its owner then loads what was noted and evaluates again.
 */
export interface Lookup {
  readonly resources: ReadonlyMap<string, Resource>;
  find(resource: string, id: Id): Values | undefined;
}

export const NOT_LOADED = new Error("A record is not loaded yet.");

/** For expressions that have no record in scope. */
export const NO_RECORDS: Lookup = { resources: new Map(), find: (): undefined => undefined };
