// Builds and combines JSON Schemas.
import { toCanonicalJson, type Json } from "../../core/model/json.js";
import { prose, type Schema } from "../../core/model/schema.js";

/** A value that may not be there at all. */
export interface Member {
  readonly schema: Schema;
  readonly optional?: boolean;
}

export const ANY: Schema = {};
export const NULL: Schema = { type: "null" };
export const TEXT: Schema = { type: "string" };

export function distinct<T extends Json>(items: readonly T[]): T[] {
  return [...new Map(items.map((item) => [toCanonicalJson(item), item])).values()];
}

export function isAny(schema: Schema): boolean {
  return Object.entries(schema).every(([keyword, value]) => value === undefined || keyword === "description");
}

function typeOfValue(value: Json): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : typeof value;
}

/** One of these values. */
export function constant(...values: readonly Json[]): Schema {
  const listed = distinct(values);
  const types = distinct(listed.map(typeOfValue));
  if (listed.length > 1) return { type: types.length === 1 ? types[0] : types, enum: listed };
  return listed[0] === null ? NULL : { type: types[0], const: listed[0] };
}

function orNull(schema: Schema): Schema {
  const { type, const: only, enum: listed = only === undefined ? undefined : [only] } = schema;
  if (type === undefined) return { anyOf: [schema, NULL] };
  const types = distinct([type, "null"].flat());
  return { ...schema, type: types, const: undefined, enum: listed && distinct([...listed, null]) };
}

/** What fits any of these. */
export function union(...schemas: readonly Schema[]): Schema {
  const all = distinct(schemas.flatMap((schema) => schema.anyOf ?? [schema]));
  if (all.length === 0 || all.some(isAny)) return ANY;
  const valued = all.filter(({ type }) => type !== "null");
  const [first = NULL] = valued;
  if (valued.length > 1 && !valued.every((schema) => schema.const !== undefined)) return { anyOf: all };
  const one = valued.length > 1 ? constant(...valued.map((schema) => schema.const ?? null)) : first;
  return valued.length === all.length || valued.length === 0 ? one : orNull(one);
}

export function either(...members: readonly Member[]): Member {
  return {
    schema: union(...members.map(({ schema }) => schema)),
    optional: members.some(({ optional }) => optional),
  };
}

/** `rest` is what any other member may be. */
export function toObject(members: Iterable<readonly [string, Member]>, rest?: Schema | false): Schema {
  const entries = [...members];
  const required = entries.filter(([, { optional }]) => optional !== true).map(([name]) => name);
  return {
    type: "object",
    properties: Object.fromEntries(entries.map(([name, { schema }]) => [name, schema])),
    required: required.length === 0 ? undefined : required,
    additionalProperties: rest,
  };
}

export function listMembers({ properties = {}, required = [] }: Schema): [string, Member][] {
  return Object.entries(properties).map(([name, schema]) => [
    name,
    { schema, optional: !required.includes(name) },
  ]);
}

/** Puts sentences before the description that a schema has. */
export function described(schema: Schema, ...sentences: readonly (string | false | undefined)[]): Schema {
  return { ...schema, description: prose(...sentences, schema.description) };
}
