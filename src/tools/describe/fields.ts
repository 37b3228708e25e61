import { holdsFiles } from "../../core/model/files.js";
import type { Field, Fields, ValueType } from "../../core/model/value.js";
import { elementOf } from "../../core/model/walk.js";
import { tagOf } from "../../core/values/alternatives.js";
import { entryOf } from "../../core/values/types/table.js";
import type { Words } from "../../core/values/types/words.js";
import { defaultOf } from "../../core/values/write.js";
import { code, codes, sentence, sentences } from "./markdown.js";
import { count, noun, rule, TIME_FORMATS, value } from "./words.js";

const WORDS: Words = {
  code,
  codes,
  count,
  noun,
  name: nameType,
  each(prefix, type) {
    const said = type && describeConstraints(type);
    return said && `${prefix}: ${said.charAt(0).toLowerCase()}${said.slice(1)}`;
  },
};

export function nameType(type: ValueType): string {
  return entryOf(type).name?.(type, WORDS) ?? type.kind;
}

export function describeConstraints(type: ValueType): string {
  return sentences(...(entryOf(type).describe?.(type, WORDS) ?? []));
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
  const fallback = defaultOf(field);
  return sentences(
    sentence(field.description) ?? ROLES[field.role],
    describeConstraints(type),
    field.time && `As ${TIME_FORMATS[field.time]}.`,
    fallback && `${field.readOnly === true ? "Starts as" : "If not given:"} ${value(fallback)}.`,
    field.generate && "Generated at random.",
    counter &&
      field.role !== "id" &&
      `Counts up from ${counter.start}${counter.per.length > 0 ? ` for each ${codes(counter.per)}` : ""}.`,
    field.unique === true && field.role !== "id" && "Unique.",
    field.personal === true && "Personal: an erasure unsets it.",
    field.compare && "Letter case is ignored where it is looked up, filtered, sorted or unique.",
    field.computed &&
      field.link !== true &&
      `${field.computed.kind === "literal" ? "Always" : "Computed as"} ${value(field.computed)}.`,
    children &&
      `${children.as === undefined ? "Up to" : `The ${code(children.as)} of up to`} ${children.limit} records whose ${code(children.by)} is this one${field.embed === true ? ", each shown whole" : ", shown when expanded"}.`,
    field.embed === true &&
      children === undefined &&
      (holdsFiles(type) ? "Shown with its `url`." : "Shown as the whole record."),
    field.onDelete && ON_DELETE[field.onDelete],
    field.onErase &&
      `Erasing its target ${field.onErase === "keep" ? "does not erase" : "erases"} this record.`,
    field.wireName && `Replies call it ${code(field.wireName)}.`,
    field.read && `Shown only if ${rule(field.read)}.`,
    field.write && `May be written only if ${rule(field.write)}.`,
  );
}

/** The members of the objects in a type. Those of an alternative have its tag or its number, as in `source(card).last4`. */
export function listInside(type: ValueType, path: string): [string, Field][] {
  const element = elementOf(type);
  if (element !== undefined) return listInside(element, path + (type.kind === "array" ? "[]" : ".*"));
  if (type.kind === "object")
    return [
      ...flatten(type.fields, `${path}.`),
      ...(type.values ? listInside(type.values, `${path}.*`) : []),
    ];
  const oneOf = (type.kind === "json" && type.oneOf) || [];
  return oneOf.flatMap((one, at) =>
    listInside(one, `${path}(${tagOf(type)?.choices.get(one)?.join("|") ?? at + 1})`),
  );
}

/** Each field, followed by the members of the objects in it, under names such as `lines[].sku`. */
export function flatten(fields: Fields, prefix = ""): [string, Field][] {
  return [...fields.values()].flatMap((field): [string, Field][] => [
    [prefix + field.name, field],
    ...listInside(field.type, prefix + field.name).map(([name, member]): [string, Field] => [
      name,
      field.readOnly === true ? { ...member, readOnly: true } : member,
    ]),
  ]);
}
