// Holds a schema against the field or template that serves it, and warns of each keyword that has no effect.
import { getOwn, isList, isObject, type Json, type JsonObject } from "../../../core/model/json.js";
import { FORMATS } from "../../../core/values/formats.js";
import { findPatternProblem } from "../../../core/values/pattern.js";
import { MOST_CHOICES } from "../choices.js";
import { itemsOf, objectOf, textOf, type Document } from "../document.js";
import { PLACEHOLDER, type Draft } from "../drafts.js";
import { fits, variantOf } from "../placeholders.js";
import { choicesOf, isFree, isScalar, type Shape } from "../shape.js";
import type { WarningKind } from "../warnings.js";
import { isAnything, isChoiceOf, isType, PROSE, STRUCTURE, TESTS } from "./keywords.js";

export interface Setting {
  readonly side: "request" | "reply";
  /** Whether the route refuses members that it does not know. */
  readonly isStrict?: boolean;
  /** Whether it stands in checked JSON, which is kept as it is sent. */
  readonly isChecked?: boolean;
  /** Whether it is a merge patch, which may leave out anything. */
  readonly isPatch?: boolean;
  /** Whether null is taken in its place. Where that is not said, only unchecked JSON takes it. */
  readonly takesNull?: boolean;
}

const NARROWING = [
  "enum",
  "pattern",
  "format",
  "minLength",
  "maxLength",
  "minimum",
  "maximum",
  "minItems",
  "maxItems",
  "multipleOf",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "minProperties",
  "maxProperties",
  "uniqueItems",
];
const OF_CHOICE = /^(oneOf|anyOf|discriminator|default|type|nullable|x-.*)$/;
const UNKNOWN_MEMBERS = new Set(["additionalProperties", "unevaluatedProperties"]);

const isExtension = (key: string): boolean => key.startsWith("x-") && !TESTS.has(key);

/** Whether a value that the importer or the runtime makes up is held to this keyword. */
function isUnderstood(key: string, value: Json): boolean {
  const text = textOf(value) ?? "";
  if (key === "pattern") return findPatternProblem(text) === undefined;
  if (key === "format")
    return FORMATS.includes(text) || /^(int32|int64|float|double|byte|password)$/.test(text);
  return !/^(discriminator|content.*)$/.test(key);
}

/** Whether a field refuses a value that the request's schema allows. */
function isNarrower({ keys }: Draft, shape: Shape): boolean {
  if (shape.enum !== undefined)
    return (
      isList(keys.enum) && shape.enum.some((word) => !itemsOf(keys.enum).includes(word) && fits(shape, word))
    );
  if (shape.kind === "number" && keys.type !== "number" && keys.type !== "json") return true;
  const format = keys.type === "timestamp" ? "date-time" : keys.type === "date" ? "date" : keys.format;
  const implied = { int32: ["minimum", "maximum"], byte: ["pattern"] }[shape.text("format") ?? ""] ?? [];
  return NARROWING.some((key) => {
    const own = key === "format" ? format : keys[key];
    if (own === undefined || shape.all(key).includes(own) || implied.includes(key)) return false;
    // Before OpenAPI 3.1, an open bound is a flag beside the closed one.
    const asked = shape.bound(shape.is(key) ? key.replace("exclusiveM", "m") : key);
    return asked === undefined || (/min/i.test(key) ? Number(own) > asked : Number(own) < asked);
  });
}

export class SchemaAudit {
  private readonly document: Document;
  private readonly done = new Map<Draft, Set<string>>();

  constructor(document: Document) {
    this.document = document;
  }

  warn(kind: WarningKind, message: string, { written: [node], inherited }: Shape, holder?: Shape): void {
    const spot = node ?? inherited.at(-1) ?? holder?.written[0];
    if (spot !== undefined) this.document.warnings.add(kind, message, spot);
  }

  /** Warns of each key of a node that is neither prose nor `isServed`. */
  keys(node: JsonObject, isServed: (key: string, value: Json) => boolean): void {
    for (const [key, value = null] of Object.entries(node)) {
      if (PROSE.test(key) || isServed(key, value)) continue;
      if (isExtension(key)) this.document.warnings.add("extension", "Extensions are not read.", node, key);
      else this.document.warnings.add("keyword", `"${key}" is not enforced, or only in part.`, node, key);
    }
  }

  private keywords(shape: Shape, isServed: (key: string, value: Json, node: JsonObject) => boolean): void {
    if (shape.isFalse) this.warn("keyword", "A schema that is false is not enforced.", shape);
    if (shape.isTooWide)
      this.warn("keyword", `Alternatives are not checked where there are more than ${MOST_CHOICES}.`, shape);
    for (const constant of shape.constants.values()) this.unknownKeywords(constant);
    for (const node of shape.written) {
      const isBare = node.$ref !== undefined && !this.document.readsBesideRefs;
      for (const type of [node.type ?? []].flat().filter((one) => !isType(one)))
        this.document.warnings.add(
          "document",
          `${JSON.stringify(type)} is no type, so any value will do.`,
          node,
          "type",
        );
      for (const name of Object.keys(objectOf(node.properties)).filter((one) => shape.forbids(one)))
        this.document.warnings.add(
          "document",
          'This member is left out, as "additionalProperties: false" in another part of its schema forbids it.',
          node,
          "properties",
          name,
        );
      this.keys(node, (key, value) => {
        if (key === "required" && !isList(value)) return value === false;
        if (key === "properties" && Object.values(objectOf(value)).includes(false)) return false;
        return STRUCTURE.has(key) ? !isBare || /^\$ref|Only$/.test(key) : isServed(key, value, node);
      });
    }
  }

  /** For a schema whose values the runtime makes, or whose keywords another part of the audit judges. */
  unknownKeywords(shape: Shape, also: (key: string, value: Json) => boolean = () => true): void {
    this.keywords(
      shape,
      (key, value) =>
        (TESTS.has(key) || UNKNOWN_MEMBERS.has(key)) && isUnderstood(key, value) && also(key, value),
    );
  }

  /** The keywords of a body's own object, whose members are fields of the resource. */
  record(shape: Shape, { side, isStrict }: Setting): void {
    this.unknownKeywords(shape, (key, value) => {
      if (UNKNOWN_MEMBERS.has(key)) return side === "reply" || (value === false && isStrict === true);
      if (key === "oneOf" || key === "anyOf") return shape.absorbed.has(value);
      return /^(type|nullable|x-nullable)$/.test(key) || (key === "items" && shape.kind === "array");
    });
  }

  /** A member of `holder`, and the field that stores it. */
  member(holder: Shape, name: string, shape: Shape, draft: Draft | undefined, setting: Setting): void {
    const { side, isPatch, isChecked } = setting;
    const isOtherSide = shape.is(side === "request" ? "readOnly" : "writeOnly");
    if (isOtherSide && isChecked === true)
      this.warn(
        "member",
        "Inside an alternative or a named type, this member is kept and shown as it is sent.",
        shape,
      );
    if (isOtherSide) return;
    const keys = draft?.keys ?? {};
    if (side === "request") {
      if (draft === undefined || keys.readOnly === true)
        return this.warn(
          "member",
          "This member of a request is accepted, and neither checked nor stored.",
          shape,
          holder,
        );
      const isDemanded = keys.required === true && keys.default === undefined && isPatch !== true;
      if (holder.requires(name) && !isDemanded)
        this.warn(
          "request",
          `${isPatch === true ? "An update" : "A request"} may leave out this required member.`,
          shape,
          holder,
        );
      if (!holder.requires(name) && isDemanded)
        this.warn("narrowed", "Requests must send this optional member.", shape, holder);
    } else if (draft === undefined || keys.writeOnly === true) {
      return this.warn(
        "member",
        "Replies leave out this member, as requests or other replies give it another type.",
        shape,
        holder,
      );
    } else if (draft.note === PLACEHOLDER) {
      this.warn(
        "placeholder",
        "Replies must have this member, and show a placeholder until it is set.",
        shape,
        holder,
      );
    } else if (keys.readOnly === true && keys.default === undefined) {
      this.warn("member", "No request sets this member, so replies have no value for it.", shape, holder);
    }
    // Only a seed can give such a value, and it is named already.
    if (keys.readOnly === true && !isScalar(shape)) this.unknownKeywords(shape);
    else this.value(shape, draft, { ...setting, takesNull: keys.required !== true }, holder);
  }

  value(shape: Shape, given: Draft, outer: Setting, holder?: Shape): void {
    const draft =
      given.named === undefined ? given : { ...given.named, keys: { ...given.keys, ...given.named.keys } };
    const setting = {
      ...outer,
      isChecked: outer.isChecked === true || given.named !== undefined || draft.oneOf !== undefined,
    };
    const isNullAllowed = shape.nullable || (shape.onNull === "allows" && choicesOf(shape).some(isFree));
    if (
      outer.side === "request" &&
      isNullAllowed &&
      !(outer.takesNull ?? (draft.oneOf ?? [draft]).some(isAnything))
    )
      this.warn("narrowed", "Null is refused here.", shape, holder);
    const isServed = (key: string, value: Json, node: JsonObject): boolean => {
      // What alternatives have in common is judged with each of them.
      if (draft.oneOf !== undefined && !OF_CHOICE.test(key)) return true;
      if (!UNKNOWN_MEMBERS.has(key))
        return TESTS.get(key)?.(value, { draft, shape, node, side: outer.side }) === true;
      if (shape.kind !== "object" || outer.side === "reply") return true;
      if (value === false)
        return draft.keys.type === "object" && draft.values === undefined && setting.isStrict === true;
      return (
        (draft.values !== undefined && (key === "additionalProperties" || value === true)) ||
        (isAnything(draft) && value === true)
      );
    };
    this.keywords(shape, isServed);
    for (const node of shape.inherited)
      this.keys(
        node,
        (key, value) =>
          (OF_CHOICE.test(key) && key !== "type") || STRUCTURE.has(key) || isServed(key, value, node),
      );
    const isNarrowed =
      draft.oneOf === undefined && shape.variants.length === 0
        ? isNarrower(draft, shape)
        : !isAnything(draft) && draft.oneOf?.length !== choicesOf(shape).length;
    if (outer.side === "request" && isNarrowed)
      this.warn(
        "narrowed",
        "Some values that this allows are refused, as another schema of the same field does not.",
        shape,
      );
    const [seen, key] = [
      this.done.get(given.named ?? given) ?? new Set<string>(),
      JSON.stringify([shape.identity, setting]),
    ];
    if (seen.has(key)) return;
    this.done.set(given.named ?? given, seen.add(key));
    this.inside(shape, draft, setting);
  }

  /** Walks through lists within lists. `drafts` has the type of each alternative, by its identity. */
  private alternatives(shape: Shape, drafts: ReadonlyMap<string, Draft | undefined>, setting: Setting): void {
    for (const variant of shape.variants) {
      const draft = drafts.get(variant.identity);
      // Null is judged with the whole.
      if (draft !== undefined) this.value(variant, draft, { ...setting, takesNull: true });
      if (variant.variants.length === 0) continue;
      this.keywords(variant, (key, value) =>
        key === "oneOf" || key === "anyOf"
          ? isChoiceOf(variant, key, value)
          : key !== "default" && !isExtension(key),
      );
      this.alternatives(variant, drafts, setting);
    }
  }

  private inside(shape: Shape, draft: Draft, setting: Setting): void {
    const whole = { ...setting, takesNull: undefined, isPatch: false };
    const [choices, { oneOf }] = [choicesOf(shape), draft];
    if (oneOf !== undefined) {
      // Where only some alternatives are served, their keyword has its warning.
      if (oneOf.length === choices.length)
        this.alternatives(shape, new Map(choices.map((one, index) => [one.identity, oneOf[index]])), whole);
    } else if (shape.kind === "array") {
      if (draft.items !== undefined) this.value(shape.items, draft.items, whole);
    } else {
      if (shape.values !== undefined && draft.values !== undefined)
        this.value(shape.values, draft.values, whole);
      for (const [name, member] of shape.properties) {
        const field = draft.fields?.get(name);
        if (field === undefined && (draft.keys.type !== "object" || draft.values !== undefined))
          this.warn(
            "member",
            "This member is kept as it is sent, and not held to its own schema.",
            member,
            shape,
          );
        else this.member(shape, name, member, field, setting.isChecked === true ? whole : setting);
      }
    }
  }

  /** An envelope or an error, and the template that fills it. `at` leads to the records, which it passes over. */
  template(whole: Shape, template: Json | undefined, at?: readonly string[]): void {
    if (at?.length === 0)
      return whole.kind === "array"
        ? this.unknownKeywords(whole, (key) => !/^(min|max)Items/.test(key))
        : undefined;
    const shape = variantOf(whole);
    const isConstant =
      !isObject(template) && !isList(template) && !(typeof template === "string" && /^=[^=]/.test(template));
    this.unknownKeywords(whole, (key, value) => !key.endsWith("Of") || whole.absorbed.has(value));
    if (shape !== whole) this.unknownKeywords(shape);
    if (isConstant && template !== true && shape.enum?.length !== 1)
      this.warn("placeholder", "Replies always have the same placeholder here.", whole);
    if (isList(template)) for (const item of template) this.template(shape.items, item, at?.slice(1));
    if (!isObject(template)) return;
    for (const [name, member] of shape.properties) {
      const filled = getOwn(template, name);
      if (filled !== undefined) this.template(member, filled, name === at?.[0] ? at.slice(1) : undefined);
      else if (!member.is("writeOnly"))
        this.warn("member", "Replies never have this member, as nothing gives it a value.", member, shape);
    }
  }
}
