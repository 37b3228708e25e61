import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { freshDatabase, onPostgres, runSql } from "../support/database.js";
import { scratchFile } from "../support/files.js";
import { itemSpec } from "../support/migration.js";
import { CLI, launch, ninefold } from "../support/process.js";
import { serve } from "../support/service.js";

const OLD = itemSpec("n: { type: integer }, note: { type: string }");
const fileOf = (spec) => scratchFile("service.yaml", spec);

test("--plan changes nothing, serve drops nothing, and --allow-loss does", async () => {
  const { api, db, stop } = await serve(OLD);
  const { id } = await api.create("/items", { n: 1, note: "dear" });
  await api.create("/items", { n: 2 });
  await stop();
  const spec = fileOf(itemSpec("count: { type: integer, was: n, filter: true }"));
  const bytes = () => (onPostgres ? "" : readFileSync(db, "base64"));
  const before = bytes();
  const [plan, served] = await Promise.all([
    ninefold(["migrate", spec, "--db", db, "--plan"]),
    ninefold(["serve", spec, "--db", db, "--port", "0"]),
  ]);
  expect(plan.stdout).toMatch(
    /rename item.n to count +2 rows\n +drop the field item.note +1 row\n +build the index .* 2 rows/,
  );
  for (const { code, stderr } of [plan, served]) {
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`item.note: 1 record .*${id}[^]*--allow-loss`));
  }
  expect(bytes()).toBe(before);

  const { code, stdout } = await ninefold(["migrate", spec, "--db", db, "--allow-loss"]);
  expect(code).toBe(0);
  expect(Object.keys((await runSql(db, "SELECT * FROM item"))[0])).not.toContain("note");
  if (onPostgres) return;
  const backup = /backup as (.*)/.exec(stdout)?.[1] ?? "";
  expect(await (await serve(OLD, { db: backup })).api.all("/items?sort=created_at")).toMatchObject([
    { note: "dear" },
    { n: 2 },
  ]);
});

test("--plan creates no database", async () => {
  const db = await freshDatabase();
  const { code, stdout } = await ninefold(["migrate", fileOf(OLD), "--db", db, "--plan"]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("create the resource item")]);
  expect(
    onPostgres
      ? await runSql(db, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")
      : existsSync(db)
        ? [db]
        : [],
  ).toEqual([]);
});

test("a long migration shows progress; killed midway, it leaves the old data, and the next run finishes", async () => {
  const ROWS = 30_000;
  const { db, stop } = await serve(OLD);
  await stop();
  await runSql(
    db,
    `WITH RECURSIVE counted(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM counted WHERE i < ${ROWS})
     INSERT INTO item (nf_tenant, nf_revision, id, n, created_at, updated_at) SELECT 'default', 1, 'i' || i, i, i, i FROM counted`,
  );
  const spec = fileOf(
    itemSpec(`n: { type: string, backfill: "='#' + string(old.n)" }, note: { type: string }`),
  );
  const first = launch(process.execPath, [CLI, "migrate", spec, "--db", db]);
  first.child.stderr.on(
    "data",
    () => first.output.stderr.includes("Migrating item: ") && first.child.kill("SIGKILL"),
  );
  expect(await first.ended).toMatchObject({
    code: null,
    stderr: expect.stringContaining("Migrating item: 500 of 30,000"),
  });

  const old = await serve(OLD, { db });
  expect((await old.api.get("/items/i1")).body.n).toBe(1);
  await old.stop();
  const runs = await Promise.all([1, 2].map(() => ninefold(["migrate", spec, "--db", db])));
  expect(runs.map(({ code, stdout }) => [code, stdout.startsWith("Migrated")].join()).toSorted()).toEqual([
    "0,false",
    "0,true",
  ]);
  const [{ done }] = await runSql(db, "SELECT COUNT(*) AS done FROM item WHERE n = '#' || created_at");
  expect(Number(done)).toBe(ROWS);
});
