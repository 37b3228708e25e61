import type { Resource } from "./resource.js";
import type { Id, Value } from "./value.js";

export type Comparison = "eq" | "ne" | "gt" | "gte" | "lt" | "lte";

/**
 * A test on records that the store can run. `ne` is true of an unset field; the other tests are not. A `field` may
 * also be one of the names in facets.ts.
 */
export type Condition =
  | boolean
  | { readonly op: "and" | "or"; readonly of: readonly Condition[] }
  | { readonly op: Comparison; readonly field: string; readonly value: Value }
  | { readonly op: "in"; readonly field: string; readonly values: readonly Value[] }
  /** The stored text holds this text: anywhere, or at one end. */
  | { readonly op: "contains" | "startsWith" | "endsWith"; readonly field: string; readonly text: string }
  /** The stored text holds this text, or with `whole` is it, whatever the case of its ASCII letters. No index serves it. */
  | { readonly op: "resembles"; readonly field: string; readonly text: string; readonly whole?: boolean }
  /** The array holds this item. */
  | { readonly op: "has"; readonly field: string; readonly value: Value }
  /** Somewhere in the array, object or map is a ref to one of these records of `to`. */
  | { readonly op: "refers"; readonly field: string; readonly to: string; readonly ids: readonly Id[] }
  | { readonly op: "set" | "unset"; readonly field: string }
  | { readonly op: "not"; readonly condition: Condition }
  | Search
  /** Some record of `resource` has this record's `own`, or one of its items, in its field `other`, and matches. */
  | {
      readonly op: "related";
      readonly resource: Resource;
      readonly own: string;
      readonly other: string;
      readonly where: Condition;
      /** `own` is an array of refs. */
      readonly several?: true;
    }
  /** The record matches, or one that its `refs` to its own resource lead to, in any number of steps. */
  | {
      readonly op: "under";
      readonly resource: Resource;
      readonly refs: readonly string[];
      readonly where: Condition;
    }
  /** Both fields are set, and compare so. */
  | { readonly op: "compare"; readonly is: Comparison; readonly left: Reach; readonly right: Reach };

/** Each term starts a word in one of the fields. A field counts only in the records that match its `where`. */
export interface Search {
  readonly op: "search";
  readonly terms: readonly string[];
  readonly among: readonly { readonly field: string; readonly where: Condition }[];
}

/** A field of the record, or of one that its refs lead to. */
export interface Reach {
  readonly through: readonly { readonly field: string; readonly resource: Resource }[];
  readonly field: string;
}

/** The records of `resource` whose ref `by` points to a given parent, and that match. */
export interface Brood {
  readonly resource: Resource;
  readonly by: string;
  readonly where: Condition;
  /** The most to load for each parent, earliest first. */
  readonly limit?: number;
}

/** All children of one kind. */
export type Family = Pick<Brood, "resource" | "by">;

/** A question about each parent's children that needs none of them loaded. */
export interface Census extends Brood {
  readonly yes: Condition;
  readonly no: Condition;
  /** A field to add up over the children that say `yes`. */
  readonly sum?: string;
}

export interface Tally {
  readonly count: number;
  /** Its digits, without the point. */
  readonly sum: string;
  /** False if a child said neither yes nor no, or had nothing to add. */
  readonly exact: boolean;
}

export interface Order {
  readonly field: string;
  readonly descending: boolean;
  /** In place of the field: how well a record matches this. */
  readonly relevance?: Search;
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

export function anyOf(conditions: readonly Condition[]): Condition {
  if (conditions.includes(true)) return true;
  const open = conditions.filter((condition) => condition !== false);
  return open.length > 1 ? { op: "or", of: open } : (open[0] ?? false);
}

export function not(condition: Condition): Condition {
  return typeof condition === "boolean" ? !condition : { op: "not", condition };
}

/** Text that is the same for equal questions. */
export function toKey(question: Condition | Brood | Census): string {
  return JSON.stringify(question, (key, value: unknown) =>
    key === "resource" ? (value as Resource).name : value,
  );
}

/** Sorts conditions, so that the order in which they came does not show. */
export function byKey(a: Condition, b: Condition): number {
  return toKey(a) < toKey(b) ? -1 : 1;
}
