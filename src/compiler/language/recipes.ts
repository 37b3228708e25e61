// How a message is signed, whether it leaves or comes in.
import { z } from "zod";
import type { Signature } from "../../core/model/events.js";
import { arrayOf, objectOf, STRING, type Scope } from "../../core/model/value.js";
import { expression, keys } from "./words.js";

export const recipeSchema = keys({
  text: expression.describe("The text that is signed."),
  hash: z.enum(["sha1", "sha256", "sha512"]).optional().describe("The hash of the HMAC. Default sha256."),
  key: keys({
    strip: z.string().optional().describe("A prefix to take off the secret."),
    decode: z
      .enum(["utf8", "base64", "hex"])
      .optional()
      .describe("How the rest becomes bytes. Default utf8."),
  })
    .optional()
    .describe("How the secret becomes the key."),
  encoding: z
    .enum(["base64", "base64url", "hex"])
    .optional()
    .describe("How the signature is written. Default hex."),
});

export type RecipeSpec = z.output<typeof recipeSchema>;

/** What the signed text sees of any message. */
export const MESSAGE_SCOPE: Scope = {
  body: STRING,
  form: arrayOf(objectOf({ name: STRING, value: STRING })),
  url: STRING,
};

/** All but its text, whose other variables depend on the way that the message goes. */
export function compileRecipe({ hash = "sha256", key, encoding = "hex" }: RecipeSpec): Signature {
  return { hash, key: { strip: key?.strip ?? "", decode: key?.decode ?? "utf8" }, encoding };
}
