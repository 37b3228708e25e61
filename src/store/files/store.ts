// Where the bytes of files are kept.
import type { Readable } from "node:stream";

/** Both ends are included. */
export interface ByteRange {
  readonly start: number;
  readonly end: number;
}

/** Where it fails, it rejects with `Unavailable`. */
export interface FileStore {
  /** For messages; it holds no secret. */
  readonly name: string;
  /** The bytes of memory that one `put` may hold. */
  readonly buffer: number;
  /** Settles once all is durable. An error of `chunks` is passed on as it is, and may leave something to `remove`. */
  put(key: string, chunks: AsyncIterable<Buffer>): Promise<void>;
  /** Nothing, if there is no such file. */
  read(key: string, range?: ByteRange): Promise<Readable | undefined>;
  /** What is not there counts as removed. `unfinished` says that its `put` may not have ended. */
  remove(key: string, unfinished: boolean): Promise<void>;
  /** Throws `SetupError` if it is named wrongly. */
  check(): Promise<void>;
  close(): Promise<void>;
}

/** The same in every kind of store, so that any tool can copy one to another. */
export function pathOf(key: string): string {
  return `${key.slice(0, 2)}/${key}`;
}

/** Beside a SQLite database, or its backup. */
export function folderBeside(file: string): string {
  return `${file}.files`;
}
