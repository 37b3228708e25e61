import { createHmac } from "node:crypto";
import type { Signature } from "../../core/model/events.js";

function decode({ key }: Signature, secret: string): { readonly bytes: Buffer; readonly exact: boolean } {
  const bare = secret.startsWith(key.strip) ? secret.slice(key.strip.length) : secret;
  const bytes = Buffer.from(bare, key.decode);
  const written = key.decode === "hex" ? bare.toLowerCase() : bare;
  return { bytes, exact: bytes.length > 0 && bytes.toString(key.decode) === written };
}

/** Why a receiver that decodes this secret by the recipe may not find its signature. It never holds the secret. */
export function findSecretProblem(recipe: Signature | undefined, secret: string): string | undefined {
  if (recipe === undefined || decode(recipe, secret).exact) return undefined;
  const problem = recipe.key.decode === "utf8" ? "is only a prefix" : `is not ${recipe.key.decode}`;
  return `${problem}, so its whole text serves as a key`;
}

/**
 * One signature for each secret, in order. After those comes one by the whole text of each secret that does not
 * decode exactly: strict receivers refuse to decode it, while lenient ones use the bytes that it does give.
 */
export function signAll(recipe: Signature, secrets: readonly string[], text: string): string[] {
  const [keys, texts]: [(Buffer | string)[], string[]] = [[], []];
  for (const secret of secrets) {
    const { bytes, exact } = decode(recipe, secret);
    // Anyone could sign with an empty key.
    keys.push(bytes.length > 0 ? bytes : secret);
    if (bytes.length > 0 && !exact) texts.push(secret);
  }
  return [...keys, ...texts].map((key) => createHmac(recipe.hash, key).update(text).digest(recipe.encoding));
}
