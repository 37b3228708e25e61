// CEL counts and orders text by code point. The library goes by UTF-16 unit.
import { findMatches } from "../values/pattern.js";
import { countCodePoints, quote } from "../values/text.js";
import { pay, payForText } from "./budget.js";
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

function trimStart(text: string): string {
  let start = 0;
  while (start < text.length && SPACE.test(text.charAt(start))) start++;
  return text.slice(start);
}

// A pattern for trailing space would take quadratic time.
function trimEnd(text: string): string {
  let end = text.length;
  while (end > 0 && SPACE.test(text.charAt(end - 1))) end--;
  return text.slice(0, end);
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
  "string.trim(): string": (text: string) => trimEnd(trimStart(text)),
  "string.lowerAscii(): string": (text: string) => text.replace(/[A-Z]+/g, (run) => run.toLowerCase()),
  "string.upperAscii(): string": (text: string) => text.replace(/[a-z]+/g, (run) => run.toUpperCase()),
};

function replace(text: string, old: string, replacement: string, most = -1n): string {
  payForText(text.length);
  // As in CEL, empty text is found around every code point.
  const parts = old === "" ? ["", ...Array.from(text), ""] : text.split(old);
  const count = most < 0n ? parts.length - 1 : Math.min(Number(most), parts.length - 1);
  payForText(count * (replacement.length + 1));
  const rest = parts.splice(count + 1);
  return [parts.join(replacement), ...rest].join(old);
}

/** `$1` to `$9` are the groups, `$0` is the match, and `$$` a dollar sign. */
export const GROUP = /\$[\d$]/g;

function replaceMatches(text: string, pattern: string, replacement: string): string {
  payForText(text.length + pattern.length);
  const matches = findMatches(pattern, text);
  if (matches === undefined) throw new Unfit(`${quote(pattern)} is not an RE2 pattern`);
  let [result, done] = ["", 0];
  for (const { start, end, groups } of matches) {
    pay(1);
    payForText(replacement.length);
    result += text.slice(done, start);
    result += replacement.replace(GROUP, (sign) => {
      const group = sign === "$$" ? "$" : groups[Number(sign[1])];
      if (group === undefined) throw new Unfit(`the pattern ${quote(pattern)} has no group ${sign}`);
      payForText(group.length);
      return group;
    });
    done = end;
  }
  return result + text.slice(done);
}

function take(text: string, count: bigint): string {
  return count >= countCodePoints(text) ? text : text.slice(0, offsetOf(text, count));
}

function padding(text: string, length: bigint, filler: string): string {
  const missing = Number(length) - countCodePoints(text);
  if (missing <= 0) return "";
  if (filler === "") throw new Unfit("empty text cannot pad");
  payForText(2 * missing + filler.length);
  return take(filler.repeat(Math.ceil(missing / countCodePoints(filler))), BigInt(missing));
}

/** The Latin letters that Unicode does not take apart into a plain one and a mark. */
const PLAIN_LETTERS: Readonly<Record<string, string>> = {
  ß: "ss",
  æ: "ae",
  œ: "oe",
  ø: "o",
  đ: "d",
  ð: "d",
  þ: "th",
  ł: "l",
  ħ: "h",
  ı: "i",
};
const ODD_LETTER = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");

function slug(text: string): string {
  const decomposed = text.normalize("NFKD");
  payForText(decomposed.length);
  // In other scripts a mark is part of the spelling.
  const plain = decomposed
    .toLowerCase()
    .replace(/(\p{Script=Latin})\p{M}+/gu, "$1")
    .replace(ODD_LETTER, (letter) => PLAIN_LETTERS[letter] ?? letter)
    .replace(/['’]/g, "");
  return (plain.match(/[\p{L}\p{N}][\p{L}\p{N}\p{M}]*/gu) ?? []).join("-").normalize("NFC");
}

function paid(change: (text: string) => string): (text: string) => string {
  return (text) => {
    payForText(text.length);
    return change(text);
  };
}

/** What the library lacks, so its checker has to be told as well. */
export const MORE_TEXT: Builtins = {
  "string.lower(): string": paid((text) => text.toLowerCase()),
  "string.upper(): string": paid((text) => text.toUpperCase()),
  "string.slug(): string": paid(slug),
  "string.trimStart(): string": trimStart,
  "string.trimEnd(): string": trimEnd,
  "string.replace(string, string): string": replace,
  "string.replace(string, string, int): string": replace,
  "string.replaceMatches(string, string): string": replaceMatches,
  "string.take(int): string": take,
  "string.padStart(int, string): string": (text: string, length: bigint, filler: string) =>
    padding(text, length, filler) + text,
  "string.padEnd(int, string): string": (text: string, length: bigint, filler: string) =>
    text + padding(text, length, filler),
};
