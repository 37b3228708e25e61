import { SetupError } from "../../core/model/errors.js";
import { isPostgres } from "../open.js";
import { FolderStore } from "./folder.js";
import { readBucket, type Environment } from "./location.js";
import { folderBeside, type FileStore } from "./store.js";

export interface FileOptions {
  /** The path of a SQLite file, or a `postgres://` URL. */
  readonly db: string;
  /** Where files are kept: a folder, or an `s3://` URL. On SQLite, by default the folder `DB.files`. */
  readonly files?: string;
  readonly env?: Environment;
  readonly durable?: boolean;
}

/** It touches nothing yet. */
export async function openFiles({ db, files, env = {}, durable }: FileOptions): Promise<FileStore> {
  if (files === "" || (files === undefined && isPostgres(db)))
    throw new SetupError(
      "This service keeps files. Say where with --files: an s3:// URL, or a folder that all its nodes share.",
    );
  const bucket = files === undefined ? undefined : readBucket(files, env);
  if (bucket === undefined) return new FolderStore(files ?? folderBeside(db), durable);
  return new (await import("./s3.js")).S3Store(bucket);
}
