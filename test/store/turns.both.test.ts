// One tenant's many or slow statements hold up no other's, and stop when their time is up.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Expired } from "../../src/core/model/errors.js";
import { KeyedTable } from "../../src/store/keyed-table.js";
import { onPostgres, runSql } from "../support/database.js";
import { endless, keysLike, mark, NOTES, within } from "../support/drivers.js";
import { times } from "../support/nodes.js";
import { serve } from "../support/service.js";

async function start() {
  const served = await serve(NOTES);
  return { ...served, database: served.service.engine.database };
}

const failureOf = (promise) => promise.then(String, (error) => error);

test("slow reads of one tenant hold up no other tenant, nor health, and end at their deadline", async () => {
  const { database, anonymous, db } = await start();
  const noisy = database.readerFor({ tenant: "noisy", deadline: within(2500) });
  let ended = 0;
  const slow = times(300, () => failureOf(noisy.rows(endless(noisy))).finally(() => ended++));
  await sleep(50);
  const quiet = database.readerFor({ tenant: "quiet", deadline: Infinity });
  expect(await quiet.rows("SELECT 1")).toEqual([[1]]);
  expect((await anonymous.get("/_ready")).status).toBe(200);
  await anonymous.create("/notes");
  expect(await anonymous.all("/notes")).toHaveLength(1);
  expect(ended).toBe(0);

  expect((await slow).filter((error) => !(error instanceof Expired))).toEqual([]);
  const running = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'WITH RECURSIVE n %'";
  // The server reports a cancelled statement before it has cleaned up after it.
  const stillRunning = () => (onPostgres ? runSql(db, `${running} AND datname = current_database()`) : []);
  await expect.poll(stillRunning).toEqual([]);
});

test("a long read gives its rows, and the event loop goes on meanwhile", async () => {
  const { database } = await start();
  for (const sql of [database.reader, database.readerFor({ tenant: "acme", deadline: Infinity })]) {
    const long = sql.rows(endless(sql, 500_000));
    expect(await Promise.race([long, sleep(5, "timer")])).toBe("timer");
    expect(await long).toEqual([[500_000]]);
  }
});

test("a read that is slow for one tenant does not fail those that share its round trip", async () => {
  const { database } = await start();
  const text = endless(database.reader, "CAST(? AS BIGINT)");
  const read = (tenant, count, deadline) => database.readerFor({ tenant, deadline }).rows(text, [count]);
  for (let round = 0; round < 5; round++) await read("quiet", 1, Infinity);
  const [slow, quick] = [failureOf(read("noisy", 1e12, within(500))), read("quiet", 3, Infinity)];
  expect(await quick).toEqual([[3]]);
  expect(await slow).toBeInstanceOf(Expired);
});

test("what has expired does not start", async () => {
  const { database } = await start();
  const late = database.readerFor({ tenant: "acme", deadline: within(-1) });
  await expect(late.rows("SELECT no_such_column")).rejects.toThrow(Expired);
  let runs = 0;
  await expect(database.write(async () => runs++, "acme", undefined, within(-1))).rejects.toThrow(Expired);
  expect(runs).toBe(0);
});

test.each([
  ["in a statement", (sql) => sql.rows(endless(sql))],
  ["between statements", (sql) => sleep(350).then(() => mark(sql, "t late again"))],
  ["and goes on regardless", (sql) => sql.rows(endless(sql)).catch(() => "fine")],
])("a write that runs out of time %s is undone, and the others of its batch are kept", async (_, dawdle) => {
  const { database, db } = await start();
  const late = async (sql) => (await mark(sql, "t late"), dawdle(sql));
  const outcomes = await Promise.all([
    database.write((sql) => mark(sql, "t before"), "acme"),
    database.write((sql) => mark(sql, "t other"), "other"),
    failureOf(database.write(late, "acme", undefined, within(300))),
    database.write((sql) => mark(sql, "t after"), "acme"),
  ]);
  expect(outcomes[2]).toBeInstanceOf(Expired);
  expect(await keysLike(db, "t %")).toEqual(["t after", "t before", "t other"]);
});

test("a write that has run to its end is kept, and answered so, however late", async () => {
  const { database, db } = await start();
  const deadline = within(500);
  const work = async (sql) => (await mark(sql, "t kept"), sleep(deadline + 20 - performance.now(), "done"));
  expect(await database.write(work, "acme", undefined, deadline)).toBe("done");
  expect(await keysLike(db, "t %")).toEqual(["t kept"]);
});

test("a tenant's write waits behind few of another's thousands, which keep their order", async () => {
  const { database } = await start();
  const order: unknown[] = [];
  const write = (scope, name) => database.write(async () => name, scope).then(() => order.push(name));
  await Promise.all([times(3000, (at) => write("noisy", at)), write("quiet", "quiet")]);
  expect(order.indexOf("quiet")).toBeLessThan(400);
  expect(order.filter((name) => name !== "quiet")).toEqual([...Array(3000).keys()]);
});

test("a slow write gives way to the tenants that share its batch, and is stored once", async () => {
  const { database, db } = await start();
  const order: string[] = [];
  const slow = (name) => async (sql) => {
    for (let step = 0; step < 5; step++) await sleep(30).then(() => mark(sql, `t ${name} ${step}`));
  };
  await Promise.all([
    ...["a", "b", "c"].map((name) => database.write(slow(name), "noisy").then(() => order.push(name))),
    database.write((sql) => mark(sql, "t quiet"), "quiet").then(() => order.push("quiet")),
  ]);
  expect(order).toEqual(["quiet", "a", "b", "c"]);
  expect(await keysLike(db, "t %")).toHaveLength(16);
});

test("reads go on during one long write, and see nothing of it", async () => {
  const { database, anonymous } = await start();
  const insert = new KeyedTable("nf_meta", "key").insert(["key", "value"]);
  const count = (sql) => sql.rows("SELECT count(*) FROM nf_meta WHERE key LIKE 't %'");
  let seen;
  const made = await database.write(async (sql) => {
    seen = undefined;
    void anonymous.get("/_health").then(async () => (seen = await count(database.reader)));
    let rows = 0;
    // It ends only if the event loop gets its turns.
    for (const waits = () => seen === undefined; waits() || rows < 1000; rows++)
      await insert.send(sql, [`t ${rows}`, ""]);
    return rows;
  }, "acme");
  expect(seen).toEqual([[0]]);
  expect(await count(database.reader)).toEqual([[made]]);
});

test("rows too large to keep for a whole batch still reach each of its writes, and each read", async () => {
  const { database } = await start();
  const meta = new KeyedTable("nf_meta", "key");
  const [insert, select] = [meta.insert(["key", "value"]), meta.select(["value"], ["key"])];
  const size = 3_000_000;
  const sizes = [...Array(7).keys()].map((at) => size + at);
  await times(7, (at) =>
    database.write((sql) => insert.send(sql, [`t ${at}`, "x".repeat(size + at)]), "acme"),
  );
  const measure = (at) => async (sql) => String((await select.rows(sql, [`t ${at}`]))[0][0]).length;
  expect(await times(7, (at) => database.write(measure(at), "acme", (sql) => [measure(at)(sql)]))).toEqual(
    sizes,
  );
  for (let round = 0; round < 5; round++) await select.rows(database.reader, ["none"]);
  expect(await times(7, (at) => measure(at)(database.reader))).toEqual(sizes);
});

test("a change outdates every read of its key", async () => {
  const { database } = await start();
  const meta = new KeyedTable("nf_meta", "key");
  const reads = [meta.select(["value"], ["key"]), meta.least("key", ["key"])];
  const readBoth = (sql) => Promise.all(reads.map((read) => read.rows(sql, ["k"])));
  const seen = await database.write(async (sql) => {
    const answers = [await readBoth(sql), await readBoth(sql)];
    await meta.insert(["key", "value"]).send(sql, ["k", "v"]);
    return [...answers, await readBoth(sql)];
  }, "acme");
  expect(seen.map(String)).toEqual([",", ",", "v,k"]);
});
