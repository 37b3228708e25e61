import { z } from "zod";
import type { Path } from "../../../core/model/json.js";
import type { Check, CheckSetup, KeyScheme, Words } from "../../../core/model/scheme.js";
import { BASE_62 } from "../../../core/values/random.js";
import type { Context } from "../../language/context.js";
import { keys, positiveDuration, toMilliseconds } from "../../language/words.js";
import { carrierKeys, type SchemeEntry, type Settings } from "./common.js";

const FEWEST_BITS = 96;
const ALPHABETS: Readonly<Record<string, string>> = {
  base62: BASE_62,
  base36: "0123456789abcdefghijklmnopqrstuvwxyz",
  hex: "0123456789abcdef",
  digits: "0123456789",
};

const schema = keys({
  type: z.literal("apiKey").describe("Keys made with `ninefold keys create`."),
  ...carrierKeys,
  basic: keys({
    user: z
      .enum(["key", "tenant", "subject", "any"])
      .describe("What the user name must be. Unless it is the key, the password is the key."),
  })
    .optional()
    .describe("Accepts HTTP Basic."),
  prefix: z
    .string()
    .regex(/^[\w.-]{0,32}$/, "must be at most 32 letters, digits and the signs _ . -")
    .optional()
    .describe("Text that every key starts with. Default sk_."),
  alphabet: z
    .string()
    .regex(/^[\w.~-]{2,}$/, "must be base62, base36, hex, digits, or a choice of letters, digits and _ . ~ -")
    .optional()
    .describe(
      "The characters after the prefix: base62 (default), base36, hex, digits, or the characters themselves.",
    ),
  length: z.int().min(1).max(256).optional().describe("How many characters follow the prefix. Default 32."),
  recoverable: z.boolean().optional().describe("Keeps each secret, so that it can sign webhooks."),
  expires: positiveDuration.optional().describe("How long a new key works. Default: for ever."),
});

type Spec = z.output<typeof schema>;

function compile({ reporter }: Context, spec: Spec, at: Path): Settings<KeyScheme> {
  const { prefix = "sk_", alphabet: written = "base62", length = 32, recoverable = false } = spec;
  const alphabet = Object.hasOwn(ALPHABETS, written) ? (ALPHABETS[written] ?? "") : written;
  const enough = Math.ceil(FEWEST_BITS / Math.log2(alphabet.length));
  if (new Set(alphabet).size < alphabet.length) {
    const hint = `The alphabets with a name are: ${Object.keys(ALPHABETS).join(", ")}.`;
    reporter.report([...at, "alphabet"], "invalid_value", "A character is given twice.", { hint });
  } else if (length < enough) {
    const hint = `With this alphabet, "length" must be at least ${enough}.`;
    reporter.report([...at, "length"], "insecure", `A key needs ${FEWEST_BITS} random bits.`, { hint });
  }
  const expires = spec.expires === undefined ? undefined : toMilliseconds(spec.expires);
  return { prefix, alphabet, length, recoverable, expires };
}

function describe({ prefix, expires }: KeyScheme, { code, duration }: Words): (string | false)[] {
  return [
    prefix && `Keys start with ${code(prefix)}.`,
    expires !== undefined && `A key works for ${duration(expires)}.`,
  ];
}

function open({ name, basic }: KeyScheme, { sandbox }: CheckSetup): Check {
  const must = basic?.user;
  const issued = { scheme: name };
  return async ({ digest, user }, _, { findKey }) => {
    const key = await findKey(digest);
    if (key === undefined || (!sandbox && key.scheme !== name)) return undefined;
    if (user !== undefined && (must === "tenant" || must === "subject") && user !== key[must])
      return undefined;
    const { subject: id, tenant, roles, claims, version, pass = issued } = key;
    return { caller: { id, tenant, roles, claims }, version, pass };
  };
}

export const apiKey: SchemeEntry<Spec, KeyScheme> = {
  title: "API key",
  noun: "KEY",
  issuesKeys: true,
  schema,
  compile,
  describe,
  open,
};
