import { randomBytes, randomFillSync } from "node:crypto";
import type { Generator } from "../model/value.js";

/** In code-point order, so that text sorts as the numbers do. */
export const BASE_62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// One system call for many ids.
const pool = Buffer.alloc(4096);
let used = pool.length;

function drawByte(): number {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  return pool[used++] ?? 0;
}

export function randomText(length: number, alphabet: string = BASE_62): string {
  // Bytes past the last whole multiple of the alphabet would favour its first letters.
  const fair = 256 - (256 % alphabet.length);
  let text = "";
  while (text.length < length) {
    const byte = drawByte();
    if (byte < fair) text += alphabet[byte % alphabet.length];
  }
  return text;
}

const TIME_LENGTH = 8;
const letters = Buffer.alloc(24);

/** 24 letters and digits: 8 of time, so that new rows land together in an index, then 95 random bits. */
export function createId(prefix: string): string {
  let [rest, at] = [Date.now(), TIME_LENGTH];
  for (; at > 0; rest = Math.floor(rest / 62)) letters[--at] = BASE_62.charCodeAt(rest % 62);
  for (at = TIME_LENGTH; at < letters.length;) {
    const sixBits = drawByte() & 63;
    if (sixBits < 62) letters[at++] = BASE_62.charCodeAt(sixBits);
  }
  return prefix + letters.toString("latin1");
}

export function generateText(generator: Generator): string {
  return generator.prefix + randomBytes(generator.bytes).toString(generator.encoding);
}
