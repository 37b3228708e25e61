// Ids that sort, as text, in the order in which they were made: the time in milliseconds, and then a random number.
import { randomBytes } from "node:crypto";

/** The 48 bits of ULIDs where the characters are whole bits, and otherwise enough until the year 2286. */
export function lengthOfTime(base: number): number {
  const bits = Math.log2(base);
  return Math.ceil(Number.isInteger(bits) ? 48 / bits : 13 / Math.log10(base));
}

/** The spare bytes leave no bias worth the name. */
function drawBelow(limit: bigint): bigint {
  return BigInt(`0x${randomBytes(Math.ceil(limit.toString(16).length / 2) + 8).toString("hex")}`) % limit;
}

export function createOrderedIds(alphabet: string, length: number): () => string {
  const digits = alphabet.split("").toSorted();
  const base = BigInt(digits.length);
  const perMillisecond = base ** BigInt(length - lengthOfTime(digits.length));
  let last = 0n;
  return () => {
    const now = BigInt(Date.now()) * perMillisecond;
    // Within a millisecond, or when the clock goes back, it goes on by a random step.
    last = now > last ? now + drawBelow(perMillisecond / 2n) : last + 1n + drawBelow(perMillisecond / 1024n);
    let text = "";
    for (let rest = last; text.length < length; rest /= base) text = digits[Number(rest % base)] + text;
    return text;
  };
}
