// Converts the copies of a record that events and histories hold.
import { getOwn, isList, isObject, isSame } from "../model/json.js";
import { isSecret, targetsOf, type Id, type Value, type Values } from "../model/value.js";
import type { Changes, ResourceChange } from "./changes.js";
import { convertRecord, dropping, type Problem } from "./convert.js";
import type { View } from "./pass.js";

export interface Snapshot {
  readonly values: Values;
  readonly losses: Problem[];
}

/** The past need not keep today's rules, so all that can go wrong is that a value is lost. */
export function convertSnapshot(change: ResourceChange, old: Values, view: View): Snapshot {
  const { values, problems } = convertRecord(change, old, view);
  const shown: Record<string, Value | undefined> = { ...values };
  const losses = problems.filter(({ kind }) => kind === "loss");
  for (const { field, source } of change.fields) {
    const had = source !== undefined && old[source.name] !== undefined;
    // A secret is not in the snapshot because it is secret, not because it is unset.
    if (isSecret(field) && !had) delete shown[field.name];
    if (!had || values[field.name] !== undefined) continue;
    const place = `${change.resource.name}.${field.name}`;
    const cause = problems.find((problem) => problem.kind === "breach" && problem.place.startsWith(place));
    if (cause !== undefined) losses.push({ ...cause, kind: "loss" });
  }
  return { values: shown, losses };
}

/** `previous` holds only what changed, with null for what was unset. */
export function convertPrevious(
  change: ResourceChange,
  data: Values,
  previous: Values,
  after: Values,
  view: View,
): Snapshot {
  const whole = Object.entries({ ...data, ...previous }).filter(([, value]) => value !== null);
  const { values, losses } = convertSnapshot(change, Object.fromEntries(whole), view);
  const changed = change.fields
    .filter(({ field, source }) =>
      source ? source.name in previous : !isSame(values[field.name], after[field.name]),
    )
    .map(({ field }): [string, Value] => [field.name, values[field.name] ?? null]);
  return { values: Object.fromEntries(changed), losses };
}

function mapRefs(value: Value, convert: (ref: Value) => Value): Value {
  return isList(value) ? value.map(convert) : convert(value);
}

/** Part of a record, in which a ref may have been replaced by part of the record that it points to. */
export function convertCaptured(changes: Changes, change: ResourceChange, part: Values, view: View): Values {
  const kept = change.fields.flatMap(({ field, source }) => {
    const value = source && part[source.name];
    if (source === undefined || value === undefined) return [];
    const ref = source.type.kind === "array" ? source.type.items : source.type;
    const target = ref.kind === "ref" ? changes.kept.get(changes.renames.get(ref.to) ?? "") : undefined;
    return [{ field, source, value, target }];
  });
  const flat = kept.map(({ source, value, target }): [string, Value] => {
    const idField = target?.stored.resource.id.field;
    return [
      source.name,
      idField === undefined ? value : mapRefs(value, (ref) => (isObject(ref) ? (ref[idField] ?? null) : ref)),
    ];
  });
  const { values } = convertSnapshot(change, Object.fromEntries(flat), view);
  return Object.fromEntries(
    kept.map(({ field, value, target }) => [
      field.name,
      target !== undefined && targetsOf(field.type)[0] === target.resource.name
        ? mapRefs(value, (ref) => (isObject(ref) ? convertCaptured(changes, target, ref, view) : ref))
        : values[field.name],
    ]),
  );
}

/** A history entry holds `from` and `to` of what changed. For anything else, a backfill sees the record as it is now. */
export function convertEntry(
  change: ResourceChange,
  id: Id,
  entry: Readonly<Record<string, Values>>,
  view: View,
): Snapshot {
  const reworked = change.fields.some((one) => one.reworked && one.source && one.source.name in entry);
  const current = reworked ? view.stored.find(change.stored.resource.name, id) : undefined;
  const convertSide = (side: string): Snapshot => {
    const own = Object.entries(entry).map(([name, sides]): [string, Value | undefined] => [
      name,
      sides[side],
    ]);
    return convertSnapshot(change, { ...current, ...Object.fromEntries(own) }, view);
  };
  const [from, to] = [convertSide("from"), convertSide("to")];
  const values: Record<string, Values> = {};
  const losses = change.dropped
    .filter(({ name }) => name in entry)
    .map(({ name }) => dropping(`${change.resource.name}.${name}`));
  for (const { field, source } of change.fields) {
    const sides = source && getOwn(entry, source.name);
    if (sides === undefined) continue;
    const { name } = field;
    // What was unset then stays unset, whatever a backfill gives.
    values[name] = {
      from: sides.from === undefined ? undefined : from.values[name],
      to: sides.to === undefined ? undefined : to.values[name],
    };
    const own = `${change.resource.name}.${name}`;
    losses.push(
      ...[...from.losses, ...to.losses].filter(
        ({ place }) => place.startsWith(own) && !/^\w/.test(place.slice(own.length)),
      ),
    );
  }
  return { values, losses };
}
