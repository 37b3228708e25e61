import type { Json } from "../../model/json.js";
import type { Value, ValueType } from "../../model/value.js";

/** A field type in expressions. */
export interface CelForm<T extends ValueType = ValueType, V extends Value = Value> {
  /** CEL's name for it. */
  readonly name: string;
  /** The type of a result that CEL names so. Absent where another kind with that name has it. */
  readonly result?: T;
  /** By default, the value as it is. */
  to?(type: T, value: V): unknown;
  /** Nothing, if the result is of another type. */
  from(type: T, result: unknown): Value | undefined;
  /** Other kinds whose results it can store, besides those that have it as their base. */
  readonly takes?: readonly ValueType["kind"][];
  /**
   * What the store compares its values with, in place of `known`. Nothing, if CEL gives one answer for all of them.
   * By default, what `from` gives.
   */
  operand?(known: unknown, test: string): Value | undefined;
  /** Present where the store can add values exactly. It adds their digits, without the point. */
  fromSum?(type: T, digits: bigint): unknown;
}

/** A value of a type that CEL itself lacks. */
export abstract class OwnValue {
  /** As the wire shows it. */
  abstract toString(): string;
  /** One of CEL's own values, which is equal to another just when these are. */
  abstract toPlain(): unknown;
}

export const CEL_TIMESTAMP = "google.protobuf.Timestamp";

/** One that a double would round is kept as its digits: a reply shows them, and a stored field refuses them. */
export function fromInteger(integer: bigint): number | string {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : String(integer);
}

/** The same as a bigint, which only `writeExact` can write. */
export function toExact(integer: bigint): Json {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : (integer as unknown as Json);
}
