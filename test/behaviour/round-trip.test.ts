import { expect, test } from "vitest";
import { generateService } from "../support/generated.js";
import { serve } from "../support/service.js";

const SEEDS = Array.from({ length: Number(process.env.ROUND_TRIP_SEEDS ?? 20) }, (_, seed) => seed);

test.each(SEEDS)("a PUT of what GET gave changes nothing stored (seed %i)", async (seed) => {
  const { spec, populate, readRows } = generateService(seed);
  const { api, as, db } = await serve(spec);
  const staff = await as({ roles: ["staff"] });
  const made = await populate(staff);
  const before = await readRows(db);
  for (const { path } of made) {
    for (const caller of [staff, api]) {
      const { text } = await caller.get(path);
      const reply = await caller.send("PUT", path, text);
      expect(reply.text, spec).toBe(text);
    }
  }
  expect(await readRows(db), spec).toEqual(before);
});
