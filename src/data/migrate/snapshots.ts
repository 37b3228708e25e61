// Converts the copies of a record that events and histories hold.
import { getOwn, isSame } from "../../core/model/json.js";
import { isSecret, type Id, type Value, type Values } from "../../core/model/value.js";
import type { Changes, ResourceChange } from "./changes.js";
import { convertRecord, dropping, type Problem } from "./convert.js";
import type { View } from "./pass.js";

export interface Snapshot {
  readonly values: Values;
  readonly losses: Problem[];
}

function withoutNulls(values: Values): Values {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));
}

/** The past need not keep today's rules, so all that can go wrong is that a value is lost or misread. */
export function convertSnapshot(change: ResourceChange, old: Values, view: View): Snapshot {
  // It keeps the roles that it had.
  const fields = change.fields.map((one) => (one.holdsRoles === true ? { ...one, reworked: false } : one));
  const { values, problems } = convertRecord({ ...change, fields }, old, view);
  const shown: Record<string, Value | undefined> = { ...values };
  const losses = problems.filter(({ kind }) => kind !== "breach");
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
  const { values, losses } = convertSnapshot(change, withoutNulls({ ...data, ...previous }), view);
  const changed = change.fields
    .filter(({ field, source }) =>
      source ? source.name in previous : !isSame(values[field.name], after[field.name]),
    )
    .map(({ field }): [string, Value] => [field.name, values[field.name] ?? null]);
  return { values: Object.fromEntries(changed), losses };
}

/** The records that an event's refs led to, by `RESOURCE ID`, with null for what was unset. */
export function convertRelated({ kept, renames }: Changes, related: Values, view: View): Values {
  const entries = Object.entries(related).flatMap(([key, record]): [string, Values][] => {
    const name = key.slice(0, key.indexOf(" "));
    const change = kept.get(renames.get(name) ?? "");
    if (change === undefined) return [];
    const { values } = convertSnapshot(change, withoutNulls(record as Values), view);
    const members = Object.entries(values).map(([field, value]): [string, Value] => [field, value ?? null]);
    return [[change.resource.name + key.slice(name.length), Object.fromEntries(members)]];
  });
  return Object.fromEntries(entries);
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
