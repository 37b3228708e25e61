import { expect, inject, test } from "vitest";
import { freshPostgres } from "../support/database.js";
import { query } from "../support/postgres.js";
import { serveOpen } from "../support/service.js";

const NOTES = "resources:\n  note:\n    fields:\n      text: { type: string }\n";

test("a node is not ready while its database refuses it, and recovers by itself", async () => {
  const { api, db } = await serveOpen(NOTES);
  const [server, name] = [inject("postgres") as string, new URL(db).pathname.slice(1)];
  const ready = async () => (await api.get("/_ready")).status;
  await expect.poll(ready).toBe(200);

  await query(server, `ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
  await query(server, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`);
  await expect.poll(ready).toBe(503);
  expect(await api.get("/_health")).toMatchObject({ status: 200, body: { status: "degraded" } });

  await query(server, `ALTER DATABASE ${name} ALLOW_CONNECTIONS true`);
  await expect.poll(ready).toBe(200);
});

test("a node is not ready while its database only reads, and goes on answering reads", async () => {
  const { api, db } = await serveOpen(NOTES);
  const [server, name] = [inject("postgres") as string, new URL(db).pathname.slice(1)];
  const ready = async () => (await api.get("/_ready")).status;
  await query(server, `ALTER DATABASE ${name} SET default_transaction_read_only = on`);
  await query(server, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`);
  await expect.poll(async () => (await api.get("/notes")).status).toBe(200);
  expect([await ready(), (await api.post("/notes", {})).status]).toEqual([503, 503]);

  await query(server, `ALTER DATABASE ${name} RESET default_transaction_read_only`);
  await expect.poll(ready).toBe(200);
  await api.create("/notes");
});

test("once a commit has failed, a node is ready only when commits work again", async () => {
  const { api, db } = await serveOpen(NOTES);
  await query(
    db,
    `CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE io_error; END';
     ${["note", "nf_meta"].map((table) => `CREATE TRIGGER fail AFTER INSERT OR UPDATE ON ${table} FOR EACH ROW EXECUTE FUNCTION fail()`).join(";")}`,
  );
  expect([(await api.post("/notes", {})).status, (await api.get("/_ready")).status]).toEqual([503, 503]);
  await query(db, "DROP FUNCTION fail CASCADE");
  await expect.poll(async () => (await api.get("/_ready")).status).toBe(200);
});

test("a node stays ready while all its writes wait for a lock", async () => {
  const { api, service } = await serveOpen(NOTES, { db: `${await freshPostgres()}?connections=2` });
  let release: (() => void) | undefined;
  const holding = service.engine.database.write(() => new Promise<void>((resolve) => (release = resolve)));
  await expect.poll(() => release).toBeDefined();
  await expect.poll(async () => (await api.get("/_ready")).status).toBe(200);
  release?.();
  await holding;
});
