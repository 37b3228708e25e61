import { isList, isObject } from "../model/json.js";
import { merge } from "../model/merge.js";
import { mustGet } from "../model/model.js";
import type { Brood, Census, Condition, Tally } from "../model/query.js";
import { idOf, type Resource } from "../model/resource.js";
import type { Field, Id, Value, Values, ValueType } from "../model/value.js";
import { itemOf } from "../model/walk.js";

/**
 * How an expression follows a ref. Evaluation is synchronous and storage is not, so a lookup that lacks a
 * record notes it and throws `NOT_LOADED`; its owner then loads what was noted and evaluates again.
 */
export interface Lookup {
  readonly resources: ReadonlyMap<string, Resource>;
  find(resource: string, id: Id): Values | undefined;
  /** Absent where fields that are not stored have no value. */
  readonly derive?: Derivation;
  /** What computed fields see besides `self`. */
  readonly variables?: Values;
  /** Present where the result goes to a caller. An expression that reads what they may not see gives nothing. */
  readonly guard?: Guard;
}

/** What children add up to, and how many terms of each kind went into that. */
export type Sum = { readonly amount: string; readonly terms: Readonly<Record<string, number>> };

/** A count or sum of children that can be kept running. */
export interface Total {
  /** Differs whenever its terms may. */
  readonly key: string;
  readonly resource: Resource;
  readonly by: string;
  /** It reads no field that has a read rule. */
  readonly isOpen: boolean;
  /** Adds a child's term, or takes it out. */
  add(sum: Sum, child: Values, sign: 1 | -1, lookup: Lookup): Sum;
}

export interface Derivation {
  /** Nothing where it is not kept, as for a parent with few children. */
  total?(total: Total, brood: Brood, parent: Id): Sum | undefined;
  children(brood: Brood, parent: Id): readonly Values[];
  tally(census: Census, parent: Id): Tally;
  compute(field: Field, record: Values, lookup: Lookup): Value | undefined;
}

/** What one caller may see. Its answers may throw `NOT_LOADED` too. */
export interface Guard {
  sees(resource: Resource, record: Values): boolean;
  /** `record` is absent if it has been deleted. */
  reads(resource: Resource, record: Values | undefined, field: Field): boolean;
  /** The same test as `sees`, for the store. With `listed`, the rule of `list` applies too. */
  rows(resource: Resource, listed?: boolean): Condition;
}

export const NOT_LOADED = new Error("A record is not loaded yet.");

/** For expressions that have no record in scope. */
export const NO_RECORDS: Lookup = { resources: new Map(), find: (): undefined => undefined };

const WITHHELD = new Error("The caller may not see this.");

// CEL swallows some errors, so a count tells whether an evaluation met one of these.
let withheld = 0;

/** Makes every evaluation under way give nothing. */
export function withhold(): never {
  withheld++;
  throw WITHHELD;
}

/** Runs `evaluate`, which gives nothing if it met something that the guard withholds. */
export function unlessWithheld<T>(evaluate: () => T): T | undefined {
  const before = withheld;
  try {
    const result = evaluate();
    return withheld === before ? result : undefined;
  } catch (error) {
    if (withheld === before || error === NOT_LOADED) throw error;
    return undefined;
  }
}

/** The values of a record that is given whole or by its id. One that is given whole has been found visible. */
export function openRecord(lookup: Lookup, resource: Resource, record: Id | Values): Values | undefined {
  if (isObject(record)) return record;
  const values = lookup.find(resource.name, record);
  if (lookup.guard !== undefined && (values === undefined || !lookup.guard.sees(resource, values)))
    withhold();
  return values;
}

/** The children in a field, as far as the lookup shows them. */
export function broodOf(lookup: Lookup, { resource: name, by }: NonNullable<Field["children"]>): Brood {
  const resource = mustGet(lookup.resources, name);
  const where = lookup.guard?.rows(resource) ?? true;
  return where === false ? withhold() : { resource, by, where };
}

/** An event holds, in place of ids, the records that its templates read. They are judged as they are now. */
function checkCaptured(lookup: Lookup, type: ValueType, value: Value | undefined): Value | undefined {
  const ref = itemOf(type);
  if (lookup.guard === undefined || ref.kind !== "ref" || typeof value !== "object") return value;
  const resource = mustGet(lookup.resources, ref.to);
  for (const record of isList(value) ? value : [value]) {
    if (!isObject(record) || lookup.guard.rows(resource) === true) continue;
    if (!lookup.guard.sees(resource, lookup.find(ref.to, idOf(resource, record)) ?? record)) withhold();
  }
  return value;
}

/** One field of a record, stored or not. */
export function readField(
  lookup: Lookup,
  resource: Resource,
  record: Id | Values,
  field: Field,
): Value | undefined {
  if (field.role === "id") return isObject(record) ? idOf(resource, record) : record;
  const values = openRecord(lookup, resource, record);
  if (values === undefined) return undefined;
  if (field.read !== undefined && lookup.guard?.reads(resource, values, field) === false) withhold();
  if (field.role === "computed") return lookup.derive?.compute(field, values, lookup);
  if (field.children === undefined) return checkCaptured(lookup, field.type, values[field.name]);
  const brood = broodOf(lookup, field.children);
  return lookup.derive?.children(brood, idOf(resource, values)).map((child) => idOf(brood.resource, child));
}

/** The same records, as `guard` shows them. */
export function withGuard(lookup: Lookup, guard: Guard, variables?: Values): Lookup {
  return {
    resources: lookup.resources,
    find: (resource, id): Values | undefined => lookup.find(resource, id),
    derive: lookup.derive,
    variables: variables === undefined ? lookup.variables : merge(lookup.variables ?? {}, variables),
    guard,
  };
}
