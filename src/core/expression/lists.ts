// What CEL lacks for lists. In a signature, `A` stands for the type of the items.
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { CelDecimal, Decimal } from "../values/decimal.js";
import { OwnValue } from "../values/types/cel-form.js";
import { pay, payForText } from "./budget.js";
import { Unfit, type Builtins } from "./builtin.js";
import { CelRecord } from "./convert.js";
import { toOrdered } from "./text.js";
import { nanosecondsOf } from "./times.js";

type List = readonly unknown[];

/** The library's `in` knows nothing of how records and our own values compare, so it gets plain values that compare alike. */
export function toPlain(value: unknown): unknown {
  if (value instanceof CelRecord) return typeof value.id === "number" ? BigInt(value.id) : value.id;
  if (value instanceof UnsignedInt) return value.value;
  if (value instanceof OwnValue) return value.toPlain();
  const isOurs = (item: unknown): boolean =>
    item instanceof CelRecord || item instanceof OwnValue || item instanceof UnsignedInt;
  return Array.isArray(value) && value.some(isOurs) ? value.map(toPlain) : value;
}

/** Text that two values share just when they are equal. */
function identify(item: unknown): string {
  pay(1);
  if (Array.isArray(item)) return `[${item.map(identify).join()}]`;
  const value = toPlain(item);
  if (typeof value === "string") {
    payForText(value.length);
    return JSON.stringify(value);
  }
  if (typeof value === "number") return String(Number.isInteger(value) ? BigInt(value) : value);
  if (value instanceof Date) return `time ${value.getTime()}`;
  if (value instanceof Duration) return `duration ${nanosecondsOf(value)}`;
  if (value instanceof Uint8Array) return `bytes ${identify(Buffer.from(value).toString("latin1"))}`;
  if (value instanceof Map)
    return `{${[...(value as Map<unknown, unknown>)].map(identify).toSorted().join()}}`;
  if (value === null || typeof value === "bigint" || typeof value === "boolean") return String(value);
  throw new Error("these items cannot be compared");
}

function distinct(list: List): unknown[] {
  const seen = new Set<string>();
  return list.filter((item) => seen.size < seen.add(identify(item)).size);
}

function including(list: List, item: unknown): List {
  // An id is no record, so the result is a list of ids.
  const items =
    item instanceof CelRecord ? list : list.map((one) => (one instanceof CelRecord ? toPlain(one) : one));
  return list.map(identify).includes(identify(item)) ? items : [...items, item];
}

function excluding(list: List, item: unknown): List {
  const unwanted = identify(item);
  return list.filter((one) => identify(one) !== unwanted);
}

/** A value as it is ordered. Only those of one kind compare. */
interface Rank {
  readonly kind: string;
  readonly value: bigint | number | string | Decimal | readonly Rank[];
}

function toRank(item: unknown): Rank {
  pay(1);
  if (Array.isArray(item)) return { kind: "a list", value: item.map(toRank) };
  if (item instanceof CelDecimal) return { kind: "a number", value: item.value };
  const value = toPlain(item);
  if (typeof value === "string") {
    payForText(value.length);
    return { kind: "text", value: toOrdered(value) };
  }
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isNaN(value)))
    return { kind: "a number", value };
  if (typeof value === "boolean") return { kind: "a boolean", value: Number(value) };
  if (value instanceof Date) return { kind: "a time", value: value.getTime() };
  if (value instanceof Duration) return { kind: "a duration", value: nanosecondsOf(value) };
  throw new Unfit("only numbers, text, times, durations, booleans, refs and lists of these have an order");
}

function compareLists(a: readonly Rank[], b: readonly Rank[]): number {
  for (const [index, rank] of a.entries()) {
    const other = b[index];
    const order = other === undefined ? 1 : compare(rank, other);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

function compare({ kind, value: a }: Rank, { kind: other, value: b }: Rank): number {
  if (kind !== other) throw new Unfit(`${kind} and ${other} have no order`);
  if (typeof a !== "object" && typeof b !== "object") return a < b ? -1 : Number(a > b);
  if (kind === "a list") return compareLists(a as Rank[], b as Rank[]);
  return new Decimal(a as Decimal | bigint).comparedTo(b as Decimal | bigint);
}

/** Takes each item with its key. Those with equal keys keep their order. */
export function sortByKeys(pairs: readonly (readonly [item: unknown, key: unknown])[]): unknown[] {
  return pairs
    .map(([item, key]) => ({ item, rank: toRank(key) }))
    .toSorted((a, b) => compare(a.rank, b.rank))
    .map(({ item }) => item);
}

function findExtreme(list: List, sign: number): unknown {
  if (list.length === 0) throw new Unfit("an empty list has no least or greatest item");
  return list
    .map((item) => ({ item, rank: toRank(item) }))
    .reduce((best, next) => (sign * compare(next.rank, best.rank) > 0 ? next : best)).item;
}

function take(list: List, count: bigint): List {
  if (count < 0n) throw new Unfit(`a list has no first ${count} items`);
  pay(Math.min(list.length, Number(count)));
  return list.slice(0, Number(count));
}

function reverse(list: List): List {
  pay(list.length);
  return list.toReversed();
}

function flatten(lists: List): List {
  for (const list of lists) pay(Array.isArray(list) ? list.length + 1 : 1);
  return lists.flat();
}

export const LISTS: Builtins = {
  "list<A>.distinct(): list<A>": distinct,
  "list<A>.with(A): list<A>": including,
  "list<A>.without(A): list<A>": excluding,
  "list<A>.sort(): list<A>": (list: List) => sortByKeys(list.map((item) => [item, item])),
  "list<A>.min(): A": (list: List) => findExtreme(list, -1),
  "list<A>.max(): A": (list: List) => findExtreme(list, 1),
  "list<A>.take(int): list<A>": take,
  "list<A>.reverse(): list<A>": reverse,
  "list<list<A>>.flatten(): list<A>": flatten,
};

/** The methods that give only items of their list. */
export const REARRANGING: ReadonlySet<string> = new Set(["distinct", "without", "sort", "take", "reverse"]);
