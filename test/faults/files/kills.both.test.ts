// The short version of the trials of files in test/faults/main.ts: a folder on SQLite, and a bucket on PostgreSQL.
import { renameSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { newBucket, useS3 } from "../../support/buckets.js";
import { freshDatabase, onPostgres } from "../../support/database.js";
import { scratch, scratchFile } from "../../support/files.js";
import { killNodes } from "../faults.js";
import { limitUploads } from "./faults.js";
import { folderAt, NO_HARM, runFileTrial } from "./trial.js";

if (onPostgres) useS3();

async function openStore() {
  const bucket = onPostgres ? await newBucket() : undefined;
  return bucket ? { ...bucket.options, list: bucket.list } : { ...folderAt(scratch()), env: {} };
}

test("kill -9 and a full disk lose no file, and leave none over", async () => {
  const [store, clock] = [await openStore(), scratchFile("clock", "0")];
  const shifted = {
    CLOCK_FILE: clock,
    NODE_OPTIONS: `--import ${new URL("../shifted-clock.js", import.meta.url).href}`,
  };
  function hurry() {
    writeFileSync(`${clock}.new`, "20000");
    renameSync(`${clock}.new`, clock);
  }
  const stage = { ...store, db: await freshDatabase(), env: { ...store.env, ...shifted }, hurry };
  const { harm, unanswered } = await runFileTrial(stage, async (scene) => {
    await killNodes(3)(scene);
    // prlimit is Linux's.
    if (!onPostgres && process.platform === "linux") await limitUploads(scene);
  });
  expect(harm).toEqual(NO_HARM);
  expect(unanswered).toBeGreaterThan(0);
}, 240_000);
