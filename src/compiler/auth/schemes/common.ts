// What the kinds of scheme share: keys of the spec, and the form of an entry in the table.
import { z } from "zod";
import { isCallerName } from "../../../core/model/auth.js";
import type { Path } from "../../../core/model/json.js";
import type { Carrier, Scheme, SchemeKind } from "../../../core/model/scheme.js";
import type { Context } from "../../language/context.js";
import type { RecipeSpec } from "../../language/recipes.js";
import { description, headerName, keys, oneOrMore } from "../../language/words.js";

export const tenantName = z
  .string()
  .refine(isCallerName, 'must have 1 to 255 characters and not start with "$"');

export const configured = z.union([
  z.string().min(1),
  keys({
    env: z
      .string()
      .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable")
      .describe("The environment variable that holds it."),
  }),
]);

export const carrierKeys = {
  description,
  header: headerName.optional().describe("The header that carries the credential. Default Authorization."),
  scheme: oneOrMore(headerName)
    .optional()
    .describe("The word before it, or several to choose from. Default Bearer, unless a header is named."),
  query: z.string().min(1).optional().describe("A query parameter that carries it."),
};

export type CommonSpec = z.output<z.ZodObject<typeof carrierKeys>> &
  Pick<Carrier, "basic"> &
  Pick<Scheme, "type">;

/** What a kind adds to every scheme's members. */
export type Settings<Own extends Scheme> = Omit<Own, keyof Scheme>;

export interface SchemeEntry<
  Spec extends CommonSpec = CommonSpec,
  Own extends Scheme = Scheme,
> extends SchemeKind<Own> {
  /** Its keys. `type` is a literal, which selects it. */
  readonly schema: z.ZodType<Spec> & z.core.$ZodTypeDiscriminable;
  /** `standard` is the default recipe for signatures. */
  compile(context: Context, spec: Spec, at: Path, standard: RecipeSpec): Settings<Own>;
}
