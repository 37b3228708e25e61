// Files as records hold them.
import { once } from "./once.js";
import type { Operation, Resource } from "./resource.js";
import { INTEGER, objectOf, STRING, type Field, type Value, type Values, type ValueType } from "./value.js";
import { itemOf, someType } from "./walk.js";

export type StoredFile = {
  readonly name: string;
  readonly type: string;
  readonly size: number;
  readonly sha256: string;
  /** Names its bytes in the store. It also signs links to them, so it is never shown. */
  readonly key: string;
};

/** The files that came with a request, each by the text that stands for it in the body. */
export type Uploads = ReadonlyMap<string, StoredFile>;

/** What replies show of a file, and expressions can read. */
export const FILE_MEMBERS = objectOf({ name: STRING, type: STRING, size: INTEGER, sha256: STRING });

export const FILE_KEY = /^[\da-f]{32}$/;

/** In one request. */
export const MOST_UPLOADS = 1000;

/** The path parameter that picks one of an array's files, from 0. */
export const FILE_INDEX = "index";

/** Where links to files lead. */
export const LINK_PATH = "/_file";

/** What a download says of its file, and a route therefore cannot. */
export const DOWNLOAD_HEADERS = [
  "accept-ranges",
  "content-length",
  "content-range",
  "content-security-policy",
  "content-type",
  "etag",
  "x-content-type-options",
] as const;

/** The same for equal files, wherever their bytes are stored. */
export function identifyFile({ name, type, sha256 }: Omit<StoredFile, "key" | "size">): string {
  return JSON.stringify([name, type, sha256]);
}

/** Whether it is a file, or an array of them. */
export function holdsFiles(type: ValueType): boolean {
  return itemOf(type).kind === "file";
}

export const listFileFields = once(({ fields }: Resource): readonly Field[] =>
  [...fields.values()].filter(({ type }) => holdsFiles(type)),
);

/** Of a value whose type holds files. */
export function filesIn(value: Value | undefined): StoredFile[] {
  return [value ?? []].flat() as StoredFile[];
}

export function listFiles(resource: Resource, values: Values | undefined): StoredFile[] {
  return listFileFields(resource).flatMap(({ name }) => filesIn(values?.[name]));
}

/** An input's file needs the store too, if only until its commit. */
export function keepsFiles(model: {
  readonly resources: ReadonlyMap<string, Resource>;
  readonly operations: ReadonlyMap<string, Operation>;
}): boolean {
  const takesFiles = ({ input }: Operation): boolean =>
    [...input.values()].some(({ type }) => someType(type, ({ kind }) => kind === "file"));
  return (
    [...model.resources.values()].some((resource) => listFileFields(resource).length > 0) ||
    [...model.operations.values()].some(takesFiles)
  );
}
