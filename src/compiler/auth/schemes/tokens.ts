// What the kinds of scheme for JSON Web Tokens share. They differ in where their keys come from.
import { z } from "zod";
import { DEFAULT_TENANT, isTrustedUrl } from "../../../core/model/auth.js";
import type { Path } from "../../../core/model/json.js";
import type {
  Check,
  CheckSetup,
  Configured,
  JwtScheme,
  SchemeKind,
  Words,
} from "../../../core/model/scheme.js";
import type { Context } from "../../language/context.js";
import { duration, keys, oneOrMore, toMilliseconds } from "../../language/words.js";
import { carrierKeys, configured, tenantName, type Settings } from "./common.js";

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

const claimName = z.string().min(1).optional();

export const tokenKeys = {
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

export function checkKeysUrl({ reporter }: Context, url: Configured, at: Path): void {
  if (typeof url === "string" && !isTrustedUrl(url))
    reporter.report(
      at,
      "invalid_value",
      "Keys are fetched from here, so it must be an https URL, or http on loopback.",
    );
}

export function compileTokens(
  context: Context,
  spec: z.output<z.ZodObject<typeof tokenKeys>>,
  at: Path,
  key: JwtScheme["key"],
): Settings<JwtScheme> {
  const shared = key.from === "secret";
  spec.algorithms?.forEach((algorithm, index) => {
    if (algorithm.startsWith("HS") === shared) return;
    context.reporter.report(
      [...at, "algorithms", index],
      "conflict",
      `${algorithm} needs ${shared ? "a public key" : '"secret"'}.`,
    );
  });
  if (spec.tenant !== undefined && spec.claims?.tenant !== undefined)
    context.reporter.report([...at, "tenant"], "conflict", 'Give "tenant" or "claims.tenant", not both.', {
      onKey: true,
    });
  return {
    key,
    issuer: spec.issuer,
    audience: [spec.audience].flat(),
    algorithms: spec.algorithms ?? [shared ? "HS256" : "RS256"],
    leeway: toMilliseconds(spec.leeway ?? "0s"),
    claims: { audience: "aud", subject: "sub", roles: "roles", ...spec.claims },
    tenant: spec.tenant ?? DEFAULT_TENANT,
  };
}

function describe(scheme: JwtScheme, { code, series }: Words): string[] {
  const show = (setting: Configured): string =>
    typeof setting === "string" ? code(setting) : "set by the operator";
  const { audience, subject, tenant, roles } = scheme.claims;
  return [
    `Issuer: ${show(scheme.issuer)}.`,
    `Audience: ${series(scheme.audience.map(show), "or")}${audience === "aud" ? "" : `, in the claim ${code(audience)}`}.`,
    `Signed with ${series([...new Set(scheme.algorithms)].map(code), "or")}.`,
    `The caller is in the claim ${code(subject)}${tenant === undefined ? "" : `, the tenant in ${code(tenant)}`} and the roles in ${code(roles)}.`,
  ];
}

export const TOKENS: Omit<SchemeKind<JwtScheme>, "title"> = {
  noun: "TOKEN",
  bearerFormat: "JWT",
  locksOut: { issuer: "changed", audience: "narrowed", "claims.audience": "changed", algorithms: "narrowed" },
  listSettings: ({ key, issuer, audience }: JwtScheme): Configured[] => [key.value, issuer, ...audience],
  describe,
  open: (scheme: JwtScheme, { openTokens }: CheckSetup): Promise<Check> => openTokens(scheme),
};
