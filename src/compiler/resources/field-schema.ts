import { z } from "zod";
import type { Json } from "../../core/model/json.js";
import type { Generator, TimeFormat } from "../../core/model/value.js";
import { TIME_EXAMPLES } from "../../core/values/time.js";
import { toShape } from "../../core/values/types/keys.js";
import { KINDS, TYPE_KEYS } from "../../core/values/types/table.js";
import { description, expression, keys, named, oneOrMore, template } from "../language/words.js";

const flag = z.boolean().optional();

/** The keys that say nothing of the type. */
const plainKeys = {
  required: flag.describe("Must be set and not null."),
  default: template.optional().describe("A value or expression for a field that is left out on create."),
  unique: flag.describe("No two records of a tenant may have the same value."),
  immutable: flag.describe("A request cannot change it after create."),
  personal: flag.describe("About a person. Erasing or deleting the record removes it, and every copy of it."),
  readOnly: flag.describe("A request cannot write it."),
  writeOnly: flag.describe("Never shown in a reply or event."),
  shownOnce: flag.describe("Shown in the reply to create, and never again."),
  filter: flag.describe("Lists can be filtered by it. Indexed."),
  sort: flag.describe("Lists can be sorted by it. Indexed."),
  search: flag.describe("A list's search looks for words in it. Indexed."),
  compare: z
    .enum(["caseless"])
    .optional()
    .describe("Uniqueness, lookups, filters and order ignore letter case. It is stored as typed."),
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
  onErase: z
    .enum(["cascade", "keep"])
    .optional()
    .describe("Whether erasing the ref's target erases this record too. Default: if onDelete is cascade."),
  read: expression.optional().describe("Only callers for whom this is true see the field."),
  write: expression.optional().describe("Only callers for whom this is true can change the field."),
  backfill: template
    .optional()
    .describe(
      "Fills stored records when the field is new, newly required or of a new type. `old` is the stored record.",
    ),
  was: z.string().optional().describe("The name that stored data has this field under."),
};

/** It also has the keys of its type. */
export interface FieldSpec extends z.output<z.ZodObject<typeof plainKeys>> {
  /** A kind, or a name from `service.types`. */
  type: string;
  description?: string;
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

/** With a capital, so that no kind which is added later takes a spec's name. */
export const TYPE_NAME = /^[A-Z][A-Za-z\d]{0,49}$/;

const typeName = z
  .unknown()
  .check(({ value, issues }) => {
    if (typeof value !== "string" || !(TYPE_NAME.test(value) || KINDS.some((kind) => kind === value)))
      issues.push({ code: "invalid_value", values: KINDS, input: value });
  })
  .nonoptional()
  .meta({ type: "string", anyOf: [{ enum: KINDS }, { pattern: TYPE_NAME.source }] });

const nested = z.lazy((): z.ZodType<FieldSpec> => fieldSchema);

export const fieldSchema: z.ZodType<FieldSpec> = keys({
  type: typeName.describe("The kind of value, or a name from `service.types`."),
  description,
  ...toShape(TYPE_KEYS, { mapping: keys, field: nested, fields: named(nested, fieldName) }),
  ...plainKeys,
}).meta({ id: "field" }) as unknown as z.ZodType<FieldSpec>;

export const fieldsSchema = named(fieldSchema, fieldName);
