import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../src/store/open.js";
import { exportData } from "../../src/data/transfer/export.js";
import { runSql } from "../support/database.js";
import { itemSpec, migrateTo } from "../support/migration.js";
import { findPostgres } from "../support/postgres.js";
import { launch } from "../support/process.js";
import { compile, serve } from "../support/service.js";

const FIELDS = "n: { type: integer }, text: { type: string }";
const CONVERTED = itemSpec(
  'n: { type: integer, minimum: 0, backfill: "=old.n * 100" }, text: { type: string }',
);
const PG_DUMP = join(findPostgres() ?? "", "pg_dump");

/** A pg_dump that holds its locks until `finish`, as nobody reads its output before that. */
async function slowDump(db) {
  await runSql(
    db,
    `INSERT INTO item (nf_tenant, nf_revision, id, n, text, created_at, updated_at)
     SELECT 'default', 1, 'i' || i, i, repeat('x', 1000), i, i FROM generate_series(1, 1000) AS i`,
  );
  const child = spawn(PG_DUMP, [db]);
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

test("a pg_dump that starts in the middle of a conversion gets every value", async () => {
  const { api, db, stop } = await serve(itemSpec(FIELDS));
  const { id } = await api.create("/items", { n: 7 });
  await stop();
  // Holds the first rewrite until something waits for the table.
  await runSql(
    db,
    `CREATE SEQUENCE rewrites;
     CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
       IF nextval('rewrites') = 1 THEN
         WHILE NOT EXISTS (SELECT FROM pg_locks WHERE relation = TG_RELID AND NOT granted) LOOP
           PERFORM pg_sleep(0.02);
         END LOOP;
       END IF;
       RETURN NULL;
     END $$;
     CREATE TRIGGER linger AFTER UPDATE ON item EXECUTE FUNCTION linger()`,
  );
  const migrating = migrateTo(CONVERTED, db);
  await expect.poll(() => runSql(db, "SELECT is_called FROM rewrites")).toEqual([{ is_called: true }]);
  const { code, stdout } = await launch(PG_DUMP, [db]).ended;
  expect([code, new RegExp(`${id}\\t(\\S+)`).exec(stdout)?.[1]]).toEqual([0, "7"]);
  await migrating;
  expect(await runSql(db, "SELECT n FROM item")).toEqual([{ n: "700" }]);
});

test("an export that a conversion overtakes fails, and is not whole", async () => {
  const { api, db } = await serve(itemSpec(FIELDS));
  await api.create("/items", { n: 7 });
  const database = await openDatabase(db, "shop");
  onTestFinished(() => database.close());
  let text = "";
  const exporting = exportData(database, compile(itemSpec(FIELDS)), async (lines) => {
    if (text === "") await migrateTo(CONVERTED, db);
    text += lines;
  });
  await expect(exporting.then(() => text)).rejects.toThrow("was migrated while it was being exported");
  expect(text).not.toContain('"end"');
});
