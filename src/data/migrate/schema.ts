// What a database remembers of the spec that it was last migrated to.
import { hash } from "node:crypto";
import { mustGet, type Model } from "../../core/model/model.js";
import { SERVICE, type Resource } from "../../core/model/resource.js";
import { listCrons, listRecurring } from "../../core/model/schedule.js";
import {
  isChecked,
  templateText,
  type Field,
  type JsonType,
  type ValueType,
} from "../../core/model/value.js";
import { mapType } from "../../core/model/walk.js";
import { namedIn } from "../../core/values/alternatives.js";
import { tableOf, type Index } from "../../store/layout.js";
import { isSealed } from "../../store/vault.js";
import { listMigrationRules } from "./rules.js";

/** Its key in `nf_meta`. */
export const SCHEMA = "schema";
/** That of the account of past conversions. */
export const CONVERSIONS = "conversions";

export interface TimerRule {
  /** The transition or action that it runs. */
  readonly name: string;
  readonly field: string;
  readonly from: readonly string[];
  readonly after?: number;
  /** The source of the expression. */
  readonly at?: string;
  /** The period, start and zone of an action's, which has no `field` and no `from`. */
  readonly schedule?: readonly string[];
}

export interface CronRule {
  readonly name: string;
  readonly cron: string;
  readonly zone: string;
}

/** All of a resource that stored data depends on, and nothing else: other edits to a spec are no migration. */
export interface Shape {
  /** Enough of it for the store to read its records. */
  readonly resource: Resource;
  readonly indexes: readonly Index[];
  readonly timers: readonly TimerRule[];
  /** The signatures of the rules that its records are known to keep. */
  readonly rules: readonly string[];
  /** By field, as text. One that was there at the last migration has done its work. */
  readonly backfills: ReadonlyMap<string, string>;
}

/** By resource. */
export type Schema = ReadonlyMap<string, Shape>;

export function storedFields(resource: Resource): Field[] {
  return [...resource.fields.values()];
}

function bareField(field: Field): Field {
  const { name, role, required, type } = field;
  return { name, role, required, type, writeOnly: isSealed(field) || undefined };
}

function bareLeaf(type: ValueType): ValueType {
  return isChecked(type) ? { kind: "json", digest: digestOf(type) } : type;
}

export function bareType(type: ValueType): ValueType {
  return mapType(type, { leaf: bareLeaf, member: bareField });
}

/** It changes whenever what checked JSON takes does. Nothing for any other JSON. */
export function digestOf(type: JsonType): string | undefined {
  if (!isChecked(type)) return type.digest;
  const definitions = [type, ...[...namedIn(type)].map(({ define }) => define())];
  const text = JSON.stringify(definitions, (key, value: unknown) =>
    key === "description" ? undefined : value instanceof Map ? [...value.values()] : value,
  );
  return hash("sha256", text).slice(0, 16);
}

/** A field with what decides its further columns. A `filter` that gives it none is left out, as releases have done. */
function storedField(field: Field): Field {
  const keep = (one: Field, filtered: boolean): Field => ({
    ...bareField(one),
    filter: (filtered && one.filter) || undefined,
    search: one.search || undefined,
    compare: one.compare,
  });
  const type = mapType(field.type, { leaf: bareLeaf, member: (member) => keep(member, true) });
  return { ...keep({ ...field, type }, type.kind === "map"), personal: field.personal || undefined };
}

export function listTimers(resource: Resource): TimerRule[] {
  const scheduled = listRecurring(resource).map(({ name, schedule: { every, start = "", zone } }) => ({
    name,
    field: "",
    from: [],
    schedule: [every, start, zone].map((part) => (typeof part === "string" ? part : `=${part.source}`)),
  }));
  const timed = resource.states
    .flatMap(({ transitions }) => transitions)
    .flatMap(({ name, field, from, timer }): TimerRule[] => {
      if (timer === undefined) return [];
      const when = timer.kind === "after" ? { after: timer.milliseconds } : { at: timer.time.source };
      return [{ name, field, from: from.map(String).toSorted(), ...when }];
    });
  return [...timed, ...scheduled.toSorted(byName)];
}

function byName(a: { readonly name: string }, b: { readonly name: string }): number {
  return a.name < b.name ? -1 : 1;
}

export function listCronRules(model: Model): CronRule[] {
  return listCrons(model)
    .map(({ name, schedule: { cron, zone } }) => ({ name, cron, zone }))
    .toSorted(byName);
}

function shapeOf(resource: Resource): Shape {
  const { name, id, createdField, updatedField, commitOrdered, history } = resource;
  const fields = storedFields(resource);
  return {
    resource: {
      name,
      id: { field: id.field, kind: "random", prefix: "" },
      createdField,
      updatedField,
      commitOrdered,
      history,
      fields: new Map(fields.map((field) => [field.name, storedField(field)])),
      computed: new Map(),
      declared: [],
      keys: [],
      invariants: [],
      states: [],
      operations: new Map(),
    },
    indexes: tableOf(resource).indexes,
    timers: listTimers(resource),
    rules: listMigrationRules(resource).map(({ signature }) => signature),
    backfills: new Map(
      fields.flatMap((field) => (field.backfill ? [[field.name, templateText(field.backfill)]] : [])),
    ),
  };
}

/** JSON, with maps. */
export function encode(whole: unknown): string {
  return JSON.stringify(whole, (_, value: unknown) => (value instanceof Map ? { $map: [...value] } : value));
}

export function decode(text: string): unknown {
  return JSON.parse(text, (_, value: { $map?: [string, unknown][] } | null) =>
    value?.$map === undefined ? value : new Map(value.$map),
  );
}

export function encodeSchema(model: Model): string {
  const names = [...model.resources.keys()].toSorted();
  const entries = new Map<string, unknown>(
    names.map((name) => [name, shapeOf(mustGet(model.resources, name))]),
  );
  const crons = listCronRules(model);
  return encode(crons.length === 0 ? entries : entries.set(SERVICE.name, crons));
}

export function decodeSchema(text: string | undefined): Schema {
  const entries = text === undefined ? [] : [...(decode(text) as Schema)];
  return new Map(entries.filter(([name]) => name !== SERVICE.name));
}

export function decodeCrons(text: string | undefined): readonly CronRule[] {
  return (text && (decode(text) as ReadonlyMap<string, CronRule[]>).get(SERVICE.name)) || [];
}

export function fingerprintOf(encoded: string): string {
  return hash("sha256", encoded).slice(0, 32);
}
