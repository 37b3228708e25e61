// From the type of a value to its schema, in a reply and in a request.
import { writeExact } from "../../core/model/exact-json.js";
import { memberName, type RequestFormat } from "../../core/model/requests.js";
import type { Schema } from "../../core/model/schema.js";
import {
  isUnshown,
  type Field,
  type FileType,
  type TimeFormat,
  type ValueType,
} from "../../core/model/value.js";
import { entryOf } from "../../core/values/types/table.js";
import { writeValue, writingFor, type Writing } from "../../core/values/write.js";
import { needsUpload } from "../../core/wire/files.js";
import { keptSchema, uploadSchema } from "./files.js";
import { described, NULL, toObject, union, type Member } from "./schema.js";

/** How a request writes its values. */
export interface Sending {
  readonly format: RequestFormat;
  readonly time: TimeFormat;
  /** Objects merge into what is stored, so no member is required and null removes one. */
  readonly patch: boolean;
  /** In an update, what becomes of a member that replies do not show, if it is left out. */
  readonly unshown?: keyof typeof LEFT_OUT;
  /** It is a form or a query, which has no null. */
  readonly textual: boolean;
  /** It is a multipart form, whose parts may be files. */
  readonly uploads?: boolean;
  /** It may name the files that a field has already. */
  readonly keeps?: boolean;
}

const LEFT_OUT = {
  kept: "If it is left out, what is stored stays.",
  inArray: "Send it again whenever its array changes. Only an unchanged array keeps what is stored.",
} as const;

/** A value that may be unset, as replies show it. */
export function orUnset({ schema, optional }: Member, { unset }: Writing): Member {
  return unset === "null" ? { schema: union(schema, NULL), optional } : { schema, optional: true };
}

/** A type in checked JSON, which requests and replies have alike. A document has each named type under its name. */
export function checkedType(type: ValueType): Schema {
  const member = ({ name, type: own, required, description }: Field): [string, Member] => [
    name,
    {
      schema: described(required ? checkedType(own) : union(checkedType(own), NULL), description),
      optional: !required,
    },
  ];
  return entryOf(type).schema(type, {
    sent: true,
    time: "rfc3339",
    item: checkedType,
    entry: checkedType,
    object: (fields) => toObject(fields.map(member), false),
    checked: ({ named, oneOf = [] }) =>
      named ? { $ref: `#/components/schemas/${named.name}` } : union(...oneOf.map(checkedType)),
  });
}

/** A value as `writeValue` gives it. */
export function shownType(type: ValueType, writing: Writing): Schema {
  const inner = (item: ValueType): Schema => shownType(item, writing);
  const member = (field: Field): [string, Member] => {
    const schema = described(shownType(field.type, writingFor(field, writing)), field.description);
    return [field.wireName ?? field.name, field.required ? { schema } : orUnset({ schema }, writing)];
  };
  return entryOf(type).schema(type, {
    sent: false,
    time: writing.time,
    item: inner,
    entry: type.kind === "object" ? checkedType : inner,
    checked: checkedType,
    object: (fields) => toObject(fields.filter((one) => !isUnshown(one)).map(member)),
  });
}

/** In words, because generators take a member with `default` for one that must be sent. */
function tellDefault({ type, default: fallback }: Field, { time, patch }: Sending): string | undefined {
  if (patch || fallback?.kind !== "literal" || typeof fallback.value === "object") return undefined;
  return `Default: \`${writeExact(writeValue(type, fallback.value, { time, unset: "omit", exact: true }))}\`.`;
}

/** A field or input in a request. */
export function sentField(field: Field, sending: Sending): Schema {
  const own = writingFor(field, sending);
  const schema = sentType(field.type, own);
  const nullable = !field.required && !sending.textual;
  return described(nullable ? union(schema, NULL) : schema, field.description, tellDefault(field, own));
}

export function closing({ format }: Sending): false | undefined {
  return format.unknownFields === "refuse" && format.readOnlyFields === "refuse" ? false : undefined;
}

/** Whether a request can give it a value at all. */
export function isSendable({ type }: Field, { uploads, keeps }: Sending): boolean {
  return uploads === true || keeps === true || !needsUpload(type);
}

function sentFile(type: FileType, { uploads, keeps, patch, time }: Sending): Schema {
  const kept = keptSchema(shownType(type, { time, unset: "omit" }));
  if (uploads !== true) return kept;
  // A patch keeps a single file by leaving it out.
  return keeps === true && !patch ? union(uploadSchema(type), kept) : uploadSchema(type);
}

/** A value as `readValue` takes it. */
export function sentType(type: ValueType, sending: Sending): Schema {
  if (type.kind === "file") return sentFile(type, sending);
  const { format, patch, textual, time, unshown } = sending;
  const member = (field: Field): [string, Member] => {
    const schema = sentField(field, sending);
    return [
      memberName(format, field),
      unshown !== undefined && isUnshown(field)
        ? { schema: described(schema, LEFT_OUT[unshown]), optional: true }
        : { schema, optional: patch || !field.required || field.default !== undefined },
    ];
  };
  // The limits of a map hold for what the patch leaves.
  const whole =
    patch && type.kind === "map" ? { ...type, minProperties: undefined, maxProperties: undefined } : type;
  return entryOf(whole).schema(whole, {
    sent: true,
    time,
    item: (item) => sentType(item, { ...sending, patch: false, unshown: unshown && "inArray" }),
    entry: (entry) =>
      union(
        type.kind === "object" ? checkedType(entry) : sentType(entry, sending),
        ...(patch && !textual ? [NULL] : []),
      ),
    checked: checkedType,
    object: (fields) =>
      toObject(
        fields.filter((one) => one.readOnly !== true && isSendable(one, sending)).map(member),
        closing(sending),
      ),
  });
}
