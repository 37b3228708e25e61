// The full fault run: npm run faults [-- WORD…], where the words choose trials by name.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { startPostgres } from "../support/postgres.js";
import { startProxy } from "../support/proxy.js";
import { startS3Proxy } from "../support/s3-proxy.js";
import { openPlace, S3_ENV, startS3 } from "../support/s3.js";
import {
  cutConnections,
  fillDisk,
  freezeNodes,
  killNodes,
  limitFileSize,
  misbehave,
  restartPostgres,
} from "./faults.js";
import { failStore, fillStore } from "./files/faults.js";
import { folderAt, NO_HARM as NO_HARM_TO_FILES, runFileTrial, type Stage } from "./files/trial.js";
import { NO_HARM, runTrial } from "./trial.js";

const seed = Number(process.env.SEED ?? 1);
const cleanUps: (() => unknown)[] = [];

function folder() {
  const path = mkdtempSync(join(tmpdir(), "ninefold-faults-"));
  chmodSync(path, 0o755);
  cleanUps.push(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

function smallDisk(size = "160m") {
  if (process.getuid?.() !== 0) throw new Error("Mounting a small disk needs root.");
  const path = folder();
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${size}`, "tmpfs", path]);
  cleanUps.push(() => execFileSync("umount", [path]));
  return path;
}

async function postgres(parent = tmpdir()) {
  const server = await startPostgres({ parent });
  cleanUps.push(server.remove);
  return server;
}

const sqlite = (parent = folder()) => join(parent, "data.db");

const TRIALS: Record<string, () => Promise<[string, any]>> = {
  "SQLite: 1,000 kill -9": async () => [sqlite(), killNodes(1000)],
  "SQLite: disk full 5 times": async (disk = smallDisk()) => [sqlite(disk), fillDisk(disk, 5)],
  "SQLite: file size limit 5 times": async () => [sqlite(), limitFileSize(5)],
  "SQLite: bad receivers": async () => [sqlite(), misbehave(200)],
  "PostgreSQL: 1,000 kill -9": async () => [(await postgres()).url, killNodes(1000)],
  "PostgreSQL: 4 frozen nodes": async () => [(await postgres()).url, freezeNodes(4)],
  "PostgreSQL: 6 restarts": async () => {
    const server = await postgres();
    return [server.url, restartPostgres(server, 6)];
  },
  "PostgreSQL: 100 cut connections": async () => {
    const proxy = await startProxy((await postgres()).url);
    cleanUps.push(proxy.close);
    return [proxy.url, cutConnections(proxy, 100)];
  },
  "PostgreSQL: disk full 5 times": async () => {
    const disk = smallDisk();
    const server = await postgres(disk);
    return [server.url, fillDisk(disk, 5, async () => (server.isRunning() ? undefined : server.start()))];
  },
  "PostgreSQL: bad receivers": async () => [(await postgres()).url, misbehave(200)],
};

const inFolder = (db: string, parent = folder()): Stage => ({ db, ...folderAt(join(parent, "files")) });

async function inBucket(db: string) {
  const server = await startS3();
  cleanUps.push(server.remove);
  const [{ through, list }, proxy] = [await openPlace(server.endpoint), await startS3Proxy(server.endpoint)];
  cleanUps.push(proxy.close);
  return { db, files: through(server.endpoint), env: S3_ENV, list, proxy, throughProxy: through(proxy.url) };
}

const FILE_TRIALS: Record<string, () => Promise<[Stage, any]>> = {
  "Files in a folder, SQLite: 100 kill -9": async () => [inFolder(sqlite()), killNodes(100)],
  "Files in a folder, PostgreSQL: 100 kill -9": async () => [
    inFolder((await postgres()).url),
    killNodes(100),
  ],
  "Files on S3, SQLite: 100 kill -9": async () => [await inBucket(sqlite()), killNodes(100)],
  "Files on S3, PostgreSQL: 100 kill -9": async () => [
    await inBucket((await postgres()).url),
    killNodes(100),
  ],
  "Files in a folder, SQLite: their shared disk full 5 times": async (disk = smallDisk("600m")) => [
    inFolder(sqlite(disk), disk),
    fillStore(disk, 5),
  ],
  "Files on S3, PostgreSQL: the store fails 12 times": async () => {
    const bucket = await inBucket((await postgres()).url);
    return [{ ...bucket, files: bucket.throughProxy }, failStore(bucket.proxy, 12)];
  },
};

/** `run` gives a trial's cells, and any harm. */
const TABLES = [
  {
    names: Object.keys(TRIALS),
    columns: ["Acknowledged", "Failed", "Events", "Lost", "Doubled", "Undelivered", "Longest pause"],
    async run(name: string) {
      const { acknowledged, failed, events, longestPause, harm } = await runTrial(
        ...(await TRIALS[name]()),
        seed,
      );
      const pause = `${(longestPause / 1000).toFixed(1)} s`;
      const cells = [acknowledged, failed, events, harm.lost, harm.doubled, harm.undelivered, pause];
      return { cells, harm: isDeepStrictEqual(harm, NO_HARM) ? undefined : harm };
    },
  },
  {
    names: Object.keys(FILE_TRIALS),
    columns: ["Acknowledged", "503", "No answer", "Read back", "Lost", "Orphans"],
    async run(name: string) {
      const { acknowledged, refused, unanswered, read, harm } = await runFileTrial(
        ...(await FILE_TRIALS[name]()),
        seed,
      );
      const cells = [acknowledged, refused, unanswered, read, harm.lost.length, harm.orphans];
      return { cells, harm: isDeepStrictEqual(harm, NO_HARM_TO_FILES) ? undefined : harm };
    },
  },
];

const words = process.argv.slice(2);
const isChosen = (name: string) => words.every((word) => name.toLowerCase().includes(word.toLowerCase()));
const all = TABLES.flatMap(({ names }) => names);
if (!all.some(isChosen)) {
  console.error(`No trial has those words in its name. The trials are:\n${all.join("\n")}`);
  process.exit(2);
}

for (const table of TABLES.filter(({ names }) => names.some(isChosen))) {
  console.log(`\n| Trial | ${table.columns.join(" | ")} |\n|---|${"--:|".repeat(table.columns.length)}`);
  for (const name of table.names.filter(isChosen)) {
    try {
      const { cells, harm } = await table.run(name);
      console.log(`| ${name} | ${cells.map((cell) => cell.toLocaleString("en")).join(" | ")} |`);
      if (harm !== undefined) throw new Error(JSON.stringify(harm, null, 2));
    } catch (error: any) {
      console.error(`FAILED ${name}: ${error.message}`);
      process.exitCode = 1;
    } finally {
      for (const cleanUp of cleanUps.splice(0).toReversed()) await cleanUp();
    }
  }
}
