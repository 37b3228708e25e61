import { createRequire } from "node:module";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { Worker, type MessagePort } from "node:worker_threads";
import type { Compiled } from "../../core/model/code.js";
import type { JsonObject } from "../../core/model/json.js";

export interface ThreadData {
  /** The user's file. */
  readonly file: string;
  readonly compiled?: Compiled;
  readonly settings?: JsonObject;
}

/** How long a thread may take to load the user's file. */
export const LONGEST_START = 60_000;

// Through jiti, so that it starts from our sources as well as from the build.
const BOOTSTRAP = `const { jiti, entry } = require("node:worker_threads").workerData;
require(jiti).createJiti(entry, { fsCache: false }).import(entry);`;

/** Starts a program in a thread. It is named by its URL without the extension, which the build changes. */
export function startThread(program: URL, data: ThreadData, transferList: MessagePort[] = []): Worker {
  const entry = fileURLToPath(program) + extname(import.meta.url);
  const jiti = createRequire(import.meta.url).resolve("jiti");
  return new Worker(BOOTSTRAP, {
    eval: true,
    execArgv: [],
    workerData: { ...data, entry, jiti },
    transferList,
  });
}
