import type { Value } from "./value.js";

export type Comparison = "eq" | "ne" | "gt" | "gte" | "lt" | "lte";

/** A test on records that the store can run. `ne` is true of an unset field; the other tests are not. */
export type Condition =
  | boolean
  | { readonly op: "and" | "or"; readonly of: readonly Condition[] }
  | { readonly op: Comparison; readonly field: string; readonly value: Value }
  | { readonly op: "in"; readonly field: string; readonly values: readonly Value[] }
  /** The stored text holds this text. */
  | { readonly op: "contains"; readonly field: string; readonly text: string }
  /** The array holds this item. */
  | { readonly op: "has"; readonly field: string; readonly value: Value }
  | { readonly op: "set" | "unset"; readonly field: string };

export interface Order {
  readonly field: string;
  readonly descending: boolean;
}

/** A place in an order: the sort field's value, if set, and the position in creation order. */
export interface Position {
  readonly value: Value | undefined;
  readonly seq: number;
}

export interface Query {
  readonly where: Condition;
  readonly order: Order;
  readonly after?: Position;
  /** In place of `after`: the page ends just before this place. It is still in the query's order. */
  readonly before?: Position;
  /** In place of a position: how many records to skip. */
  readonly offset?: number;
  readonly limit: number;
}

export function allOf(conditions: readonly Condition[]): Condition {
  if (conditions.includes(false)) return false;
  const open = conditions.filter((condition) => condition !== true);
  return open.length > 1 ? { op: "and", of: open } : (open[0] ?? true);
}
