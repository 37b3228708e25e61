import { randomBytes } from "node:crypto";
import { constants, existsSync } from "node:fs";
import { copyFile, link, open, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { SetupError } from "../core/model/errors.js";

export async function sync(path: string, flags: "r" | "r+"): Promise<void> {
  const handle = await open(path, flags);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Unlike a rename, this fails if the target has appeared meanwhile. */
async function publish(draft: string, target: string): Promise<void> {
  // Some file systems have no hard links, and some cannot sync a folder.
  await link(draft, target).catch(() => copyFile(draft, target, constants.COPYFILE_EXCL));
  await sync(target, "r+");
  await sync(dirname(target), "r").catch(() => undefined);
}

/**
 * Makes a file that only its owner can read, and never over another. `fill` writes to an empty draft,
 * which gets the target's name once it is whole and on disk.
 */
export async function createFile<T>(target: string, fill: (draft: string) => Promise<T>): Promise<T> {
  if (existsSync(target)) throw new SetupError(`${target} exists already. Nothing was changed.`);
  const draft = `${target}.${randomBytes(4).toString("hex")}.partial`;
  try {
    await writeFile(draft, "", { flag: "wx", mode: 0o600 });
    const result = await fill(draft);
    await sync(draft, "r+");
    await publish(draft, target);
    return result;
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error)) throw error;
    throw new SetupError(`Cannot write ${target}: ${error.message.split(",")[0]}.`, { cause: error });
  } finally {
    await rm(draft, { force: true }).catch(() => undefined);
  }
}
