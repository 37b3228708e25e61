import { writeExact } from "./exact-json.js";

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;

export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

/** The way from the root of a document or body to one value in it. */
export type Path = readonly (string | number)[];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isList(value: unknown): value is readonly Json[] {
  return Array.isArray(value);
}

/** Reads a key that a user chose, which must not find `constructor` and its kin. */
export function getOwn<T>(object: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Writes a key that a user chose: plain assignment would turn `__proto__` into a prototype. */
export function setOwn<T>(object: Record<string, T>, key: string, value: T): void {
  if (key === "__proto__") {
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  } else {
    object[key] = value;
  }
}

export function isSame(left: Json | undefined, right: Json | undefined): boolean {
  if (left === right) return true;
  if (isList(left) && isList(right)) {
    return left.length === right.length && left.every((item, index) => isSame(item, right[index]));
  }
  if (!isObject(left) || !isObject(right)) return false;
  const keys = new Set([...Object.keys(left), ...Object.keys(right)]);
  return [...keys].every((key) => isSame(getOwn(left, key), getOwn(right, key)));
}

/** The same text for the same value, whatever the order of its keys. */
export function toCanonicalJson(value: Json | undefined): string {
  if (isList(value)) return `[${value.map(toCanonicalJson).join(",")}]`;
  if (!isObject(value)) return writeExact(value ?? null);
  const keys = Object.keys(value).toSorted();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${toCanonicalJson(value[key])}`).join(",")}}`;
}

/** A JSON Pointer (RFC 6901). */
export function toPointer(path: Path): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function nestsDeeper(value: Json | undefined, room: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((member: Json | undefined) => nestsDeeper(member, room - 1));
}

/** About how many characters it has as JSON. It stops counting once that is more than `most`. */
export function roughSize(value: Json | undefined, most = Infinity): number {
  if (typeof value === "string") return value.length + 3;
  if (typeof value !== "object" || value === null) return 5;
  let size = 3;
  if (isList(value)) {
    for (const item of value) if ((size += roughSize(item, most - size)) > most) break;
  } else {
    for (const key in value) if ((size += key.length + 3 + roughSize(value[key], most - size)) > most) break;
  }
  return size;
}
