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

/** 24 letters and digits: 8 of time, so that new rows land together in an index, then 95 random bits. */
export function createId(prefix: string): string {
  let time = "";
  for (let rest = Date.now(); time.length < 8; rest = Math.floor(rest / 62)) time = BASE_62[rest % 62] + time;
  return prefix + time + randomText(16);
}

export function generateText(generator: Generator): string {
  return generator.prefix + randomBytes(generator.bytes).toString(generator.encoding);
}
