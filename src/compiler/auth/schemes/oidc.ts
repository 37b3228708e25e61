import { z } from "zod";
import type { Path } from "../../../core/model/json.js";
import type { JwtScheme } from "../../../core/model/scheme.js";
import type { Context } from "../../language/context.js";
import { keys } from "../../language/words.js";
import type { SchemeEntry, Settings } from "./common.js";
import { checkKeysUrl, compileTokens, tokenKeys, TOKENS } from "./tokens.js";

const schema = keys({
  type: z.literal("oidc").describe("JSON Web Tokens whose keys are discovered from the issuer."),
  ...tokenKeys,
});

type Spec = z.output<typeof schema>;

function compile(context: Context, spec: Spec, at: Path): Settings<JwtScheme> {
  checkKeysUrl(context, spec.issuer, [...at, "issuer"]);
  return compileTokens(context, spec, at, { from: "discovery", value: spec.issuer });
}

export const oidc: SchemeEntry<Spec, JwtScheme> = {
  ...TOKENS,
  title: "OpenID Connect token",
  schema,
  compile,
};
