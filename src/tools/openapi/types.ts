// From the type of a value to its schema, in a reply and in a request.
import { memberName, type RequestFormat } from "../../core/model/requests.js";
import {
  isUnshown,
  type DecimalType,
  type Field,
  type StringType,
  type TimeFormat,
  type ValueType,
} from "../../core/model/value.js";
import { MOST_WHOLE_DIGITS } from "../../core/values/decimal.js";
import { WEBHOOK_URL } from "../../core/values/formats.js";
import { TIME_EXAMPLES } from "../../core/values/time.js";
import { writeValue, writingFor, type Writing } from "../../core/values/write.js";
import { ANY, described, NULL, prose, toObject, union, type Member, type Schema } from "./schema.js";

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
}

const LEFT_OUT = {
  kept: "If it is left out, what is stored stays.",
  inArray: "Send it again whenever its array changes. Only an unchanged array keeps what is stored.",
} as const;

const BOUNDS = {
  minimum: "At least",
  maximum: "At most",
  exclusiveMinimum: "More than",
  exclusiveMaximum: "Less than",
  multipleOf: "A multiple of",
} as const;

function describeTime(format: TimeFormat): Schema {
  const description = `${TIME_EXAMPLES[format].replace("a", "A")}.`;
  if (format === "unix" || format === "unix-ms") return { type: "integer", format: "int64", description };
  if (format !== "rfc2822") return { type: "string", format: "date-time" };
  const pattern = String.raw`^(?:[A-Z][a-z]{2}, )?\d\d? [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d (?:GMT|[+-]\d{4})$`;
  return { type: "string", pattern, description, examples: ["Thu, 31 Jan 2030 09:30:00 +0000"] };
}

/** Validators read patterns as JavaScript does, which refuses some that RE2 takes. */
function isPortable(pattern: string): boolean {
  try {
    return new RegExp(pattern, "u").unicode;
  } catch {
    return false;
  }
}

function describeString({ enum: listed, minLength, maxLength, pattern, format }: StringType): Schema {
  const portable = pattern === undefined || isPortable(pattern);
  const web = format === "url" || format === WEBHOOK_URL;
  return {
    type: "string",
    enum: listed,
    minLength,
    maxLength,
    pattern: portable ? pattern : undefined,
    format: web ? "uri" : format,
    description: prose(
      web && "An http or https URL.",
      !portable && `Matches the RE2 pattern \`${pattern}\`.`,
    ),
  };
}

/** JSON Schema has no bounds for text, so those of a decimal are told in words. */
function describeDecimal(type: DecimalType, sent: boolean): Schema {
  const bounds = Object.entries(BOUNDS).map(([keyword, words]) => {
    const bound = type[keyword as keyof typeof BOUNDS];
    return bound !== undefined && `${words} ${bound}.`;
  });
  const fraction = type.scale === 0 ? "" : String.raw`(\.\d{1,${type.scale}}0*)?`;
  return {
    type: "string",
    format: "decimal",
    pattern: sent ? String.raw`^-?\d{1,${MOST_WHOLE_DIGITS}}${fraction}$` : String.raw`^-?\d+(\.\d+)?$`,
    description: prose(...bounds),
  };
}

interface Side {
  readonly sent: boolean;
  readonly time: TimeFormat;
  readonly item: (type: ValueType) => Schema;
  readonly entry: (type: ValueType) => Schema;
  readonly object: (fields: readonly Field[]) => Schema;
}

function describeType(type: ValueType, side: Side): Schema {
  switch (type.kind) {
    case "string":
      return describeString(type);
    case "integer":
    case "number": {
      const { kind, enum: listed, minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = type;
      const bounds = { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf };
      return { type: kind, format: kind === "integer" ? "int64" : undefined, enum: listed, ...bounds };
    }
    case "decimal":
      return describeDecimal(type, side.sent);
    case "boolean":
      return { type: "boolean" };
    case "timestamp":
      return describeTime(side.time);
    case "date":
      return { type: "string", format: "date" };
    case "ref":
      return { type: type.id, "x-ninefold-ref": type.to };
    case "array": {
      const { minItems, maxItems, uniqueItems } = type;
      return { type: "array", items: side.item(type.items), minItems, maxItems, uniqueItems };
    }
    case "map": {
      const { minProperties, maxProperties } = type;
      const propertyNames = type.propertyNames && describeString(type.propertyNames);
      const additionalProperties = side.entry(type.values);
      return { type: "object", additionalProperties, propertyNames, minProperties, maxProperties };
    }
    case "object":
      return side.object([...type.fields.values()]);
    case "json":
      return ANY;
  }
}

/** A value that may be unset, as replies show it. */
export function orUnset({ schema, optional }: Member, { unset }: Writing): Member {
  return unset === "null" ? { schema: union(schema, NULL), optional } : { schema, optional: true };
}

/** A value as `writeValue` gives it. */
export function shownType(type: ValueType, writing: Writing): Schema {
  const inner = (item: ValueType): Schema => shownType(item, writing);
  const member = (field: Field): [string, Member] => {
    const schema = described(shownType(field.type, writingFor(field, writing)), field.description);
    return [field.wireName ?? field.name, field.required ? { schema } : orUnset({ schema }, writing)];
  };
  return describeType(type, {
    sent: false,
    time: writing.time,
    item: inner,
    entry: inner,
    object: (fields) => toObject(fields.filter((one) => !isUnshown(one)).map(member)),
  });
}

/** In words, because generators take a member with `default` for one that must be sent. */
function tellDefault({ type, default: fallback }: Field, { time, patch }: Sending): string | undefined {
  if (patch || fallback?.kind !== "literal" || typeof fallback.value === "object") return undefined;
  return `Default: \`${JSON.stringify(writeValue(type, fallback.value, { time, unset: "omit" }))}\`.`;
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

/** A value as `readValue` takes it. */
export function sentType(type: ValueType, sending: Sending): Schema {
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
  return describeType(whole, {
    sent: true,
    time,
    item: (item) => sentType(item, { ...sending, patch: false, unshown: unshown && "inArray" }),
    entry: (entry) => union(sentType(entry, sending), ...(patch && !textual ? [NULL] : [])),
    object: (fields) => toObject(fields.filter((one) => one.readOnly !== true).map(member), closing(sending)),
  });
}

/** The same kind of value, without its constraints. */
export function loosen(type: ValueType): ValueType {
  if (type.kind === "array") return { kind: "array", items: loosen(type.items) };
  if (type.kind === "map") return { kind: "map", values: loosen(type.values) };
  if (type.kind === "object") return { kind: "map", values: { kind: "json" } };
  if (type.kind === "decimal") return { kind: "decimal", scale: type.scale };
  return type.kind === "ref" ? type : { kind: type.kind };
}
