import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runSql } from "../support/database.js";
import { itemSpec } from "../support/migration.js";
import { findPostgres } from "../support/postgres.js";
import { serve } from "../support/service.js";

const FIELDS = "n: { type: integer }, text: { type: string }";

/** A pg_dump that holds its locks until `finish`, as nobody reads its output before that. */
async function slowDump(db) {
  await runSql(
    db,
    `INSERT INTO item (nf_tenant, nf_revision, id, n, text, created_at, updated_at)
     SELECT 'default', 1, 'i' || i, i, repeat('x', 1000), i, i FROM generate_series(1, 1000) AS i`,
  );
  const child = spawn(join(findPostgres() ?? "", "pg_dump"), [db]);
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "readable");
  return async () => {
    let text = "";
    const closed = once(child, "close");
    for await (const chunk of child.stdout) text += chunk;
    return { code: (await closed)[0], text };
  };
}

test("a migration waits for pg_dump while the nodes go on serving, and says so", async () => {
  const old = await serve(itemSpec(FIELDS));
  const finish = await slowDump(old.db);
  const reports: string[] = [];
  const starting = serve(itemSpec(`${FIELDS}, note: { type: string }`), {
    db: old.db,
    report: (line) => reports.push(line),
  });
  await expect.poll(() => reports.join()).toMatch(/Waiting .* item.*pg_dump/);
  const waiting =
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
  // Requests that arrive while it asks for the table again are answered too.
  await expect.poll(() => runSql(old.db, waiting), { interval: 10 }).not.toEqual([]);
  const replies = await Promise.all([
    old.api.post("/items", { n: 0 }),
    old.api.get("/items/i1"),
    old.api.get("/_ready"),
  ]);
  expect(replies.map(({ status }) => status)).toEqual([201, 200, 200]);

  expect(await finish()).toEqual({ code: 0, text: expect.stringContaining("i1000\t") });
  const { api } = await starting;
  expect((await api.patch(`/items/${replies[0].body.id}`, { note: "new" })).body).toMatchObject({
    n: 0,
    note: "new",
  });
});

test("a migration that alters no table does not wait for pg_dump", async () => {
  const old = await serve(itemSpec(FIELDS));
  const finish = await slowDump(old.db);
  const next = itemSpec("n: { type: integer, minimum: 0, sort: true }, text: { type: string }", "  note: {}");
  await (await serve(next, { db: old.db })).api.create("/notes");
  expect((await finish()).code).toBe(0);
});
