// From the schemas of one member, in requests and in replies, to a field that is true to them all.
import { getOwn, isList, isObject, type Json } from "../../core/model/json.js";
import { FORMATS } from "../../core/values/formats.js";
import { findPatternProblem } from "../../core/values/pattern.js";
import { isFieldName } from "./names.js";
import { fits, literal, placeholderFor } from "./placeholders.js";
import { isScalar, type Shape } from "./shape.js";

/** A field as it will be written. */
export interface Draft {
  keys: Record<string, Json | undefined>;
  items?: Draft;
  values?: Draft;
  fields?: Map<string, Draft>;
  note?: string;
}

/** What requests and replies say of one member. */
export interface Sightings {
  readonly sent: readonly Shape[];
  readonly shown: readonly Shape[];
  /** Every request that makes the record must send it. */
  readonly demanded: boolean;
  /** Some reply must have it. */
  readonly promised: boolean;
}

export const PLACEHOLDER = "placeholder";

/** Past these, a value is `json`. They also end the unrolling of a schema that holds itself. */
const DEEPEST = 6;
const MOST_MEMBERS = 400;

/** Whether one stored value can stand for both schemas. */
export function agree(one: Shape, other: Shape, depth = 0): boolean {
  if ((!isScalar(one) && one.isSameAs(other)) || depth > DEEPEST) return true;
  const isFree = (shape: Shape): boolean => shape.kind === "any" && shape.variants.length === 0;
  if (isFree(other)) return true;
  const kinds = new Set([one.kind, other.kind].map((kind) => (kind === "integer" ? "number" : kind)));
  if (kinds.size > 1 || one.kind === "any") return false;
  if (one.kind === "array") return agree(one.items, other.items, depth + 1);
  if (one.kind !== "object") return one.and([other]).enum?.length !== 0 || one.enum?.length === 0;
  if (one.values !== undefined && other.values !== undefined)
    return agree(one.values, other.values, depth + 1);
  return [...one.properties].every(([name, member]) => {
    const twin = other.properties.get(name);
    return twin === undefined || agree(member, twin, depth + 1);
  });
}

function boundsOf(shape: Shape, names: readonly string[]): Draft["keys"] {
  const isOfUse = (name: string, value = Infinity): boolean =>
    Math.abs(value) < Number.MAX_SAFE_INTEGER && !(value === 0 && /^min[A-Z]/.test(name));
  return Object.fromEntries(
    names.flatMap((name) => (isOfUse(name, shape.bound(name)) ? [[name, shape.bound(name)]] : [])),
  );
}

function scalarType(shape: Shape): Draft {
  const { kind: type } = shape;
  if (type === "boolean") return { keys: { type } };
  const values = shape.enum?.filter((value) => fits(shape, value)) ?? [];
  if (values.length > 0) return { keys: { type, enum: values } };
  if (type !== "string") {
    const { minimum, maximum, ...rest } = boundsOf(shape, [
      "minimum",
      "maximum",
      "exclusiveMinimum",
      "exclusiveMaximum",
      "multipleOf",
    ]);
    const low = shape.is("exclusiveMinimum") ? { exclusiveMinimum: minimum } : { minimum };
    const high = shape.is("exclusiveMaximum") ? { exclusiveMaximum: maximum } : { maximum };
    return { keys: { type, ...low, ...high, ...rest } };
  }
  const [format = "", pattern] = [shape.text("format"), shape.text("pattern")];
  if (format === "date" || (format === "date-time" && pattern === undefined))
    return { keys: { type: format === "date" ? "date" : "timestamp" } };
  const usable = pattern === undefined || findPatternProblem(pattern) === undefined;
  return {
    keys: {
      type,
      format: FORMATS.includes(format) ? format : undefined,
      ...boundsOf(shape, ["minLength", "maxLength"]),
      pattern: usable ? pattern : undefined,
    },
    note: usable ? undefined : `not checked, as it is not RE2: ${pattern}`,
  };
}

/** Whether a reply that must have the member can show null for it. */
export const showsNull = ({ shown, promised, demanded }: Sightings): boolean =>
  promised && !demanded && shown.every((shape) => shape.nullable && shape.all("enum").length === 0);

/** Where requests and replies differ in their alternatives, keeps the first that they share. */
function narrow(sent: Shape[], shown: Shape[]): [Shape[], Shape[]] {
  const [lead] = sent;
  const all = [...sent, ...shown];
  if (
    lead === undefined ||
    shown.length === 0 ||
    all.every((one) => one.variants.length === 0 || all.every((other) => one.isSameAs(other)))
  )
    return [sent, shown];
  const choices = (shape: Shape): Shape[] => (shape.variants.length > 0 ? shape.variants : [shape]);
  for (const choice of choices(lead)) {
    const kept = all.flatMap((shape) => choices(shape).find((one) => agree(choice, one)) ?? []);
    if (kept.length === all.length) return [kept.slice(0, sent.length), kept.slice(sent.length)];
  }
  return [sent, shown];
}

export function sight(
  name: string,
  sent: readonly Shape[],
  shown: readonly Shape[],
  makers = sent,
): Sightings {
  const members = (shapes: readonly Shape[], unless: string): Shape[] =>
    shapes.flatMap((shape) => shape.properties.get(name) ?? []).filter((one) => !one.is(unless));
  const [written, read] = narrow(members(sent, "readOnly"), members(shown, "writeOnly"));
  return {
    sent: written,
    shown: read,
    demanded:
      written.length > 0 &&
      makers.length > 0 &&
      makers.every((shape) => shape.requires(name)) &&
      !written.some((one) => one.nullable),
    promised: read.length > 0 && shown.some((shape) => shape.requires(name)),
  };
}

export const memberNames = (shapes: readonly Shape[]): string[] => [
  ...new Set(shapes.flatMap((shape) => [...shape.properties.keys()])),
];

/** Leaves out the members that fill themselves, as a default may not name a read-only one. */
function withoutDefaults(value: Json, { fields, items }: Draft): Json {
  if (isList(value) && items !== undefined) return value.map((item) => withoutDefaults(item, items));
  if (!isObject(value) || fields === undefined) return value;
  const entries = [...fields].flatMap(([name, field]): [string, Json][] => {
    const member = getOwn(value, name);
    const isFilled = field.keys.default !== undefined || field.keys.readOnly === true;
    return member === undefined || isFilled ? [] : [[name, withoutDefaults(member, field)]];
  });
  return Object.fromEntries(entries);
}

/** Drafts one field of a record, with all that is inside it. */
export class FieldDrafter {
  private members = 0;

  private type(sent: readonly Shape[], shown: readonly Shape[], depth: number): Draft {
    const [lead, ...others] = [...sent.slice(0, 1), ...shown];
    const json = { keys: { type: "json" } };
    if (lead === undefined || lead.kind === "any") return json;
    const shape = lead.and(others);
    if (isScalar(lead)) return scalarType(shape);
    // What no request writes needs no checks, and would only make the spec longer.
    if (depth > (sent.length === 0 ? 0 : DEEPEST) || this.members > MOST_MEMBERS) return json;
    const inside = (pick: (one: Shape) => Shape | undefined): Draft =>
      this.type(
        sent.flatMap((one) => pick(one) ?? []),
        shown.flatMap((one) => pick(one) ?? []),
        depth + 1,
      );
    if (lead.kind === "array") {
      const keys = {
        type: "array",
        ...boundsOf(shape, ["minItems", "maxItems"]),
        uniqueItems: shape.is("uniqueItems") || undefined,
      };
      return { keys, items: inside((one) => one.items) };
    }
    const names = memberNames([...shown, ...sent]);
    if (names.length === 0 || lead.properties.size === 0)
      return {
        keys: { type: "map", ...boundsOf(shape, ["minProperties", "maxProperties"]) },
        values: inside((one) => one.values),
      };
    if (
      sent.length === 0 ||
      !names.every(isFieldName) ||
      shape.values !== undefined ||
      shape.is("additionalProperties")
    )
      return json;
    this.members += names.length;
    const described = shown.filter((one) => one.properties.size > 0);
    const fields = names.map((name): [string, Draft] => [
      name,
      this.field(name, sight(name, sent, described), described.length > 0, depth + 1),
    ]);
    return { keys: { type: "object" }, fields: new Map(fields) };
  }

  /** `isDescribed` says that replies list their members, so that one which they lack is not for showing. */
  field(name: string, sightings: Sightings, isDescribed: boolean, depth = 0): Draft {
    const { sent, shown, demanded, promised } = sightings;
    const draft = this.type(sent, shown, depth);
    const { keys } = draft;
    const [lead, ...others] = [...sent.slice(0, 1), ...shown];
    if (demanded) keys.required = true;
    if (sent.length === 0) keys.readOnly = true;
    else if (shown.length === 0 && (isDescribed || lead?.is("writeOnly") === true)) keys.writeOnly = true;
    if (lead === undefined || demanded) return draft;
    const shape = lead.and(others);
    const mustHave = promised && !(depth === 0 && showsNull(sightings));
    const given = shape.all("default").find((value) => fits(shape, value));
    if (given !== undefined) keys.default = literal(given);
    else if (mustHave) {
      const isJson = keys.type === "json";
      const value = placeholderFor(isJson ? (shown[0] ?? lead).and(shown.slice(1)) : shape, name, 0, isJson);
      keys.default = literal(withoutDefaults(value, draft));
      if (shape.enum?.length !== 1) draft.note = PLACEHOLDER;
    }
    if (mustHave && sent.length > 0) keys.required = true;
    return draft;
  }
}
