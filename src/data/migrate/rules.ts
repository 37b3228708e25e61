// The rules that reach beyond one field, in a form that can be checked over a whole table.
import { hash } from "node:crypto";
import { evaluateCondition, passes } from "../../core/expression/evaluate.js";
import type { Lookup } from "../../core/expression/lookup.js";
import { asTyped } from "../../core/model/facets.js";
import { listParents } from "../../core/model/family.js";
import { mustGet } from "../../core/model/model.js";
import type { Invariant, Resource } from "../../core/model/resource.js";
import { isTrashed, isTrashedAlone, mayBeTrashed } from "../../core/model/trash.js";
import { expressionsOf, type Id, type Values } from "../../core/model/value.js";
import { toCompared } from "../../core/values/words.js";
import { tableOf } from "../../store/layout.js";

interface RuleBase {
  /** The same for the same rule. */
  readonly signature: string;
  readonly place: string;
  /** Reads on from "3 records". */
  readonly what: string;
  readonly remedy?: string;
  /** For an invariant, the resources whose values it may read. */
  readonly reads?: readonly string[];
}

/** Records with the same values in all of `fields` clash: always, or where their spans overlap. */
export interface KeyRule extends RuleBase {
  readonly fields: readonly string[];
  /** Absent where the record is exempt. */
  key(values: Values, lookup: Lookup): string | undefined;
  span?(values: Values): Span;
}

export interface RecordRule extends RuleBase {
  readonly fields?: undefined;
  holds(values: Values, lookup: Lookup): boolean;
}

export type Rule = KeyRule | RecordRule;

/** From its start up to, but without, its end. */
export type Span = readonly [number | string, number | string];

function keyOf(resource: Resource, fields: readonly string[], values: Values): string | undefined {
  const key = fields.map((name) => toCompared(mustGet(resource.fields, name), values[name]));
  return key.includes(undefined) ? undefined : JSON.stringify(key);
}

/** The fields of a rule for its signature. Ignoring case makes it another rule. */
function sign(resource: Resource, fields: readonly string[]): string[] {
  return fields.map((name) => asTyped(mustGet(resource.fields, name)));
}

function spanOf(resource: Resource, from: string, to: string, values: Values): Span {
  const { compared } = tableOf(resource);
  const start = mustGet(compared, from).encode(values[from] ?? null) as number | string;
  if (values[to] !== undefined) return [start, mustGet(compared, to).encode(values[to]) as number | string];
  return [start, typeof start === "number" ? Infinity : "\uffff"];
}

function rulesOf(resource: Resource, invariant: Invariant): Rule[] {
  const { when, dependencies } = invariant;
  const applies = (self: Values, lookup: Lookup): boolean =>
    !isTrashed(resource, self) && (when === undefined || passes(when, { self }, lookup));
  const base = (what: string, ...terms: unknown[]): RuleBase => ({
    signature: JSON.stringify([invariant.kind, when?.source, ...terms]),
    place: `${resource.name}.${invariant.name}`,
    what,
    reads: [resource.name, ...dependencies.map((dependency) => dependency.resource)],
  });
  if (invariant.kind === "condition") {
    const { that } = invariant;
    // Not `reads`: signatures are part of the stored schema's fingerprint, so their recipe cannot change.
    // A field that is matched by chance only makes a migration test the rule once more.
    const computed = [...resource.computed.values()]
      .filter(({ name }) => that.source.includes(name))
      .flatMap((field) => expressionsOf(field.computed).map(({ source }) => source));
    const holds = (self: Values, lookup: Lookup): boolean =>
      !applies(self, lookup) || evaluateCondition(that, { self }, lookup);
    return [{ ...base("would break this invariant", that.source, computed, dependencies), holds }];
  }
  // That one is among the keys.
  if (invariant.kind === "unique" && when === undefined) return [];
  const fields = invariant.kind === "unique" ? invariant.fields : invariant.per;
  const key = (values: Values, lookup: Lookup): string | undefined =>
    applies(values, lookup) ? keyOf(resource, fields, values) : undefined;
  if (invariant.kind === "unique")
    return [{ ...base(`would share their ${fields.join(" and ")}`, sign(resource, fields)), fields, key }];
  const { from, to } = invariant;
  const span = (values: Values): Span => spanOf(resource, from, to, values);
  const isEmpty = (values: Values): boolean => span(values)[0] >= span(values)[1];
  return [
    {
      ...base("would overlap one another", from, to, sign(resource, fields)),
      fields: [...fields, from],
      key: (values: Values, lookup: Lookup): string | undefined =>
        values[from] === undefined || isEmpty(values) ? undefined : key(values, lookup),
      span,
    },
    {
      ...base(`would have a ${to} that is not after ${from}`, from, to),
      holds: (values: Values, lookup: Lookup): boolean =>
        values[from] === undefined || !isEmpty(values) || !applies(values, lookup),
    },
  ];
}

export function listRules(resource: Resource): Rule[] {
  const { indexes, columns } = tableOf(resource);
  const keys = indexes
    .filter(({ unique }) => unique)
    .map((index): KeyRule => {
      const fields = columns
        .filter(({ name }) => index.columns.includes(name))
        .map(({ field }) => field.name);
      return {
        signature: JSON.stringify(["key", sign(resource, fields).toSorted()]),
        place: `${resource.name}.${fields.join(" + ")}`,
        what: "would share a value that must be unique",
        fields,
        key: (values: Values): string | undefined => keyOf(resource, fields, values),
      };
    });
  return [...keys, ...resource.invariants.flatMap((invariant) => rulesOf(resource, invariant))];
}

/** A change of `onDelete` must not part a family in the trash. A load is not held to it: one may be on its way. */
function listTrashRules(resource: Resource): RecordRule[] {
  if (!mayBeTrashed(resource)) return [];
  const parents = listParents(resource);
  const holds = (values: Values, lookup: Lookup): boolean =>
    isTrashedAlone(resource, values) ||
    isTrashed(resource, values) ===
      parents.some(
        ({ name, to }) =>
          values[name] !== undefined &&
          isTrashed(mustGet(lookup.resources, to), lookup.find(to, values[name] as Id)),
      );
  const signature = JSON.stringify(["trash", parents.map(({ name }) => name)]);
  const what = "would be in the trash without a parent, or out of it under one that is in it";
  return [{ signature, place: resource.name, what, remedy: "Restore or purge the parents first.", holds }];
}

export function listMigrationRules(resource: Resource): Rule[] {
  return [...listRules(resource), ...listTrashRules(resource)];
}

function digest(key: string): number {
  return Number.parseInt(hash("sha256", key).slice(0, 13), 16);
}

/** Finds the keys that may repeat, in eight bytes for each. */
export class KeySieve {
  #digests = new Float64Array(1024);
  #size = 0;
  readonly #repeated = new Set<number>();

  add(key: string): void {
    if (this.#size === this.#digests.length) {
      const larger = new Float64Array(this.#size * 2);
      larger.set(this.#digests);
      this.#digests = larger;
    }
    this.#digests[this.#size++] = digest(key);
  }

  /** Call it after the last `add`. Tells whether any key may repeat. */
  settle(): boolean {
    const sorted = this.#digests.subarray(0, this.#size).toSorted();
    sorted.forEach((value, index) => value === sorted[index + 1] && this.#repeated.add(value));
    return this.#repeated.size > 0;
  }

  mayRepeat(key: string): boolean {
    return this.#repeated.has(digest(key));
  }
}
