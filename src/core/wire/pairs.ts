// Reads the `name=value&…` of a query or form. `URLSearchParams` would not say which escapes are not UTF-8.
import { isUtf8 } from "node:buffer";

export type Pair = readonly [name: string, value: string];

const ESCAPES = /(?:%[\da-f]{2})+/gi;

function toBytes(escapes: string): Buffer {
  return Buffer.from(escapes.replaceAll("%", ""), "hex");
}

function unescape(half: string): string {
  return half.replaceAll("+", " ").replace(ESCAPES, (escapes) => toBytes(escapes).toString());
}

/** Each is still escaped. */
export function splitPairs(text: string): string[] {
  return text.split("&").filter((part) => part !== "");
}

export function readPair(part: string): [string, string] {
  const mark = part.indexOf("=");
  return mark < 0 ? [unescape(part), ""] : [unescape(part.slice(0, mark)), unescape(part.slice(mark + 1))];
}

export function readPairs(text: string): [string, string][] {
  return splitPairs(text).map(readPair);
}

/** Where this is false, reading gives U+FFFD in place of what was sent. */
export function escapesUtf8(text: string): boolean {
  return (text.match(ESCAPES) ?? []).every((escapes) => isUtf8(toBytes(escapes)));
}

/** Splits the parameters with these names from a query, whose other bytes stay as they were. */
export function takeFromQuery(
  query: string,
  names: ReadonlySet<string>,
): { readonly taken: Map<string, string>; readonly rest: string } {
  const taken = new Map<string, string>();
  const rest = query.split("&").filter((part) => {
    const [name, value] = readPair(part);
    if (names.has(name)) taken.set(name, value);
    return !names.has(name);
  });
  return { taken, rest: rest.join("&") };
}
