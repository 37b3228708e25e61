import type { Bounds, Field, Fields, ValueType } from "../../core/model/value.js";
import { code, codes, sentence, sentences, type Block } from "./markdown.js";
import { count, noun, rule, TIME_FORMATS, value } from "./words.js";

export function nameType(type: ValueType): string {
  if (type.kind === "array") return `list of ${nameType(type.items)}`;
  if (type.kind === "map") return `map of ${nameType(type.values)}`;
  if (type.kind === "ref") return `${noun(type.to)} id`;
  if (type.kind === "json") return "any JSON";
  return type.kind === "string" && type.format !== undefined ? `string (${type.format})` : type.kind;
}

function describeSize(least: number | undefined, most: number | undefined, unit: string): Block {
  if (most === undefined) return least !== undefined && least > 0 && `At least ${count(least, unit)}.`;
  if (least === most) return `Exactly ${count(most, unit)}.`;
  return `${least === undefined ? "At most" : `${least} to`} ${count(most, unit)}.`;
}

const BOUNDS: Readonly<Record<keyof Bounds<unknown>, string>> = {
  minimum: "At least",
  exclusiveMinimum: "More than",
  maximum: "At most",
  exclusiveMaximum: "Less than",
  multipleOf: "A multiple of",
};

function describeBounds(bounds: Bounds<string | number>): Block[] {
  return (Object.keys(BOUNDS) as (keyof typeof BOUNDS)[]).map(
    (key) => bounds[key] !== undefined && `${BOUNDS[key]} ${bounds[key]}.`,
  );
}

function prefixed(prefix: string, type: ValueType | undefined): Block {
  const said = type && describeConstraints(type);
  return said && `${prefix}: ${said.charAt(0).toLowerCase()}${said.slice(1)}`;
}

export function describeConstraints(type: ValueType): string {
  const choices =
    "enum" in type &&
    type.enum !== undefined &&
    `${type.enum.length > 1 ? "One of" : "Always"} ${codes(type.enum, "or")}.`;
  switch (type.kind) {
    case "string":
      return sentences(
        choices,
        describeSize(type.minLength, type.maxLength, "character"),
        type.pattern && `Matches ${code(type.pattern)}.`,
      );
    case "integer":
    case "number":
      return sentences(choices, ...describeBounds(type));
    case "decimal":
      return sentences(`Text with ${count(type.scale, "decimal place")}.`, ...describeBounds(type));
    case "array":
      return sentences(
        describeSize(type.minItems, type.maxItems, "item"),
        type.uniqueItems && "No item twice.",
        prefixed("Each item", type.items),
      );
    case "map":
      return sentences(
        describeSize(type.minProperties, type.maxProperties, "key"),
        prefixed("Each key", type.propertyNames),
        prefixed("Each value", type.values),
      );
    case "boolean":
    case "date":
    case "json":
    case "object":
    case "ref":
    case "timestamp":
      return "";
  }
}

const ON_DELETE = {
  restrict: "Its target cannot be deleted.",
  cascade: "Deleting its target deletes this record.",
  unset: "Deleting its target unsets it.",
  keep: "",
} as const;

const ROLES: Partial<Record<Field["role"], string>> = {
  created: "When the record was created.",
  updated: "When it last changed.",
};

/** All that there is to say of a field besides its name and type. */
export function describeField(field: Field): string {
  const { type, counter, children } = field;
  return sentences(
    sentence(field.description) ?? ROLES[field.role],
    describeConstraints(type),
    field.time && `As ${TIME_FORMATS[field.time]}.`,
    field.default && `${field.readOnly === true ? "Starts as" : "If not given:"} ${value(field.default)}.`,
    field.generate && "Generated at random.",
    counter &&
      field.role !== "id" &&
      `Counts up from ${counter.start}${counter.per.length > 0 ? ` for each ${codes(counter.per)}` : ""}.`,
    field.unique === true && field.role !== "id" && "Unique.",
    field.computed &&
      `${field.computed.kind === "literal" ? "Always" : "Computed as"} ${value(field.computed)}.`,
    children &&
      `Up to ${children.limit} records whose ${code(children.by)} is this one${field.embed === true ? ", each shown whole" : ", shown when expanded"}.`,
    field.embed === true && children === undefined && "Shown as the whole record.",
    field.onDelete && ON_DELETE[field.onDelete],
    field.wireName && `Replies call it ${code(field.wireName)}.`,
    field.read && `Shown only if ${rule(field.read)}.`,
    field.write && `May be written only if ${rule(field.write)}.`,
  );
}

/** Each field, followed by the members of the objects in it, under names such as `lines[].sku`. */
export function flatten(fields: Fields, prefix = ""): [string, Field][] {
  const inside = (type: ValueType, path: string): [string, Field][] => {
    if (type.kind === "array") return inside(type.items, `${path}[]`);
    if (type.kind === "map") return inside(type.values, `${path}.*`);
    return type.kind === "object" ? flatten(type.fields, `${path}.`) : [];
  };
  return [...fields.values()].flatMap((field): [string, Field][] => [
    [prefix + field.name, field],
    ...inside(field.type, prefix + field.name).map(([name, member]): [string, Field] => [
      name,
      field.readOnly === true ? { ...member, readOnly: true } : member,
    ]),
  ]);
}
