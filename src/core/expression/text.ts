// CEL counts and orders text by code point. The library goes by UTF-16 unit.
import { countCodePoints } from "../values/text.js";
import { Unfit, type Builtins } from "./builtin.js";

const SPACE = /\p{White_Space}/u;

/** Where in `text` the code point of this index starts. The index just past the end is valid. */
function offsetOf(text: string, index: bigint): number {
  let offset = 0;
  for (let left = Number(index); left > 0 && offset <= text.length; left--)
    offset += (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
  if (index < 0n || offset > text.length) throw new Unfit(`the text has no position ${index}`);
  return offset;
}

function indexAt(text: string, offset: number): bigint {
  return BigInt(offset < 0 ? -1 : countCodePoints(text.slice(0, offset)));
}

function substring(text: string, start: bigint, end: bigint): string {
  if (end < start) throw new Unfit(`a substring cannot start at ${start} and end at ${end}`);
  return text.slice(offsetOf(text, start), offsetOf(text, end));
}

function split(text: string, separator: string, most: bigint): string[] {
  if (most === 0n) return [];
  const parts = separator === "" ? Array.from(text) : text.split(separator);
  if (most < 0n || parts.length <= most) return parts;
  const rest = parts.splice(Number(most) - 1);
  return [...parts, rest.join(separator)];
}

// A pattern for trailing space would take quadratic time.
function trim(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && SPACE.test(text.charAt(start))) start++;
  while (start < end && SPACE.test(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

/** Text whose order by UTF-16 unit is the given text's order by code point. */
export function toOrdered(text: string): string {
  return text.replace(/[\ud800-\uffff]/g, (unit) =>
    String.fromCharCode(unit.charCodeAt(0) + (unit < "\ue000" ? 0x2000 : -0x800)),
  );
}

export const TEXT: Builtins = {
  "string.indexOf(string): int": (text: string, part: string) => indexAt(text, text.indexOf(part)),
  "string.indexOf(string, int): int": (text: string, part: string, from: bigint) =>
    indexAt(text, text.indexOf(part, offsetOf(text, from))),
  "string.lastIndexOf(string): int": (text: string, part: string) => indexAt(text, text.lastIndexOf(part)),
  "string.lastIndexOf(string, int): int": (text: string, part: string, from: bigint) =>
    indexAt(text, text.lastIndexOf(part, offsetOf(text, from))),
  "string.substring(int): string": (text: string, start: bigint) => text.slice(offsetOf(text, start)),
  "string.substring(int, int): string": substring,
  "string.split(string): list<string>": (text: string, separator: string) => split(text, separator, -1n),
  "string.split(string, int): list<string>": split,
  "string.trim(): string": trim,
  "string.lowerAscii(): string": (text: string) => text.replace(/[A-Z]+/g, (run) => run.toLowerCase()),
  "string.upperAscii(): string": (text: string) => text.replace(/[a-z]+/g, (run) => run.toUpperCase()),
};
