import { z } from "zod";
import { prose, type Schema } from "../../model/schema.js";
import { STRING, type StringType } from "../../model/value.js";
import { FORMATS, hasFormat, WEBHOOK_URL } from "../formats.js";
import { findPatternProblem, matchesPattern } from "../pattern.js";
import { countCodePoints, isUnstorable } from "../text.js";
import { ORDER, type Fail, type FieldType } from "./entry.js";
import {
  CHOICE_KEYS,
  compileChoices,
  fewest,
  most,
  type ChoiceSpec,
  type Compiling,
  type Keys,
} from "./keys.js";
import { numberToText } from "./numeric.js";
import { sampleText } from "./sample-text.js";
import { describeChoices, describeSize } from "./words.js";

export const UNSTORABLE = "must not hold NUL or half of a surrogate pair";

export type TextSpec = Omit<StringType, "kind" | "enum">;

export const TEXT_KEYS: Keys<TextSpec> = {
  minLength: fewest("maxLength", "Fewest characters, counted in code points.", "length from %"),
  maxLength: most("Most characters, counted in code points.", "length up to %"),
  pattern: {
    schema: z.string(),
    about: "A pattern that must be found in the text, without lookaround. Anchor it with ^ and $.",
    limit: "test",
    brief: "matches %",
  },
  format: { schema: z.enum(FORMATS), about: "A well-known shape of text.", limit: "test", brief: "%" },
};

/** `at` leads from the field to these keys. */
export function compileText(spec: TextSpec, { report }: Compiling, ...at: string[]): StringType {
  const { minLength, maxLength, pattern, format } = spec;
  const problem = pattern === undefined ? undefined : findPatternProblem(pattern);
  if (problem !== undefined) report([...at, "pattern"], "invalid_value", problem);
  return {
    kind: "string",
    minLength,
    maxLength,
    format,
    pattern: problem === undefined ? pattern : undefined,
  };
}

export function checkText(type: StringType, text: string, fail: Fail): void {
  if (isUnstorable(text)) return fail("characters", UNSTORABLE);
  const { enum: listed, minLength, maxLength, pattern, format } = type;
  if (listed?.includes(text) === false) fail("enum", `must be one of: ${listed.join(", ")}`);
  if (minLength !== undefined && countCodePoints(text) < minLength)
    fail("minLength", `must have at least ${minLength} characters`);
  if (maxLength !== undefined && text.length > maxLength && countCodePoints(text) > maxLength)
    fail("maxLength", `must have at most ${maxLength} characters`);
  if (pattern !== undefined && !matchesPattern(pattern, text)) fail("pattern", `must match ${pattern}`);
  if (format !== undefined && !hasFormat(format, text)) fail("format", `must be a valid ${format}`);
}

/** Validators read patterns as JavaScript does, which refuses some that RE2 takes. */
function isPortable(pattern: string): boolean {
  try {
    return new RegExp(pattern, "u").unicode;
  } catch {
    return false;
  }
}

export function toTextSchema({ enum: listed, minLength, maxLength, pattern, format }: StringType): Schema {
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

export function textOperand(known: unknown, test: string): string | undefined {
  if (typeof known !== "string") return undefined;
  if (!isUnstorable(known)) return known;
  // Only dates are ordered, and these stand-ins fall on the same side of every digit.
  return /^[gl]te?$/.test(test) ? known.toWellFormed().replaceAll("\0", "\x01") : undefined;
}

export const string: FieldType<StringType, string, ChoiceSpec & TextSpec & { readonly generate?: object }> = {
  keys: {
    ...CHOICE_KEYS,
    ...TEXT_KEYS,
    generate: {
      schema: ({ mapping }) =>
        mapping({
          prefix: z.string().optional().describe("Text before the random part."),
          bytes: z.int().min(1).max(256).optional().describe("How many random bytes. Default 32."),
          encoding: z
            .enum(["base64", "base64url", "hex"])
            .optional()
            .describe("How they are written. Default hex."),
        }),
      about: "Fills a string that is left out on create with random text.",
    },
  },
  compile: (spec, compiling) => ({
    ...compileText(spec, compiling),
    enum: compileChoices(
      spec,
      compiling,
      "string",
      (value) => typeof value === "string",
      "Put it in quotes.",
    ),
  }),

  expected: () => "a string",
  read: (_, sent) => (typeof sent === "string" ? sent : undefined),
  coerce: numberToText,
  empty: "value",
  check: checkText,
  schema: toTextSchema,

  column: (type) => ({
    type: "text",
    longest: type.enum?.reduce((longest, choice) => Math.max(longest, Buffer.byteLength(choice)), 0),
  }),
  operators: [...ORDER, "contains"],
  discrete: true,
  findable: true,
  cel: {
    name: "string",
    result: STRING,
    from: (_, result) => (typeof result === "string" ? result : undefined),
    takes: ["ref"],
    operand: textOperand,
  },

  name: ({ format }) => (format === undefined ? "string" : `string (${format})`),
  describe: (type, words) => [
    describeChoices(type.enum, words),
    describeSize(type.minLength, type.maxLength, "character", words),
    type.pattern && `Matches ${words.code(type.pattern)}.`,
  ],
  samples: (type) =>
    type.enum ?? ["unknown", "Ada King", "12", "2030-01-31", "unknown@example.com", "https://example.com/"],
  example: (type, name, { texts }) => sampleText(type, name, texts),
};
