// Signatures by a recipe, for the webhooks that leave and the requests that come in.
import { createHmac, timingSafeEqual } from "node:crypto";
import type { Signature } from "../../core/model/events.js";

function decode(
  { key }: Signature,
  secret: string,
): { readonly bare: string; readonly bytes: Buffer; readonly exact: boolean } {
  const bare = secret.startsWith(key.strip) ? secret.slice(key.strip.length) : secret;
  const bytes = Buffer.from(bare, key.decode);
  const written = key.decode === "hex" ? bare.toLowerCase() : bare;
  return { bare, bytes, exact: bytes.length > 0 && bytes.toString(key.decode) === written };
}

/** Why a receiver that decodes this secret by the recipe may not find its signature. It never holds the secret. */
export function findSecretProblem(recipe: Signature | undefined, secret: string): string | undefined {
  if (recipe === undefined || decode(recipe, secret).exact) return undefined;
  const problem = recipe.key.decode === "utf8" ? "is only a prefix" : `is not ${recipe.key.decode}`;
  return `${problem}, so its whole text serves as a key`;
}

/** Whether decoding leaves so little of a secret that its key could be guessed. */
export function losesSecret(recipe: Signature, secret: string): boolean {
  const { bytes, bare } = decode(recipe, secret);
  return bare === "" || (bytes.length > 0 && bytes.length < Math.floor(bare.length / 2));
}

function compare(left: string, right: string): number {
  return left < right ? -1 : Number(left > right);
}

/** A form as a recipe sees it. */
export function sortForm<Pair extends { readonly name: string; readonly value: string }>(
  pairs: readonly Pair[],
): Pair[] {
  return pairs.toSorted((a, b) => compare(a.name, b.name) || compare(a.value, b.value));
}

/**
 * One signature for each secret, in order. After those comes one by the whole text of each secret that does not
 * decode exactly: strict receivers refuse to decode it, while lenient ones use the bytes that it does give.
 */
export function signAll(recipe: Signature, secrets: readonly string[], text: string | Buffer): string[] {
  const [keys, texts]: [(Buffer | string)[], string[]] = [[], []];
  for (const secret of secrets) {
    const { bytes, exact } = decode(recipe, secret);
    // Anyone could sign with an empty key.
    keys.push(bytes.length > 0 ? bytes : secret);
    if (bytes.length > 0 && !exact) texts.push(secret);
  }
  return [...keys, ...texts].map((key) => createHmac(recipe.hash, key).update(text).digest(recipe.encoding));
}

/** Whether one of the signatures is by one of the secrets. How long that takes says nothing of the true ones. */
export function isSigned(
  recipe: Signature,
  secrets: readonly string[],
  text: Buffer,
  signatures: readonly string[],
): boolean {
  const expected = signAll(recipe, secrets, text).map((signature) => Buffer.from(signature));
  return signatures.some((signature) => {
    const sent = Buffer.from(recipe.encoding === "hex" ? signature.toLowerCase() : signature);
    return expected.some((own) => own.length === sent.length && timingSafeEqual(own, sent));
  });
}
