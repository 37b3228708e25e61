import { z } from "zod";
import type { Path } from "../../../core/model/json.js";
import type { JwtScheme } from "../../../core/model/scheme.js";
import type { Context } from "../../language/context.js";
import { keys } from "../../language/words.js";
import { configured, type SchemeEntry, type Settings } from "./common.js";
import { checkKeysUrl, compileTokens, tokenKeys, TOKENS } from "./tokens.js";

const schema = keys({
  type: z.literal("jwt").describe("JSON Web Tokens."),
  ...tokenKeys,
  secret: configured.optional().describe("A shared secret of at least 32 bytes."),
  publicKey: configured.optional().describe("A public key or certificate in PEM."),
  jwks: configured.optional().describe("The URL of the issuer's key set."),
});

type Spec = z.output<typeof schema>;

function compile(context: Context, spec: Spec, at: Path): Settings<JwtScheme> {
  const { reporter } = context;
  const [key, second] = (["secret", "publicKey", "jwks"] as const).flatMap((from) => {
    const value = spec[from];
    return value === undefined ? [] : [{ from, value }];
  });
  if (key === undefined || second !== undefined) {
    const hint = 'To discover the keys from the issuer, write "type: oidc".';
    reporter.report(at, "missing_key", 'A jwt scheme needs one of "secret", "publicKey" and "jwks".', {
      hint,
      onKey: true,
    });
  } else if (key.from === "secret" && typeof key.value === "string") {
    const hint = "Write { env: NAME } to read it from the environment.";
    reporter.report(
      [...at, "secret"],
      "insecure",
      "Whoever reads the spec can make tokens with this secret.",
      {
        hint,
        warning: true,
      },
    );
  } else if (key.from === "jwks") checkKeysUrl(context, key.value, [...at, "jwks"]);
  return compileTokens(context, spec, at, key ?? { from: "discovery", value: spec.issuer });
}

export const jwt: SchemeEntry<Spec, JwtScheme> = { ...TOKENS, title: "JSON Web Token", schema, compile };
