// Several tenants' writes share a transaction.
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { Expired } from "../../src/core/model/errors.js";
import { joinScope } from "../../src/store/database.js";
import { KeyedTable } from "../../src/store/keyed-table.js";
import { freshPostgres, runSql } from "../support/database.js";
import { endless, keysLike, mark, NOTES, within } from "../support/drivers.js";
import { times } from "../support/nodes.js";
import { serve } from "../support/service.js";

const open = async (db, connections = 16) =>
  (await serve(NOTES, { db: `${db}?connections=${connections}` })).service.engine.database;

/** Runs a statement in a transaction that stays open, and gives the function that ends it. */
async function hold(db, text) {
  const client = new pg.Client(db).on("error", () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN; ${text}`);
  return () => client.query("ROLLBACK");
}

test("the writes of many tenants need few transactions, whatever their names", async () => {
  const database = await open(await freshPostgres());
  const names = ["NULL", 'a"b', "a\\", "{a,b}", " ", "", "é🙂"];
  const ids = await times(100, (at) =>
    database.write((sql) => sql.rows("SELECT txid_current()"), names[at] ?? `t${at}`),
  );
  expect(new Set(ids.flat(2)).size).toBeLessThan(100);
});

test("two nodes that write for the same tenants in opposite orders lose nothing and never deadlock", async () => {
  const db = await freshPostgres();
  const nodes = [await open(db), await open(db, 2)];
  const meta = new KeyedTable("nf_meta", "key");
  const [find, put] = [meta.select(["value"], ["key"]), meta.upsert(["key"], ["value"])];
  const add = (database, key) =>
    database.write(
      async (sql) => put.send(sql, [key, Number((await find.rows(sql, [key]))[0]?.[0] ?? 0) + 1]),
      key,
      (sql) => [find.rows(sql, [key])],
    );
  for (let round = 0; round < 10; round++)
    await times(40, (at) =>
      Promise.all([add(nodes[0], `t "${at % 20}`), add(nodes[1], `t "${19 - (at % 20)}`)]),
    );
  expect(await runSql(db, "SELECT DISTINCT value FROM nf_meta WHERE key LIKE 't %'")).toEqual([
    { value: "40" },
  ]);
  const deadlocks = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()";
  expect(await runSql(db, deadlocks)).toEqual([{ deadlocks: "0" }]);
});

test.each([
  ["tenants", "SELECT pg_advisory_xact_lock(hashtext('ninefold public'), hashtext('locked ' || n))"],
  ["rows", "INSERT INTO nf_meta SELECT 't locked ' || n, ''"],
])("more locked %s than there are connections hold up no other tenant", async (_, lock) => {
  const db = await freshPostgres();
  const database = await open(db, 4);
  const release = await hold(db, `${lock} FROM generate_series(0, 5) n`);
  const write = (tenant, deadline?) =>
    database.write((sql) => mark(sql, `t ${tenant}`), tenant, undefined, deadline);
  const late = write("locked 5", within(200)).catch((error) => error);
  const locked = times(5, (at) => write(`locked ${at}`));
  for (const tenant of ["a", "b", "c"]) await write(tenant);
  expect(await late).toBeInstanceOf(Expired);
  expect(await keysLike(db, "t %")).toEqual(["t a", "t b", "t c"]);
  await release();
  await locked;
  expect(await keysLike(db, "t locked %")).toHaveLength(5);
});

test("a write that waits for a second scope costs no other tenant its transaction", async () => {
  const db = await freshPostgres();
  const database = await open(db);
  const release = await hold(
    db,
    "SELECT pg_advisory_xact_lock(hashtext('ninefold public'), hashtext('shared'))",
  );
  let runs = 0;
  const other = database.write((sql) => mark(sql, `t run ${++runs}`), "other");
  const joining = database.write((sql) => joinScope(sql, "shared"), "acme", undefined, undefined, true);
  await other;
  await release();
  await joining;
  expect(await keysLike(db, "t %")).toEqual(["t run 1"]);
});

test("a write that is undone does not leave its time limit to the next", async () => {
  const database = await open(await freshPostgres());
  const refused = async (sql) => {
    await mark(sql, "t refused");
    throw new Error("refused");
  };
  const outcomes = await Promise.allSettled([
    database.write(refused, "acme", undefined, within(500)),
    database.write((sql) => sql.rows("SELECT current_setting('statement_timeout')"), "acme"),
  ]);
  expect(outcomes).toMatchObject([{ status: "rejected" }, { value: [["25s"]] }]);
});

test("with one connection for reads, tenants and the runtime take turns at it", async () => {
  const database = await open(await freshPostgres(), 2);
  const read = (tenant) => database.readerFor({ tenant, deadline: Infinity }).rows("SELECT pg_sleep(0.02)");
  let ended = 0;
  const noisy = times(30, () => read("noisy").then(() => ended++));
  await Promise.all([read("quiet"), database.reader.rows("SELECT 1")]);
  expect(ended).toBeLessThan(10);
  await noisy;
  const late = database.readerFor({ tenant: "noisy", deadline: within(50) });
  await expect(late.rows(endless(late))).rejects.toThrow(Expired);
  expect(await read("noisy")).toHaveLength(1);
});
