import { z } from "zod";
import { FILE_KEY, type StoredFile } from "../../model/files.js";
import { isObject, type Json } from "../../model/json.js";
import type { FileType } from "../../model/value.js";
import { formatSize, parseSize, SIZE } from "../units.js";
import { jsonColumn } from "./column-form.js";
import type { FieldType } from "./entry.js";

interface FileSpec {
  readonly maxSize?: string;
  readonly accept?: string | readonly string[];
}

/** An object store takes 10,000 parts of 5mb. */
const LARGEST = 40 * 1024 ** 3;

export const MEDIA_TYPE = /^[\w.+-]{1,127}\/[\w.+-]{1,127}$/;

/** Stands before a media type where an example has a file. No real text holds it. */
export const EXAMPLE_FILE = "\0";

const NOT_A_SIZE = `must be a size such as 500kb or 25mb, up to ${formatSize(LARGEST)}`;
const pattern = z
  .string()
  .regex(/^[\w.+-]+\/(\*|[\w.+-]+)$/, "must be a media type such as image/png or image/*");

/** `sent` is a media type, or a pattern too. */
export function accepts({ accept }: Pick<FileType, "accept">, sent: string): boolean {
  return (
    accept?.some((one) => (one.endsWith("/*") ? sent.startsWith(one.slice(0, -1)) : sent === one)) ?? true
  );
}

export function describeLargest({ maxSize }: FileType): string {
  return `must have at most ${formatSize(maxSize)}`;
}

export function describeAccepted({ accept = [] }: FileType): string {
  return `must be of the type ${accept.join(" or ")}`;
}

export function isStoredFile(value: unknown): boolean {
  if (!isObject(value)) return false;
  const { name, type, size, sha256, key } = value;
  const is = (text: Json | undefined, form: RegExp): boolean => typeof text === "string" && form.test(text);
  const isSize = Number.isSafeInteger(size) && (size as number) >= 0;
  return (
    is(name, /^\P{Cs}+$/u) &&
    is(type, MEDIA_TYPE) &&
    isSize &&
    is(sha256, /^[\da-f]{64}$/) &&
    is(key, FILE_KEY)
  );
}

/** An expression sees no key, so it can pass a file on, and cannot make one up. */
const originals = new WeakMap<object, StoredFile>();

export const file: FieldType<FileType, StoredFile, FileSpec> = {
  keys: {
    maxSize: {
      schema: z
        .string(NOT_A_SIZE)
        .regex(SIZE, NOT_A_SIZE)
        .refine((text) => (parseSize(text) ?? 0) <= LARGEST, NOT_A_SIZE),
      about: "The largest file. Default 100mb.",
      limit: "ceiling",
    },
    accept: {
      schema: z.union([pattern, z.array(pattern).min(1)]),
      about: "The media types that a file may be sent as, such as image/*. Default: all.",
      limit: "test",
      admits: (earlier, later) =>
        (earlier as string[]).every((one) => accepts({ accept: later as string[] }, one)),
    },
  },
  compile: ({ maxSize = "100mb", accept }) => ({
    kind: "file",
    maxSize: parseSize(maxSize) ?? 0,
    accept: accept === undefined ? accept : [accept].flat().map((one) => one.toLowerCase()),
  }),
  loosen: () => ({ kind: "file", maxSize: LARGEST }),

  expected: () => "an uploaded file, or one that the field has already",
  read: () => undefined,
  check(type, stored, fail) {
    if (stored.size > type.maxSize) fail("maxSize", describeLargest(type));
    if (!accepts(type, stored.type)) fail("accept", describeAccepted(type));
  },
  held: {
    write: (_, { name, type, size, sha256 }) => ({ name, type, size, sha256 }),
    accepts: isStoredFile,
    expected: "a stored file",
  },
  schema: () => ({
    type: "object",
    properties: {
      name: { type: "string" },
      type: { type: "string" },
      size: { type: "integer" },
      sha256: { type: "string" },
      url: { type: "string", description: "A short-lived link, where the file is expanded." },
    },
    required: ["name", "type", "size", "sha256"],
  }),

  column: () => jsonColumn("the JSON text of a file", isStoredFile),
  nested: true,
  operators: [],
  cel: {
    name: "file",
    to(_, stored) {
      const { name, type, size, sha256 } = stored;
      const seen = new Map(Object.entries({ name, type, size: BigInt(size), sha256 }));
      originals.set(seen, stored);
      return seen;
    },
    from: (_, result) => originals.get(result as object),
  },

  describe: ({ maxSize, accept }, { codes }) => [
    `At most ${formatSize(maxSize)}.`,
    accept && `Of the type ${codes(accept, "or")}.`,
  ],
  samples: () => [],
  // RFC 4735 keeps this subtype for examples.
  example: ({ accept }) => EXAMPLE_FILE + (accept?.[0] ?? "text/plain").replace("*", "example"),
};
