import { createWriteStream } from "node:fs";
import { access, constants, mkdir, open, rm, type FileHandle } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { messageOf, SetupError, Unavailable } from "../../core/model/errors.js";
import { sync } from "../new-file.js";
import { pathOf, type ByteRange, type FileStore } from "./store.js";

const CHUNK = 256 * 1024;
const SYNC_EVERY = 16 * 1024 * 1024;

/** Keeps the disk at work while a large file comes, so that the last sync has little left to do. */
async function* syncOnTheWay(fd: FileHandle, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [syncing, isIdle, unsynced] = [Promise.resolve(), true, 0];
  for await (const chunk of chunks) {
    yield chunk;
    if ((unsynced += chunk.length) < SYNC_EVERY || !isIdle) continue;
    [isIdle, unsynced] = [false, 0];
    syncing = fd.datasync().then(() => void (isIdle = true));
    syncing.catch(() => undefined);
  }
  // The system tells of a failed write only once, so a later sync would succeed.
  await syncing;
}

export class FolderStore implements FileStore {
  readonly name: string;
  readonly buffer = 4 * CHUNK;
  readonly #durable: boolean;

  constructor(folder: string, durable = true) {
    this.name = folder;
    this.#durable = durable;
  }

  /** Under its final name from the start: nothing points to it yet, and its removal then ends a write that still goes on. */
  async put(key: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    const path = join(this.name, pathOf(key));
    try {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      const fd = await open(path, "wx", 0o600);
      const file = createWriteStream("", { fd, flush: this.#durable, highWaterMark: this.buffer });
      await pipeline(this.#durable ? syncOnTheWay(fd, chunks) : chunks, file);
      // Some file systems cannot sync a folder.
      if (this.#durable)
        await Promise.all(
          [dirname(path), this.name].map((folder) => sync(folder, "r").catch(() => undefined)),
        );
    } catch (error) {
      // At once: on a full disk, the database may have no room to note it.
      await rm(path, { force: true }).catch(() => undefined);
      throw this.#explain(error);
    }
  }

  async read(key: string, range?: ByteRange): Promise<Readable | undefined> {
    try {
      return (await open(join(this.name, pathOf(key)))).createReadStream({ ...range, highWaterMark: CHUNK });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw this.#explain(error);
    }
  }

  async remove(key: string): Promise<void> {
    const path = join(this.name, pathOf(key));
    await rm(path, { force: true }).catch((error: unknown) => Promise.reject(this.#explain(error)));
    // Or a power cut could bring back what the database has forgotten.
    if (this.#durable) await sync(dirname(path), "r").catch(() => undefined);
  }

  async check(): Promise<void> {
    try {
      await mkdir(this.name, { recursive: true, mode: 0o700 });
      await access(this.name, constants.W_OK);
    } catch (error) {
      throw new SetupError(`Cannot keep files in ${this.name}: ${messageOf(error).split(",")[0]}.`);
    }
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  #explain(error: unknown): unknown {
    if (!(error instanceof Error && "syscall" in error)) return error;
    return new Unavailable(`The folder ${this.name} has failed: ${error.message}.`, { cause: error });
  }
}
