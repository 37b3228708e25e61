// Polling sees a file that an editor replaced, on every kind of file system.
import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const INTERVAL = 100;

/** What tells one saving of a file from the next. One that changed at `since` or later gets a stamp that no file has. */
function stampOf(file: string, since = Infinity): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(file);
    return ctimeMs >= since ? "" : [ino, size, mtimeMs, ctimeMs].join();
  } catch {
    return "missing";
  }
}

type Stamps = ReadonlyMap<string, string>;

function isSame(one: Stamps, other: Stamps): boolean {
  return one.size === other.size && [...one].every(([file, stamp]) => other.get(file) === stamp);
}

/**
 * Calls `reload` whenever one of the files is saved, added or removed, until the signal aborts. `listFiles` may
 * give others after each call. `loadedAt` is when they were last read.
 */
export async function watchFiles(
  listFiles: () => readonly string[],
  reload: () => Promise<void>,
  loadedAt: number,
  signal: AbortSignal,
): Promise<void> {
  const look = (known?: Stamps, since?: number): Stamps =>
    new Map(listFiles().map((file) => [file, known?.get(file) ?? stampOf(file, since)]));
  let loaded = look(undefined, loadedAt);
  let previous = loaded;
  while (await sleep(INTERVAL, true, { signal }).catch(() => false)) {
    const current = look();
    // In the middle of a save, a file may be gone or empty, and the spec sound without it. So it must settle first.
    if (!isSame(current, loaded) && isSame(current, previous)) {
      const started = Date.now();
      await reload();
      loaded = look(current, started);
    }
    previous = current;
  }
}
