// The full fault run: npm run faults [-- WORD…], where the words choose trials by name.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { startPostgres } from "../support/postgres.js";
import { startProxy } from "../support/proxy.js";
import {
  cutConnections,
  fillDisk,
  freezeNodes,
  killNodes,
  limitFileSize,
  misbehave,
  restartPostgres,
} from "./faults.js";
import { NO_HARM, runTrial } from "./trial.js";

const seed = Number(process.env.SEED ?? 1);
const cleanUps: (() => unknown)[] = [];

function folder() {
  const path = mkdtempSync(join(tmpdir(), "ninefold-faults-"));
  chmodSync(path, 0o755);
  cleanUps.push(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

function smallDisk() {
  if (process.getuid?.() !== 0) throw new Error("Mounting a small disk needs root.");
  const path = folder();
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=160m", "tmpfs", path]);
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

const words = process.argv.slice(2);
const chosen = Object.keys(TRIALS).filter((name) =>
  words.every((word) => name.toLowerCase().includes(word.toLowerCase())),
);
if (chosen.length === 0) {
  console.error(`No trial has those words in its name. The trials are:\n${Object.keys(TRIALS).join("\n")}`);
  process.exit(2);
}

console.log("| Trial | Acknowledged | Failed | Events | Lost | Doubled | Undelivered | Longest pause |");
console.log("|---|--:|--:|--:|--:|--:|--:|--:|");
for (const name of chosen) {
  try {
    const [db, fault] = await TRIALS[name]();
    const { acknowledged, failed, events, longestPause, harm } = await runTrial(db, fault, seed);
    const counts = [acknowledged, failed, events, harm.lost, harm.doubled, harm.undelivered];
    console.log(
      `| ${name} | ${counts.map((count) => count.toLocaleString("en")).join(" | ")} | ${(longestPause / 1000).toFixed(1)} s |`,
    );
    if (!isDeepStrictEqual(harm, NO_HARM)) throw new Error(JSON.stringify(harm, null, 2));
  } catch (error: any) {
    console.error(`FAILED ${name}: ${error.message}`);
    process.exitCode = 1;
  } finally {
    for (const cleanUp of cleanUps.splice(0).toReversed()) await cleanUp();
  }
}
