// The short version of test/faults/main.ts.
import { expect, test } from "vitest";
import { killNodes, misbehave } from "./faults.js";
import { NO_HARM, runTrial } from "./trial.js";
import { freshDatabase } from "../support/database.js";

test("kill -9 and bad receivers lose no write, double none, and leave no event undelivered", async () => {
  const { harm, failed } = await runTrial(await freshDatabase(), async (scene) => {
    await killNodes(3)(scene);
    await misbehave(5)(scene);
  });
  expect(harm).toEqual(NO_HARM);
  expect(failed).toBeGreaterThan(0);
}, 240_000);
