// From the schemas of one member, in requests and in replies, to a field that is true to them all.
import { getOwn, isList, isObject, type Json } from "../../core/model/json.js";
import type { CheckedTypes } from "./checked.js";
import { agree, covers, showAlike } from "./compare.js";
import { arrayType, mapType, PLACEHOLDER, scalarType, type Draft } from "./drafts.js";
import { isFieldName } from "./names.js";
import { fits, literal, placeholderFor } from "./placeholders.js";
import { choicesOf, isFree, isScalar, type Shape } from "./shape.js";

/** What requests and replies say of one member. */
export interface Sightings {
  readonly sent: readonly Shape[];
  readonly shown: readonly Shape[];
  /** Every request that makes the record must send it. */
  readonly demanded: boolean;
  /** Some reply must have it. */
  readonly promised: boolean;
}

/** Past these, a value is checked JSON. */
const DEEPEST = 6;
const MOST_MEMBERS = 400;

/** Whether a reply that must have the member can show null for it. */
export const showsNull = ({ shown, promised, demanded }: Sightings): boolean =>
  promised && !demanded && shown.every((shape) => shape.onNull === "offers");

/** Whether requests may send null for a member that replies must have. An object would take it as unset. */
const needsNulls = (sent: Shape, shown: readonly Shape[]): boolean =>
  [...sent.properties].some(
    ([name, member]) => member.nullable && !member.is("readOnly") && shown.some((one) => one.requires(name)),
  );

export function sight(
  name: string,
  sent: readonly Shape[],
  shown: readonly Shape[],
  makers = sent,
): Sightings {
  const members = (shapes: readonly Shape[], unless: string): Shape[] =>
    shapes.flatMap((shape) => shape.properties.get(name) ?? []).filter((one) => !one.is(unless));
  const [written, read] = [members(sent, "readOnly"), members(shown, "writeOnly")];
  return {
    sent: written,
    shown: read.filter((one) => showAlike(one, read[0] ?? one)),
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
function withoutDefaults(value: Json, { fields, items, values }: Draft): Json {
  if (isList(value) && items !== undefined) return value.map((item) => withoutDefaults(item, items));
  if (!isObject(value) || fields === undefined) return value;
  const entries = Object.keys(value).flatMap((name): [string, Json][] => {
    const [member, field] = [getOwn(value, name), fields.get(name) ?? values];
    if (member === undefined || field === undefined || field.keys.readOnly === true) return [];
    return field.note === PLACEHOLDER || (member === null && field.keys.default !== undefined)
      ? []
      : [[name, withoutDefaults(member, field)]];
  });
  return Object.fromEntries(entries);
}

/** What the first request and all replies allow. Of an `enum`, also what the other requests do. */
function scalarFor(lead: Shape, sent: readonly Shape[], shown: readonly Shape[]): Draft {
  const draft = scalarType(lead.and(shown));
  const words = sent.flatMap((one) => one.enum ?? []).filter((word) => shown.every((one) => fits(one, word)));
  if (isList(draft.keys.enum) && lead.enum !== undefined)
    draft.keys.enum = [
      ...new Set([...draft.keys.enum, ...words.filter((word) => typeof word === typeof lead.enum?.[0])]),
    ];
  return draft;
}

/** Drafts one field of a record, with all that is inside it. */
export class FieldDrafter {
  private readonly types: CheckedTypes;
  private members = 0;
  /** The member that is being drafted. */
  private name = "";

  constructor(types: CheckedTypes) {
    this.types = types;
  }

  /** What no request writes needs no checks, and would only make the spec longer. */
  private shownType([lead, ...others]: readonly Shape[]): Draft {
    const shape = lead?.and(others);
    if (shape === undefined || !(isScalar(shape) || shape.kind === "array"))
      return { keys: { type: "json" } };
    return isScalar(shape)
      ? scalarType(shape)
      : arrayType(shape, isScalar(shape.items) ? scalarType(shape.items) : { keys: { type: "json" } });
  }

  /** The alternatives that replies can show as they were sent, or else the first that they share. */
  private choice(
    lead: Shape,
    sent: readonly Shape[],
    shown: readonly Shape[],
    above: readonly Shape[],
  ): Draft | undefined {
    const safe = choicesOf(lead).filter((one) => shown.every((other) => covers(one, other)));
    if (lead.variants.length > 0 && safe.length === choicesOf(lead).length) return this.types.draft(lead);
    if (safe.length > 1) return this.types.anyOf(safe);
    for (const choice of [...safe, ...choicesOf(lead)]) {
      const twinOf = (shape: Shape): Shape[] => {
        const twins = choicesOf(shape).filter((one) => agree(choice, one));
        return [twins.find((one) => one.isSameAs(choice)) ?? twins[0] ?? []].flat();
      };
      const twins = shown.flatMap(twinOf);
      const draft =
        twins.length === shown.length
          ? this.type([choice, ...sent.slice(1).flatMap(twinOf)], twins, above)
          : undefined;
      if (draft !== undefined) return draft;
    }
    return undefined;
  }

  /** Gives nothing if replies could not show what requests send. */
  private type(sent: readonly Shape[], all: readonly Shape[], above: readonly Shape[]): Draft | undefined {
    const [[lead], shown] = [sent, all.filter((one) => !isFree(one))];
    if (lead === undefined) return this.shownType(shown);
    if ([lead, ...shown].some((one) => one.variants.length > 0)) return this.choice(lead, sent, shown, above);
    if (!shown.every((one) => agree(lead, one, 0) && one.contradiction === undefined)) return undefined;
    if (isScalar(lead)) return scalarFor(lead, sent, shown);
    const isTooLarge = above.length > DEEPEST || this.members > MOST_MEMBERS;
    const names = memberNames([...shown, ...sent]);
    const needsJson =
      isFree(lead) ||
      isTooLarge ||
      !names.every(isFieldName) ||
      (lead.properties.size === 0 && names.length > 0);
    if (
      needsNulls(lead, shown) &&
      shown.every((one) => covers(lead, one)) &&
      sent.every((one) => covers(one, lead))
    )
      return this.types.draft(lead, 0, this.name);
    if (needsJson || above.some((one) => one.isSameAs(lead))) {
      if (shown.every((one) => covers(lead, one))) return this.types.draft(lead);
      if (needsJson) return undefined;
    }
    const shape = lead.and(shown);
    const inside = (pick: (one: Shape) => Shape): Draft | undefined =>
      this.type(sent.map(pick), shown.map(pick), [...above, lead]);
    if (lead.kind === "array") {
      const items = inside((one) => one.items);
      return items && arrayType(shape, items);
    }
    if (names.length > 0) return this.object(lead, sent, shown, [...above, lead]);
    const values = inside((one) => one.values ?? one.items);
    return values && mapType(shape, values);
  }

  private object(
    lead: Shape,
    sent: readonly Shape[],
    shown: readonly Shape[],
    above: readonly Shape[],
  ): Draft | undefined {
    const names = memberNames([...shown, ...sent]);
    this.members += names.length;
    const described = shown.filter(
      (one) => one.properties.size > 0 || one.closed || one.values !== undefined,
    );
    const fields = new Map<string, Draft>();
    for (const name of names) {
      const sightings = sight(name, sent, described);
      if (sightings.sent.length + sightings.shown.length === 0) continue;
      // A member that replies show in another type, and can do without, is stored unseen.
      const field =
        this.field(name, sightings, described.length > 0, above) ??
        (sightings.promised ? undefined : this.field(name, { ...sightings, shown: [] }, true, above));
      if (field === undefined) return undefined;
      fields.set(name, field);
    }
    const rest = lead.values ?? (lead.is("additionalProperties") ? lead.items : undefined);
    const isOpen =
      rest !== undefined && shown.every((one) => !one.closed && covers(rest, one.values ?? one.items));
    return { keys: { type: "object" }, fields, values: isOpen ? this.types.draft(rest) : undefined };
  }

  /**
   * `isDescribed` says that replies list their members, so that one which they lack is not for showing.
   * `above` has the schemas that hold it, from the record's on.
   */
  field(
    name: string,
    sightings: Sightings,
    isDescribed: boolean,
    above: readonly Shape[],
  ): Draft | undefined {
    const { sent, shown, demanded, promised } = sightings;
    this.name = name;
    const draft = this.type(sent, shown, above);
    const [lead, ...others] = [...sent.slice(0, 1), ...shown];
    if (draft === undefined || lead === undefined) return draft;
    const { keys } = draft;
    if (demanded) keys.required = true;
    if (sent.length === 0) keys.readOnly = true;
    else if (shown.length === 0 && (isDescribed || lead.is("writeOnly"))) keys.writeOnly = true;
    if (demanded) return draft;
    const mustHave = promised && !(above.length <= 1 && showsNull(sightings));
    const all = [lead, ...others];
    const isFitting = (value: Json): boolean => all.every((one) => fits(one, value));
    const given = all
      .flatMap((one) => one.all("default"))
      .find((value) => value !== null && isFitting(value));
    if (given !== undefined) keys.default = literal(withoutDefaults(given, draft));
    else if (mustHave) {
      const isJson = draft.fields === undefined && draft.items?.fields === undefined;
      const shape = all.some((one) => one.variants.length > 0) ? lead : lead.and(others);
      const value = placeholderFor(shape, name, 0, isJson && (sent.length === 0 || keys.type === "json"));
      keys.default = literal(withoutDefaults(value, draft));
      if (shape.enum?.length !== 1) draft.note = PLACEHOLDER;
    }
    if (mustHave && sent.length > 0) keys.required = true;
    return draft;
  }
}
