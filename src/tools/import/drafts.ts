// A field as it will be written, and the types of single values.
import type { Json } from "../../core/model/json.js";
import { FORMATS } from "../../core/values/formats.js";
import { findPatternProblem } from "../../core/values/pattern.js";
import { BASE64, fits } from "./placeholders.js";
import type { Shape } from "./shape.js";

export interface Draft {
  keys: Record<string, Json | undefined>;
  items?: Draft;
  values?: Draft;
  fields?: Map<string, Draft>;
  oneOf?: Draft[];
  /** What its type stands for, if that is a name. */
  named?: Draft;
  note?: string;
}

export const PLACEHOLDER = "placeholder";

export const INT32 = 2 ** 31;

export function boundsOf(shape: Shape, names: readonly string[]): Draft["keys"] {
  const isOfUse = (name: string, value = Infinity): boolean =>
    Math.abs(value) <= Number.MAX_SAFE_INTEGER && !(value === 0 && /^min[A-Z]/.test(name));
  return Object.fromEntries(
    names.flatMap((name) => (isOfUse(name, shape.bound(name)) ? [[name, shape.bound(name)]] : [])),
  );
}

export function arrayType(shape: Shape, items: Draft): Draft {
  const uniqueItems = shape.is("uniqueItems") || undefined;
  return { keys: { type: "array", ...boundsOf(shape, ["minItems", "maxItems"]), uniqueItems }, items };
}

export function mapType(shape: Shape, values: Draft): Draft {
  return { keys: { type: "map", ...boundsOf(shape, ["minProperties", "maxProperties"]) }, values };
}

function numberType(shape: Shape, isPlain: boolean): Draft {
  const formats = shape.kind === "integer" ? shape.all("format") : [];
  const { minimum, maximum, ...rest } = boundsOf(shape, [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
  ]);
  const low = shape.is("exclusiveMinimum") ? { exclusiveMinimum: minimum } : { minimum };
  const high = shape.is("exclusiveMaximum") ? { exclusiveMaximum: maximum } : { maximum };
  const keys: Draft["keys"] = { type: shape.kind, ...low, ...high, ...rest };
  const isWide =
    shape.kind === "integer" &&
    ["minimum", "maximum"].some((end) => Math.abs(shape.bound(end) ?? 0) > Number.MAX_SAFE_INTEGER);
  if (formats.includes("int32")) {
    if (keys.exclusiveMinimum === undefined) keys.minimum = Math.max(Number(minimum ?? -INT32), -INT32);
    if (keys.exclusiveMaximum === undefined) keys.maximum = Math.min(Number(maximum ?? INT32), INT32 - 1);
  } else if (!isPlain && (formats.includes("int64") || isWide)) keys.type = "int64";
  return { keys };
}

/** `isPlain` keeps to the types that checked JSON has. */
export function scalarType(shape: Shape, isPlain = false): Draft {
  const { kind: type } = shape;
  if (type === "boolean") return { keys: { type } };
  const values = shape.enum?.filter((value) => fits(shape, value)) ?? [];
  if (values.length > 0) return { keys: { type, enum: values } };
  if (type !== "string") return numberType(shape, isPlain);
  const formats = shape.all("format");
  const format = FORMATS.find((one) => formats.includes(one));
  const pattern = shape.text("pattern") ?? (formats.includes("byte") ? BASE64 : undefined);
  const lengths = boundsOf(shape, ["minLength", "maxLength"]);
  // A timestamp is shown in 24 characters, whatever was sent.
  if (
    !isPlain &&
    pattern === undefined &&
    (format === "date" || (format === "date-time" && fits(shape, "2030-01-31T12:00:00.000Z")))
  )
    return { keys: { type: format === "date" ? "date" : "timestamp" } };
  const usable = pattern === undefined || findPatternProblem(pattern) === undefined;
  return {
    keys: { type, format, ...lengths, pattern: usable ? pattern : undefined },
    note: usable ? undefined : `not checked, as it is not RE2: ${pattern}`,
  };
}
