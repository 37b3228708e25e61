import type { Expression, Fields, Id, RefType, Templates, Values } from "./value.js";

export interface Resource {
  /** Built-in resources start with `$`. */
  readonly name: string;
  readonly description?: string;
  readonly was?: string;
  readonly id: IdRule;
  readonly createdField: string;
  readonly updatedField?: string;
  /** Every stored field in wire order, the implied and state fields included. */
  readonly fields: Fields;
  readonly states: readonly StateMachine[];
  /** By short name, such as `create` or `pay`. */
  readonly operations: ReadonlyMap<string, Operation>;
  /** Creation order is the order of commits, whatever the records' times say. */
  readonly commitOrdered?: boolean;
}

export interface IdRule {
  readonly field: string;
  readonly prefix: string;
}

export interface StateMachine {
  readonly field: string;
  readonly values: readonly string[];
  readonly initial: string;
  /** From a state that was removed to the one that stored records take in its place. */
  readonly replaced: ReadonlyMap<string, string>;
  readonly transitions: readonly Transition[];
}

export type Timer =
  | { readonly kind: "after"; readonly milliseconds: number }
  | { readonly kind: "at"; readonly time: Expression };

export interface Transition {
  readonly name: string;
  readonly field: string;
  readonly from: readonly string[];
  readonly to: string;
  readonly timer?: Timer;
}

export type OperationKind = "create" | "get" | "list" | "update" | "delete" | "transition";

export interface Operation {
  /** `RESOURCE.NAME`. */
  readonly id: string;
  readonly resource: string;
  readonly name: string;
  readonly kind: OperationKind;
  readonly description?: string;
  /** What a request may send besides the record's own fields. */
  readonly input: Fields;
  readonly require: readonly Requirement[];
  readonly set: Templates;
  readonly effects: readonly Effect[];
  readonly transition?: Transition;
}

export interface Requirement {
  readonly that: Expression;
  /** The name of an error. */
  readonly else: string;
}

export interface Effect {
  readonly kind: "create" | "update" | "transition";
  /** The id of the operation that it runs. */
  readonly operation: string;
  /** The record to change; absent for `create`. */
  readonly target?: Expression;
  readonly when?: Expression;
  readonly set: Templates;
  readonly input: Templates;
  readonly place: string;
}

export interface StoredRecord {
  /** Position in creation order. Zero until the record is read back. */
  readonly seq: number;
  /** Counts changes, from 1. */
  readonly revision: number;
  readonly values: Values;
}

export const EVENT_RESOURCE = "$event";

export function isBuiltIn(resource: string): boolean {
  return resource.startsWith("$");
}

export function isWrite(operation: Operation): boolean {
  return operation.kind !== "get" && operation.kind !== "list";
}

/** Whether the operation works on one record that exists already. */
export function hasTarget(operation: Operation): boolean {
  return operation.kind !== "create" && operation.kind !== "list";
}

export function idOf(resource: Resource, values: Values): Id {
  return values[resource.id.field] as Id;
}

export function refTo(resource: Resource): RefType {
  const id = resource.fields.get(resource.id.field)?.type.kind === "integer" ? "integer" : "string";
  return { kind: "ref", to: resource.name, id };
}
