import { z } from "zod";
import type { Json } from "../../core/model/json.js";
import type { Generator, TimeFormat, ValueType } from "../../core/model/value.js";
import { LARGEST_SCALE } from "../../core/values/decimal.js";
import { FORMATS } from "../../core/values/formats.js";
import { TIME_EXAMPLES } from "../../core/values/time.js";
import { description, expression, keys, named, oneOrMore, template } from "../language/words.js";

const KINDS = [
  "string",
  "integer",
  "number",
  "decimal",
  "boolean",
  "timestamp",
  "date",
  "ref",
  "array",
  "map",
  "object",
  "json",
] as const;

const count = z.int().min(0).optional();
const bound = z.union([z.number(), z.string()]).optional();
const flag = z.boolean().optional();

const textRules = {
  minLength: count.describe("Fewest characters, counted in code points."),
  maxLength: count.describe("Most characters, counted in code points."),
  pattern: z
    .string()
    .optional()
    .describe("A pattern that must be found in the text, without lookaround. Anchor it with ^ and $."),
  format: z.enum(FORMATS).optional().describe("A well-known shape of text."),
};

const plainKeys = {
  type: z.enum(KINDS).describe("The kind of value."),
  description,
  enum: z.array(template).min(1).optional().describe("The only values allowed."),
  const: template.optional().describe("The only value allowed."),
  ...textRules,
  minimum: bound.describe("Least value allowed."),
  maximum: bound.describe("Greatest value allowed."),
  exclusiveMinimum: bound.describe("Values must be above this."),
  exclusiveMaximum: bound.describe("Values must be below this."),
  multipleOf: bound.describe("Values must be a multiple of this."),
  scale: z.int().min(0).max(LARGEST_SCALE).optional().describe("A decimal's number of places."),
  to: z.string().optional().describe("The resource that a ref points to."),
  minItems: count.describe("Fewest items in an array."),
  maxItems: count.describe("Most items in an array."),
  uniqueItems: flag.describe("No item of the array may repeat."),
  minProperties: count.describe("Fewest keys in a map."),
  maxProperties: count.describe("Most keys in a map."),
  propertyNames: keys(textRules).optional().describe("Rules for a map's keys."),
  required: flag.describe("Must be set and not null."),
  default: template.optional().describe("A value or expression for a field that is left out on create."),
  generate: keys({
    prefix: z.string().optional().describe("Text before the random part."),
    bytes: z.int().min(1).max(256).optional().describe("How many random bytes. Default 32."),
    encoding: z
      .enum(["base64", "base64url", "hex"])
      .optional()
      .describe("How they are written. Default hex."),
  })
    .optional()
    .describe("Fills a string that is left out on create with random text."),
  unique: flag.describe("No two records of a tenant may have the same value."),
  immutable: flag.describe("A request cannot change it after create."),
  readOnly: flag.describe("A request cannot write it."),
  writeOnly: flag.describe("Never shown in a reply or event."),
  shownOnce: flag.describe("Shown in the reply to create, and never again."),
  filter: flag.describe("Lists can be filtered by it. Indexed."),
  sort: flag.describe("Lists can be sorted by it. Indexed."),
  computed: template
    .optional()
    .describe("A value or template that gives the field whenever it is read. Nothing is stored."),
  counter: z
    .union([
      z.literal(true),
      keys({
        per: oneOrMore(z.string()).optional().describe("Count separately for each value of these fields."),
        start: z.int().min(0).optional().describe("The first number. Default 1."),
      }),
    ])
    .optional()
    .describe("Numbers new records, without gaps or repeats."),
  hidden: flag.describe("Left out of records on the wire. Templates and filters can still use it."),
  shownAs: z
    .string()
    .min(1)
    .optional()
    .describe("Its name in replies and events, where that differs from its name in requests."),
  time: z
    .enum(Object.keys(TIME_EXAMPLES) as TimeFormat[])
    .optional()
    .describe("The format of this field's times, in place of the service's."),
  embed: flag.describe("A ref is always shown as its record."),
  onDelete: z
    .enum(["restrict", "cascade", "unset"])
    .optional()
    .describe("What deleting the ref's target does to this record. Default restrict."),
  read: expression.optional().describe("Only callers for whom this is true see the field."),
  write: expression.optional().describe("Only callers for whom this is true can change the field."),
  backfill: template
    .optional()
    .describe(
      "Fills stored records when the field is new, newly required or of a new type. `old` is the stored record.",
    ),
  was: z.string().optional().describe("The name that stored data has this field under."),
};

export interface FieldSpec extends z.output<z.ZodObject<typeof plainKeys>> {
  type: ValueType["kind"];
  default?: Json;
  generate?: Partial<Generator>;
  items?: FieldSpec;
  values?: FieldSpec;
  fields?: Record<string, FieldSpec>;
}

export const fieldName = z
  .string()
  .regex(/^[\p{L}\p{N}_$@#:+-]{1,50}$/u, "must be at most 50 letters, digits and the signs _ $ @ # : + -")
  .refine((name) => !(name in Object.prototype), "is reserved by JavaScript; choose another name");

const nested = z.lazy((): z.ZodType<FieldSpec> => fieldSchema);

export const fieldSchema: z.ZodType<FieldSpec> = keys({
  ...plainKeys,
  items: nested.optional().describe("The type of an array's items."),
  values: nested.optional().describe("The type of a map's values."),
  fields: named(nested, fieldName).optional().describe("An object's fields, by name."),
}).meta({ id: "field" });

export const fieldsSchema = named(fieldSchema, fieldName);
