// The kinds of scheme. Other code reads a scheme's `kind`, never its `type`.
import { z } from "zod";
import type { Carrier, Scheme } from "../../../core/model/scheme.js";
import type { Context } from "../../language/context.js";
import type { RecipeSpec } from "../../language/recipes.js";
import { account } from "./account.js";
import { apiKey } from "./api-key.js";
import type { CommonSpec, SchemeEntry } from "./common.js";
import { custom } from "./custom.js";
import { jwt } from "./jwt.js";
import { oidc } from "./oidc.js";
import { signature } from "./signature.js";

const KINDS = { apiKey, jwt, oidc, custom, signature, account };

type Schema = (typeof KINDS)[keyof typeof KINDS]["schema"];

export const schemeSchema = z.discriminatedUnion(
  "type",
  Object.values(KINDS).map(({ schema }) => schema) as [Schema],
);

function compileCarrier({ header, scheme, query, basic }: CommonSpec): Carrier {
  if (header !== undefined || scheme !== undefined)
    return { header: header ?? "Authorization", scheme: [scheme ?? []].flat(), query, basic };
  return (query ?? basic) === undefined
    ? { header: "Authorization", scheme: ["Bearer"] }
    : { scheme: [], query, basic };
}

export function compileScheme(
  context: Context,
  name: string,
  spec: z.output<Schema>,
  standard: RecipeSpec,
): Scheme {
  const { type, description } = spec;
  const kind: SchemeEntry = KINDS[type];
  const settings = kind.compile(context, spec, ["auth", "schemes", name], standard);
  const carrier = kind.signs === true ? { scheme: [] } : compileCarrier(spec);
  return { name, description, ...carrier, type, kind, ...settings };
}
