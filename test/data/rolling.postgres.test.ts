import { expect, test } from "vitest";
import { runSql } from "../support/database.js";
import { itemSpec, migrateWithLoss, redeploy, refusalOf } from "../support/migration.js";
import { serve } from "../support/service.js";

const OLD = itemSpec("n: { type: integer }");

test("an old node that restarts leaves an additive change in place", async () => {
  const old = await serve(OLD);
  const next = await serve(itemSpec("n: { type: integer }, note: { type: string }"), { db: old.db });
  await (await redeploy(old, OLD)).api.create("/items", { n: 1 });
  expect(await next.api.create("/items", { note: "kept" })).toMatchObject({ note: "kept" });
});

test("a node that no longer fits does not start, unless the database is migrated back", async () => {
  const old = await serve(OLD);
  const next = await redeploy(old, itemSpec("n: { type: integer, minimum: 0 }"));
  expect(await refusalOf(OLD, old.db)).toContain("to a later spec");
  await next.api.create("/items", { n: 1 });
  await migrateWithLoss(OLD, old.db);
  await (await redeploy(next, OLD)).api.create("/items", { n: -1 });
});

test("nodes that start at once migrate once, and miss no write of the node that is serving", async () => {
  const old = await serve(OLD);
  const acknowledged: string[] = [];
  const write = async () => {
    for (let reply; (reply = await old.api.post("/items", { n: 1 })).status !== 503;) {
      expect(reply.status).toBe(201);
      acknowledged.push(reply.body.id);
    }
  };
  const writers = Promise.all([write(), write(), write()]);
  await expect.poll(() => acknowledged.length).toBeGreaterThan(10);
  const spec = itemSpec('n: { type: integer, minimum: 0, backfill: "=old.n * 100" }');
  await Promise.all([1, 2, 3].map(() => serve(spec, { db: old.db })));
  await writers;
  const rows = await runSql(old.db, "SELECT id, n FROM item");
  expect(rows.map(({ id, n }) => `${id} ${n}`).toSorted()).toEqual(
    acknowledged.map((id) => `${id} 100`).toSorted(),
  );
});
