import { createRequire } from "node:module";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { Worker, type MessagePort } from "node:worker_threads";
import type { ThreadData } from "./messages.js";

/** How long a thread may take to load the user's file. */
export const LONGEST_START = 60_000;

// Through jiti, so that it starts from our sources as well as from the build.
const BOOTSTRAP = `const { jiti, entry } = require("node:worker_threads").workerData;
require(jiti).createJiti(entry, { fsCache: false }).import(entry);`;

/** Starts one of this folder's programs in a thread. */
export function startThread(
  program: "inside" | "awaiting-inside",
  data: ThreadData,
  transferList: MessagePort[] = [],
): Worker {
  const entry = fileURLToPath(new URL(program + extname(import.meta.url), import.meta.url));
  const jiti = createRequire(import.meta.url).resolve("jiti");
  return new Worker(BOOTSTRAP, {
    eval: true,
    execArgv: [],
    workerData: { ...data, entry, jiti },
    transferList,
  });
}
