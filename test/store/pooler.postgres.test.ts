import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { Expired } from "../../src/core/model/errors.js";
import { expectError } from "../support/client.js";
import { freshPostgres, runSql } from "../support/database.js";
import { within } from "../support/drivers.js";
import { scratch } from "../support/files.js";
import { serveNodes, tally, times } from "../support/nodes.js";
import { PGBOUNCER, startPooler } from "../support/postgres-pooler.js";
import { ninefold } from "../support/process.js";
import { startProxy } from "../support/proxy.js";
import { serve } from "../support/service.js";

const NOTES = `ninefold: 1
service: { name: notes }
auth: none
resources:
  note:
    fields:
      text: { type: string, unique: true }
`;
const SETTINGS = `SELECT current_setting('statement_timeout'), current_setting('idle_in_transaction_session_timeout'),
  current_setting('synchronous_commit'), current_setting('extra_float_digits'), current_setting('work_mem')`;

async function pool(db, settings = {}) {
  const pooler = await startPooler(db, settings);
  onTestFinished(pooler.remove);
  return pooler;
}

const schemasOf = async (db) =>
  (await runSql(db, "SELECT schemaname FROM pg_tables WHERE tablename = 'note' ORDER BY 1")).map(
    ({ schemaname }) => schemaname,
  );

test("a direct connection keeps its statements prepared, and takes its settings from the URL", async () => {
  const db = await freshPostgres();
  await runSql(db, 'CREATE SCHEMA "my shop"');
  const options = encodeURIComponent(
    String.raw`-c search_path="my\ shop" --work-mem=5MB -cstatement_timeout=1`,
  );
  const { service } = await serve(NOTES, { db: `${db}?options=${options}` });
  const { reader } = service.engine.database;
  expect(await reader.rows("SELECT count(*) > 0 FROM pg_prepared_statements")).toEqual([[1]]);
  expect(await reader.rows(SETTINGS)).toEqual([["25s", "5s", "on", "3", "5MB"]]);
  expect(await schemasOf(db)).toEqual(["my shop"]);
});

describe.skipIf(PGBOUNCER === undefined)("behind PgBouncer", () => {
  test.each(["transaction", "session"])("in %s mode, two nodes take turns at writing", async (mode) => {
    const { url } = await pool(await freshPostgres(), {
      pool_mode: mode,
      default_pool_size: mode === "session" ? 40 : 3,
    });
    const { api, faults } = await serveNodes(NOTES, { db: url });
    const replies = await times(60, (index) => api.post("/notes", { text: `n${Math.floor(index / 2)}` }));
    expect(tally(replies)).toEqual({ 201: 30, 409: 30 });
    const made = replies.filter(({ status }) => status === 201).map(({ body }) => body);
    expect(await times(30, async (index) => (await api.get(`/notes/${made[index].id}`)).body)).toEqual(made);
    expect((await api.get("/_ready")).status).toBe(200);
    expect(faults()).toEqual([]);
  });

  test("settings hold in every transaction, and nothing is left for the pooler's other clients", async () => {
    const db = await freshPostgres();
    await runSql(
      db,
      `CREATE SCHEMA shop; ALTER DATABASE ${db.split("/").at(-1)} SET synchronous_commit = off`,
    );
    const { url } = await pool(db, { default_pool_size: 1 });
    const left = `SELECT name, setting FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
      UNION ALL SELECT name, statement FROM pg_prepared_statements
      UNION ALL SELECT locktype, mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()`;
    const before = await runSql(url, left);
    const { api, service } = await serve(NOTES, {
      db: `${url}?options=-csearch_path%3Dshop+-cwork_mem%3D5MB`,
    });
    await api.create("/notes");
    const { database } = service.engine;
    const expected = [["25s", "5s", "on", "3", "5MB"]];
    expect(await database.reader.rows(SETTINGS)).toEqual(expected);
    expect(await database.write((sql) => sql.rows(SETTINGS), "a")).toEqual(expected);
    expect(await runSql(url, left)).toEqual(before);
    expect(await database.snapshot((sql) => sql.rows(SETTINGS))).toEqual([["0", "0", "on", "3", "5MB"]]);
  });

  test("a deadline stops a statement on the server, and binds no later one", async () => {
    const { url } = await pool(await freshPostgres(), { default_pool_size: 1 });
    const { database } = (await serve(NOTES, { db: url })).service.engine;
    const nap = (sql) => sql.rows("SELECT pg_sleep(600)");
    await expect(nap(database.readerFor({ tenant: "a", deadline: within(100) }))).rejects.toThrow(Expired);
    await expect(database.write(nap, "a", undefined, within(100))).rejects.toThrow(Expired);
    await database.readerFor({ tenant: "a", deadline: within(10_000) }).rows("SELECT 1");
    expect(await runSql(url, "SHOW statement_timeout")).toEqual([{ statement_timeout: "0" }]);
  });

  test("a search path that another client leaves behind, as pg_dump does, leads no node astray", async () => {
    const db = await freshPostgres();
    await runSql(db, "CREATE SCHEMA other");
    const { url } = await pool(db, { default_pool_size: 1 });
    await runSql(url, "SELECT set_config('search_path', '', false)");
    const { api } = await serve(NOTES, { db: url });
    await api.create("/notes", { text: "a" });
    await runSql(url, "SET search_path = other");
    await api.create("/notes", { text: "b" });
    expect(await api.all("/notes")).toHaveLength(2);
    expect(await schemasOf(db)).toEqual(["public"]);
  });

  test.each([{}, { ignore_startup_parameters: "options" }])(
    "services in two schemas share its connections and stay apart, with %j",
    async (settings) => {
      const db = await freshPostgres();
      await runSql(db, "CREATE SCHEMA a; CREATE SCHEMA b");
      const { url } = await pool(db, { default_pool_size: 2, ...settings });
      const open = (schema) => serve(NOTES, { db: `${url}?options=-csearch_path%3D${schema}` });
      const apis = [(await open("a")).api, (await open("b")).api];
      await times(20, (index) => apis[index % 2].create("/notes", { text: `${"ab"[index % 2]}${index}` }));
      const letters = async (api) => (await api.all("/notes")).map(({ text }) => text[0]).join("");
      expect(await Promise.all(apis.map(letters))).toEqual(["a".repeat(10), "b".repeat(10)]);
      expect(await schemasOf(db)).toEqual(["a", "b"]);
    },
  );

  test("a service that a pooler's ignoring of options put in the default schema is not started anew", async () => {
    const db = await freshPostgres();
    await runSql(db, "CREATE SCHEMA shop");
    await (await serve(NOTES, { db })).stop();
    const url = `${(await pool(db, { ignore_startup_parameters: "options" })).url}?options=-csearch_path%3Dshop`;
    await expect(serve(NOTES, { db: url })).rejects.toThrow(/default one holds this service.*search_path/);
    expect(await schemasOf(db)).toEqual(["public"]);
    await serve(NOTES.replace("name: notes", "name: other"), { db: url });
    expect(await schemasOf(db)).toEqual(["public", "shop"]);
  });

  test("migrate, export and load work, and PGOPTIONS names the schema as the URL does", async () => {
    const db = await freshPostgres();
    await runSql(db, "CREATE SCHEMA copy");
    const { url } = await pool(db, { default_pool_size: 2 });
    const first = await serve(NOTES, { db: url });
    await first.api.create("/notes", { text: "kept" });
    await first.stop();
    const [spec, file] = ["service.yaml", "data.jsonl"].map((name) => join(scratch(), name));
    const next = `${NOTES}      size: { type: integer, required: true, backfill: =size(old.text) }\n`;
    writeFileSync(spec, next);
    const run = async (command, flags: string[] = [], env = {}) =>
      expect(await ninefold([command, spec, "--db", url, ...flags], { env })).toMatchObject({ code: 0 });
    await run("migrate");
    await run("export", ["-o", file]);
    await run("load", ["-i", file], { PGOPTIONS: "-c search_path=copy" });
    const { api } = await serve(next, { db: `${url}?options=-csearch_path%3Dcopy` });
    expect(await api.all("/notes")).toMatchObject([{ text: "kept", size: 4 }]);
  });

  test("a commit whose answer the pooler loses gets 503 and is not run again", async () => {
    const proxy = await startProxy(await freshPostgres());
    onTestFinished(proxy.close);
    const { api } = await serve(NOTES, { db: (await pool(proxy.url)).url });
    const post = () => api.post("/notes", { text: "once" }, { "idempotency-key": "k" });
    proxy.loseAnswer("INSERT 0 1");
    expectError(await api.post("/notes", {}), 503, "unavailable");
    proxy.loseAnswer("INSERT 0 1");
    expectError(await post(), 503, "unavailable");
    expect((await post()).headers.get("idempotent-replayed")).toBe("true");
    expect(await api.all("/notes")).toHaveLength(2);
  });

  test("a node answers 503 while the pooler is down, and recovers by itself", async () => {
    const pooler = await pool(await freshPostgres());
    const { api } = await serve(NOTES, { db: pooler.url });
    await pooler.stop();
    expect(tally([await api.post("/notes", {}), await api.get("/notes"), await api.get("/_ready")])).toEqual({
      503: 3,
    });
    await pooler.start();
    await api.create("/notes");
    expect(await api.all("/notes")).toHaveLength(1);
  });

  test("statement mode and a database that it does not know are refused, with the remedy", async () => {
    const db = await freshPostgres();
    const { url } = await pool(db, { pool_mode: "statement" });
    await expect(serve(NOTES, { db: url })).rejects.toThrow(/statement pooling.*pool_mode/s);
    await expect(serve(NOTES, { db: `${url}_not` })).rejects.toThrow(/does not exist.*createdb/s);
  });
});
