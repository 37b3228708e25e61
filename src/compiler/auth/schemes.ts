import { z } from "zod";
import {
  DEFAULT_TENANT,
  isCallerName,
  isTrustedUrl,
  type ApiKeyScheme,
  type Carrier,
  type JwtScheme,
  type Scheme,
} from "../../core/model/auth.js";
import type { Path } from "../../core/model/json.js";
import { BASE_62 } from "../../core/values/random.js";
import type { Context } from "../language/context.js";
import {
  description,
  duration,
  headerName,
  identifier,
  keys,
  oneOrMore,
  positiveDuration,
  timeout,
  toMilliseconds,
} from "../language/words.js";

const FEWEST_BITS = 96;
const ALPHABETS: Readonly<Record<string, string>> = {
  base62: BASE_62,
  base36: "0123456789abcdefghijklmnopqrstuvwxyz",
  hex: "0123456789abcdef",
  digits: "0123456789",
};
const SHARED = ["HS256", "HS384", "HS512"] as const;
const PUBLIC = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
] as const;

export const tenantName = z
  .string()
  .refine(isCallerName, 'must have 1 to 255 characters and not start with "$"');

const configured = z.union([
  z.string().min(1),
  keys({
    env: z
      .string()
      .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable")
      .describe("The environment variable that holds it."),
  }),
]);

const carrierKeys = {
  description,
  header: headerName.optional().describe("The header that carries the credential. Default Authorization."),
  scheme: oneOrMore(headerName)
    .optional()
    .describe("The word before it, or several to choose from. Default Bearer, unless a header is named."),
  query: z.string().min(1).optional().describe("A query parameter that carries it."),
};

const apiKeySchema = keys({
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

const claimName = z.string().min(1).optional();

const tokenKeys = {
  ...carrierKeys,
  issuer: configured.describe("The only `iss` accepted."),
  audience: oneOrMore(configured).describe(
    "A token's `aud`, or the claim in claims.audience, must hold one of these.",
  ),
  algorithms: z
    .array(z.enum([...SHARED, ...PUBLIC]))
    .min(1)
    .optional()
    .describe("The only algorithms accepted. Default HS256 with a secret, else RS256."),
  leeway: duration.optional().describe("How far the issuer's clock may be off. Default 0s."),
  claims: keys({
    audience: claimName.describe("Must hold the audience. Default aud."),
    subject: claimName.describe("Becomes caller.id. Default sub."),
    tenant: claimName.describe("Becomes caller.tenant. A token without it is refused."),
    roles: claimName.describe("A list, or words with spaces between. Default roles."),
  })
    .optional()
    .describe("Which claim holds what. Dots reach into nested claims."),
  tenant: tenantName
    .optional()
    .describe("The tenant of every token, where no claim names one. Default: default."),
};

const jwtSchema = keys({
  type: z.literal("jwt").describe("JSON Web Tokens."),
  ...tokenKeys,
  secret: configured.optional().describe("A shared secret of at least 32 bytes."),
  publicKey: configured.optional().describe("A public key or certificate in PEM."),
  jwks: configured.optional().describe("The URL of the issuer's key set."),
});

const oidcSchema = keys({
  type: z.literal("oidc").describe("JSON Web Tokens whose keys are discovered from the issuer."),
  ...tokenKeys,
});

const customSchema = keys({
  type: z.literal("custom").describe("Credentials that your own code checks."),
  ...carrierKeys,
  check: identifier.describe("The export of service.code.file that checks them."),
  timeout: timeout.optional().describe("How long the check may take. Default 5s."),
  tenant: tenantName.optional().describe("The tenant where the check names none. Default: default."),
});

export const schemeSchema = z.discriminatedUnion("type", [apiKeySchema, jwtSchema, oidcSchema, customSchema]);

type SchemeSpec = z.output<typeof schemeSchema>;

function compileCarrier(spec: SchemeSpec): Carrier {
  const { header, scheme, query } = spec;
  const basic = spec.type === "apiKey" ? spec.basic : undefined;
  if (header !== undefined || scheme !== undefined)
    return { header: header ?? "Authorization", scheme: [scheme ?? []].flat(), query, basic };
  return (query ?? basic) === undefined
    ? { header: "Authorization", scheme: ["Bearer"] }
    : { scheme: [], query, basic };
}

type Own<T> = Omit<T, keyof Carrier | "name">;

function compileApiKey(
  { reporter }: Context,
  spec: z.output<typeof apiKeySchema>,
  at: Path,
): Own<ApiKeyScheme> {
  const { type, prefix = "sk_", alphabet: written = "base62", length = 32, recoverable = false } = spec;
  const alphabet = Object.hasOwn(ALPHABETS, written) ? (ALPHABETS[written] ?? "") : written;
  const enough = Math.ceil(FEWEST_BITS / Math.log2(alphabet.length));
  if (new Set(alphabet).size < alphabet.length) {
    const hint = `The alphabets with a name are: ${Object.keys(ALPHABETS).join(", ")}.`;
    reporter.report([...at, "alphabet"], "A character is given twice.", { hint });
  } else if (length < enough) {
    const hint = `With this alphabet, "length" must be at least ${enough}.`;
    reporter.report([...at, "length"], `A key needs ${FEWEST_BITS} random bits.`, { hint });
  }
  const expires = spec.expires === undefined ? undefined : toMilliseconds(spec.expires);
  return { type, prefix, alphabet, length, recoverable, expires };
}

type TokenSpec = z.output<typeof jwtSchema | typeof oidcSchema>;

function compileKey({ reporter }: Context, spec: TokenSpec, at: Path): JwtScheme["key"] {
  const sources = (["secret", "publicKey", "jwks"] as const).flatMap((from) => {
    const value = spec.type === "jwt" ? spec[from] : undefined;
    return value === undefined ? [] : [{ from, value }];
  });
  const key = sources[0] ?? { from: "discovery", value: spec.issuer };
  const where = [...at, key.from === "discovery" ? "issuer" : key.from];
  if (spec.type === "jwt" && sources.length !== 1) {
    const hint = 'To discover the keys from the issuer, write "type: oidc".';
    reporter.report(at, 'A jwt scheme needs one of "secret", "publicKey" and "jwks".', { hint, onKey: true });
  } else if (typeof key.value === "string" && key.from === "secret") {
    const hint = "Write { env: NAME } to read it from the environment.";
    reporter.report(where, "Whoever reads the spec can make tokens with this secret.", {
      hint,
      warning: true,
    });
  } else if (typeof key.value === "string" && key.from !== "publicKey" && !isTrustedUrl(key.value)) {
    reporter.report(where, "Keys are fetched from here, so it must be an https URL, or http on loopback.");
  }
  return key;
}

function compileJwt(context: Context, spec: TokenSpec, at: Path): Own<JwtScheme> {
  const key = compileKey(context, spec, at);
  const shared = key.from === "secret";
  spec.algorithms?.forEach((algorithm, index) => {
    if (algorithm.startsWith("HS") === shared) return;
    context.reporter.report(
      [...at, "algorithms", index],
      `${algorithm} needs ${shared ? "a public key" : '"secret"'}.`,
    );
  });
  if (spec.tenant !== undefined && spec.claims?.tenant !== undefined)
    context.reporter.report([...at, "tenant"], 'Give "tenant" or "claims.tenant", not both.', {
      onKey: true,
    });
  return {
    type: spec.type,
    key,
    issuer: spec.issuer,
    audience: [spec.audience].flat(),
    algorithms: spec.algorithms ?? [shared ? "HS256" : "RS256"],
    leeway: toMilliseconds(spec.leeway ?? "0s"),
    claims: { audience: "aud", subject: "sub", roles: "roles", ...spec.claims },
    tenant: spec.tenant ?? DEFAULT_TENANT,
  };
}

export function compileScheme(context: Context, name: string, spec: SchemeSpec): Scheme {
  const at = ["auth", "schemes", name];
  const common = { name, description: spec.description, ...compileCarrier(spec) };
  if (spec.type === "apiKey") return { ...common, ...compileApiKey(context, spec, at) };
  if (spec.type !== "custom") return { ...common, ...compileJwt(context, spec, at) };
  const { type, check, tenant = DEFAULT_TENANT } = spec;
  return { ...common, type, check, tenant, timeout: toMilliseconds(spec.timeout ?? "5s") };
}
