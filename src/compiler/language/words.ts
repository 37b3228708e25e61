// The small schemas that every part is written in.
import { z } from "zod";
import { isObject, type Json, type Path } from "../../core/model/json.js";
import { DURATION, parseDuration, parseSize, SIZE } from "../../core/values/units.js";

/** A mapping with these keys and no others. */
export const keys = z.strictObject;

function dropExtensions(value: unknown): unknown {
  return isObject(value)
    ? Object.fromEntries(Object.entries(value).filter(([key]) => !key.startsWith("x-")))
    : value;
}

/** A mapping from names that the author chooses. */
export function named<T extends z.ZodType>(
  value: T,
  name: z.ZodString = z.string(),
): z.ZodType<Record<string, z.output<T>>> {
  return z.preprocess(dropExtensions, z.record(name, value)) as z.ZodType<Record<string, z.output<T>>>;
}

export function oneOrMore<T extends z.ZodType>(item: T): z.ZodType<z.output<T> | z.output<T>[]> {
  return z.union([item, z.array(item).min(1)]);
}

/** The items of a `oneOrMore`, each with its place. */
export function listOf<T>(value: T | T[] | undefined, at: Path): [T, Path][] {
  if (Array.isArray(value)) return value.map((item, index) => [item, [...at, index]]);
  return value === undefined ? [] : [[value, at]];
}

export const identifier = z
  .string()
  .regex(
    /^[A-Za-z]\w{0,49}$/,
    "must start with a letter and hold at most 50 letters, digits and underscores",
  );

export const description = z.string().optional().describe("For people; it changes no behaviour.");

export const expression = z.string().regex(/^=(?!=)/, 'must be an expression, which starts with "="');

/** A YAML tree whose leaves may be expressions. */
export const template = z.unknown() as z.ZodType<Json>;

export const headerName = z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a possible header name");

export const headers = z.record(headerName, template);

export const mediaType = z.string().regex(/^[\w.+-]+\/[\w.+-]+(;[ -~]+)?$/, "must be a media type");

const NOT_A_DURATION = "must be a duration such as 500ms, 30s, 5m, 2h or 7d";
export const duration = z
  .string(NOT_A_DURATION)
  .regex(DURATION, NOT_A_DURATION)
  .refine((text) => (parseDuration(text) ?? 1) <= 36_500 * 86_400_000, "must be at most 36500d");

export const positiveDuration = duration.refine(
  (text) => parseDuration(text) !== 0,
  "must be more than zero",
);

/** How long one step may take. Timers overflow past 24 days. */
export const timeout = positiveDuration.refine(
  (text) => (parseDuration(text) ?? 1) <= 3_600_000,
  "must be at most 1h",
);

const NOT_A_SIZE = "must be a size such as 512b, 256kb or 1mb";
export const size = z.string(NOT_A_SIZE).regex(SIZE, NOT_A_SIZE);

/** For text that `duration` has accepted. */
export function toMilliseconds(text: string): number {
  return parseDuration(text) ?? 0;
}

/** For text that `size` has accepted. */
export function toBytes(text: string): number {
  return parseSize(text) ?? 0;
}

/** A key that the defaults fill in when the spec leaves it out. */
export function given<T>(value: T | undefined): T {
  if (value === undefined) throw new Error("The defaults lack a key.");
  return value;
}
