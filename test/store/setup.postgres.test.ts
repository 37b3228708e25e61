import { expect, test } from "vitest";
import { freshPostgres, runSql } from "../support/database.js";
import { examplePath } from "../support/files.js";
import { freePort } from "../support/ports.js";
import { ninefold } from "../support/process.js";
import { serveOpen } from "../support/service.js";

const NOTES = "resources:\n  note: { fields: { text: { type: string, sort: true, filter: true } } }";

test("a database that cannot be opened is named with the reason, and never with its password", async () => {
  const [db, closed] = [await freshPostgres(), `127.0.0.1:${await freePort()}`];
  const cases = [
    [
      `postgres://me:hunter2@${closed}/x`,
      `Cannot open the database postgres://me@${closed}/x: connect ECONNREFUSED`,
    ],
    [`postgresql://${closed}/x?password=hunter2`, "ECONNREFUSED"],
    [`${db.replace("@", ":hunter2@")}_not`, "does not exist"],
    [`postgres://me:hunter2/x@${closed}/x`, "percent-encode"],
    [`postgres://127.0.0.1:1/hunter2@${closed}/x`, "percent-encode"],
    [`postgres://me:hunter2@${closed}/x?connections=1`, '"connections"'],
    [`mysql://me:hunter2@${closed}/x`, "a SQLite file, or a postgres:// URL"],
  ];
  for (const [url, reason] of cases) {
    const { code, stdout, stderr } = await ninefold(["serve", examplePath("orders"), "--db", url]);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(reason) });
    expect(stdout + stderr).not.toContain("hunter2");
  }
});

test("a database with other tables or another encoding is refused and left alone", async () => {
  const db = await freshPostgres();
  await runSql(db, "CREATE TABLE mine (a int)");
  await expect(serveOpen(NOTES, { db })).rejects.toThrow("holds tables that are not Ninefold's (mine)");
  expect(await runSql(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")).toEqual([
    { tablename: "mine" },
  ]);
  const latin = await freshPostgres("TEMPLATE template0 ENCODING 'LATIN1'");
  await expect(serveOpen(NOTES, { db: latin })).rejects.toThrow("its encoding is LATIN1, and must be UTF8");
});

test("the database's locale and defaults change neither order, isolation nor durability", async () => {
  const db = await freshPostgres("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'");
  for (const setting of ["synchronous_commit = off", "default_transaction_isolation = 'repeatable read'"])
    await runSql(db, `ALTER DATABASE ${db.split("/").at(-1)} SET ${setting}`);
  const { api, service } = await serveOpen(NOTES, { db });
  for (const text of ["é", "b", "Z", "a"]) await api.create("/notes", { text });
  expect((await api.all("/notes?sort=text&limit=1&text[gt]=B")).map(({ text }) => text)).toEqual([
    "Z",
    "a",
    "b",
    "é",
  ]);
  const settings = "SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation')";
  expect(await service.engine.database.write((sql) => sql.rows(settings), "a")).toEqual([
    ["on", "read committed"],
  ]);
});
