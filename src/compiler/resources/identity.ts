// The fields that every record has: its id and its times.
import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import { LONGEST_ID, SOLE_ID, type IdRule } from "../../core/model/resource.js";
import { INTEGER, STRING, TIMESTAMP, type Field, type ValueType } from "../../core/model/value.js";
import { lengthOfTime } from "../../core/values/ordered-ids.js";
import { BASE_62 } from "../../core/values/random.js";
import type { Context } from "../language/context.js";
import { fieldName, type FieldSpec } from "./field-schema.js";
import { keys } from "../language/words.js";

const ALPHABETS: Readonly<Record<string, string>> = {
  base62: BASE_62,
  base36: BASE_62.slice(0, 36).toLowerCase(),
  hex: "0123456789abcdef",
  digits: "0123456789",
};

/** Shorter random ids would soon run out, and could be guessed. */
const FEWEST_BITS = 26;
const FEWEST_BITS_AFTER_TIME = 12;

export const idSchema = keys({
  field: fieldName.optional().describe("The name of the id field. Default id."),
  kind: z
    .enum(["random", "ordered", "uuid", "counter", "client", "single"])
    .optional()
    .describe("Where ids come from. Default random. With single, each tenant has just one record."),
  prefix: z
    .string()
    .regex(/^[\w.:~-]{0,32}$/, "must be at most 32 letters, digits and the signs _ - . : ~")
    .optional()
    .describe("Text that every id starts with."),
  alphabet: z
    .string()
    .regex(/^[\w-]{2,64}$/, "must be base62, base36, hex, digits, or a list of letters, digits, _ and -")
    .optional()
    .describe(
      "The characters of a random or ordered id: base62, base36, hex, digits, or the characters themselves.",
    ),
  length: z
    .int()
    .min(1)
    .max(128)
    .optional()
    .describe("Characters after the prefix. A counter is padded to it with zeros."),
  start: z.int().min(0).optional().describe("A counter's first number. Default 1."),
  was: z.string().optional().describe("The name that stored data has the id field under."),
  hidden: z.boolean().optional().describe("Leaves the id out of records on the wire."),
});

const flag = z.boolean().optional();

const timeSchema = z.union([
  fieldName,
  z.literal(false),
  keys({
    field: fieldName.optional().describe("The field's name."),
    hidden: flag.describe("Leaves it out of records on the wire."),
    filter: flag.describe("Lists can be filtered by it."),
    sort: flag.describe("Lists can be sorted by it."),
    was: z.string().optional().describe("The name that stored data has it under."),
  }),
]);
const timeName = timeSchema.optional();

export const timestampsSchema = keys({
  created: timeName.describe("The name of the time of creation, or false to hide it. Default created_at."),
  updated: timeName.describe(
    "The name of the time of the last change, or false for none. Default updated_at.",
  ),
});

export type IdSpec = z.output<typeof idSchema>;

const APPLIES = {
  prefix: ["random", "ordered", "uuid", "counter"],
  alphabet: ["random", "ordered"],
  length: ["random", "ordered", "counter"],
  start: ["counter"],
};

export function implied(name: string, role: Field["role"], type: ValueType): Field {
  return {
    name,
    role,
    type,
    required: true,
    readOnly: true,
    filter: role === "created",
    sort: role === "created",
  };
}

/** The time of creation orders lists, so it is kept even where it is hidden. */
export function compileTime(role: "created" | "updated", spec: z.output<typeof timeName> = {}): Field {
  const { field = `${role}_at`, ...flags } =
    typeof spec === "object" ? spec : spec === false ? { hidden: true } : { field: spec };
  return { ...implied(field, role, TIMESTAMP), ...flags };
}

/** The rule, and the id field as far as refs need to know it. `shared` are the service's settings. */
export function compileId(
  context: Context,
  own: IdSpec = {},
  shared: IdSpec = {},
  fields: Readonly<Record<string, FieldSpec>> = {},
  at: Path = [],
): [IdRule, Field] {
  // The service's recipe is for its own kind of id.
  const inherited =
    own.kind === undefined || own.kind === (shared.kind ?? "random") ? shared : { field: shared.field };
  const spec: IdSpec = { ...inherited, ...own };
  const { field: name = "id", kind = "random", prefix = "", length, start = 1, hidden } = spec;
  const placeOf = (key: string): Path => (key in own ? [...at, key] : ["service", "records", "id", key]);
  for (const [key, kinds] of Object.entries(APPLIES)) {
    if (key in spec && !kinds.includes(kind))
      context.reporter.report(
        placeOf(key),
        "misplaced_key",
        `"${key}" does not apply to ids of the kind ${kind}.`,
        {
          onKey: true,
        },
      );
  }
  const alphabet =
    spec.alphabet === undefined
      ? undefined
      : (Object.entries(ALPHABETS).find(([key]) => key === spec.alphabet)?.[1] ?? spec.alphabet);
  if (alphabet !== undefined && new Set(alphabet).size < alphabet.length)
    context.reporter.report(placeOf("alphabet"), "invalid_value", "The alphabet repeats a character.");
  const base = (alphabet ?? BASE_62).length;
  const least =
    kind === "ordered"
      ? lengthOfTime(base) + Math.ceil(FEWEST_BITS_AFTER_TIME / Math.log2(base))
      : Math.ceil(FEWEST_BITS / Math.log2(base));
  if ((kind === "random" || kind === "ordered") && (length ?? 24) < least)
    context.reporter.report(
      placeOf("length"),
      "invalid_value",
      `${kind === "ordered" ? "Ordered" : "Random"} ids this short would run out. They need a length of at least ${least}.`,
    );
  const counts = kind === "counter" && prefix === "" && length === undefined;
  const text: ValueType = kind === "single" ? { kind: "string", enum: [SOLE_ID] } : STRING;
  const type = counts || (kind === "client" && fields[name]?.type === "integer") ? INTEGER : text;
  const field = {
    ...implied(name, "id", type),
    hidden,
    was: spec.was,
    counter: kind === "counter" ? { per: [], start } : undefined,
  };
  return [
    { field: name, kind, prefix, alphabet, length },
    kind === "client" ? toClientId(context, field, at) : field,
  ];
}

/** An id that requests supply, from the field that declares its constraints. */
export function toClientId(context: Context, field: Field, at: Path): Field {
  const { type } = field;
  const refuse = (message: string): void =>
    context.reporter.report(at, "invalid_value", message, { onKey: true });
  if (type.kind !== "string" && type.kind !== "integer") refuse("An id is a string or an integer.");
  if (type.kind === "string" && (type.maxLength ?? 0) > LONGEST_ID)
    refuse(`An id may have at most ${LONGEST_ID} characters.`);
  if (
    field.writeOnly === true ||
    field.shownOnce === true ||
    field.role === "computed" ||
    field.counter !== undefined
  )
    refuse("An id that clients supply is stored as it comes, and is not secret.");
  const bounded =
    type.kind === "string"
      ? { ...type, minLength: type.minLength || 1, maxLength: type.maxLength ?? LONGEST_ID }
      : type;
  return {
    ...field,
    type: bounded,
    role: "id",
    required: true,
    immutable: true,
    readOnly: field.role !== "id" && field.readOnly === true,
  };
}
