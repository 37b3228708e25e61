// Other processes use the same file.
import { existsSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { Expired } from "../../src/core/model/errors.js";
import { runSql } from "../support/database.js";
import { endless, keysLike, mark, NOTES, within } from "../support/drivers.js";
import { times } from "../support/nodes.js";
import { serve } from "../support/service.js";

async function start(more = "") {
  const served = await serve(NOTES + more);
  const other = new Sqlite(served.db);
  onTestFinished(() => void other.close());
  return { ...served, other, database: served.service.engine.database };
}

test("while another process holds the write lock, reads and health go on, and a rate limit still counts", async () => {
  const { api, other, database, db } = await start(
    "limits: { rate: { all: { requests: 9, per: 1h, by: service } } }",
  );
  await api.create("/notes");
  other.exec("BEGIN IMMEDIATE");
  let stored = false;
  const waiting = api.create("/notes").then(() => (stored = true));
  const late = database.write((sql) => mark(sql, "t late"), "acme", undefined, within(100));
  await expect(late).rejects.toThrow(Expired);
  const statuses: number[] = [];
  while (statuses.length < 9) statuses.push((await api.get("/notes")).status);
  expect(statuses).toEqual([...Array(7).fill(200), 429, 429]);
  expect((await api.get("/_health")).body.status).toBe("ok");
  expect(stored).toBe(false);

  other.exec("ROLLBACK");
  await waiting;
  await expect.poll(() => runSql(db, "SELECT granted FROM nf_rate")).toEqual([{ granted: 9 }]);
  expect(await keysLike(db, "t %")).toEqual([]);
});

test("no change by another process is lost to a write that read before it", async () => {
  const { database, other } = await start();
  await database.write((sql) => sql.run("INSERT INTO nf_meta (key, value) VALUES ('n', '0')"), "acme");
  other.pragma("busy_timeout = 0");
  let added = 0;
  const add = () => {
    try {
      added += other
        .prepare("UPDATE nf_meta SET value = CAST(value + 1 AS TEXT) WHERE key = 'n'")
        .run().changes;
    } catch {
      // The service has the lock.
    }
  };
  for (let round = 0; round < 200; round++) {
    if (round % 4 === 0) add();
    await database.write(async (sql) => {
      const [[value]] = await sql.rows("SELECT value FROM nf_meta WHERE key = 'n'");
      if (round % 2 === 1) add();
      await sql.send("UPDATE nf_meta SET value = ? WHERE key = 'n'", [String(Number(value) + 1)]);
    }, "acme");
  }
  expect(added).toBeGreaterThan(0);
  expect(await database.reader.rows("SELECT value FROM nf_meta WHERE key = 'n'")).toEqual([
    [String(200 + added)],
  ]);
});

test("a statement that a write leaves behind is refused, and the next write reads what is current", async () => {
  const { database, db, other } = await start();
  const count = (sql) => sql.rows("SELECT count(*) FROM nf_meta WHERE key LIKE 't %'");
  const left = await database.write(async (sql) => sql, "acme");
  await expect(count(left)).rejects.toThrow("has ended");
  await expect(mark(left, "t stray")).rejects.toThrow("has ended");
  other.exec("INSERT INTO nf_meta VALUES ('t other', '')");
  expect(await database.write(count, "acme")).toEqual([[1]]);
  expect(await keysLike(db, "t %")).toEqual(["t other"]);
});

test("the log shrinks again after a long read, with no further write", async () => {
  const { database, other, db } = await start();
  other.exec("BEGIN; SELECT * FROM nf_meta");
  const megabyte = "x".repeat(2 ** 20);
  for (let at = 0; at < 30; at++)
    await database.write(
      (sql) => sql.send("INSERT INTO nf_meta VALUES (?, ?)", [`t ${at}`, megabyte]),
      "acme",
    );
  expect(statSync(`${db}-wal`).size).toBeGreaterThan(30 * 2 ** 20);
  other.exec("ROLLBACK");
  await expect.poll(() => statSync(`${db}-wal`).size).toBeLessThan(2 ** 20);
  expect(await keysLike(db, "t %")).toHaveLength(30);
});

test("after a restart, the log stays short although no write is long", async () => {
  const { db, stop } = await serve(NOTES);
  await stop();
  const { database } = (await serve(NOTES, { db })).service.engine;
  const text = "x".repeat(2 ** 16);
  const store = (key) => (sql) => sql.send("INSERT INTO nf_meta VALUES (?, ?)", [key, text]);
  for (let at = 0; at < 600; at++) await database.write(store(`t ${at}`), "acme");
  expect(statSync(`${db}-wal`).size).toBeLessThan(25 * 2 ** 20);
  expect(await keysLike(db, "t %")).toHaveLength(600);
});

test("closing stops a long read, and leaves one file", async () => {
  const { service, stop, db, api } = await serve(NOTES);
  await api.create("/notes");
  const sql = service.engine.database.readerFor({ tenant: "acme", deadline: Infinity });
  const long = sql.rows(endless(sql)).catch((error) => error);
  await sleep(20);
  await stop();
  expect(await long).toBeInstanceOf(Expired);
  expect(existsSync(`${db}-wal`)).toBe(false);
});

test("writes that keep reading their batch's changes stay whole, and a long one among them still leaves the event loop", async () => {
  const { database, db, other } = await start();
  await database.write((sql) => sql.run("INSERT INTO nf_meta (key, value) VALUES ('n', '0')"), "acme");
  const read = async (sql) => Number((await sql.rows("SELECT value FROM nf_meta WHERE key = 'n'"))[0][0]);
  const add = async (sql) =>
    sql.send("UPDATE nf_meta SET value = ? WHERE key = 'n'", [String((await read(sql)) + 1)]);
  const addOften = (count) => times(count, () => database.write(add, "acme"));
  await addOften(100);
  // Lone writes go back to the thread.
  for (let round = 0; round < 30; round++) await addOften(1);
  await database.write(async (sql) => {
    for (let round = 0; round < 500; round++) await add(sql);
  }, "acme");

  let ticks = 0;
  const timer = setInterval(() => ticks++, 1);
  onTestFinished(() => clearInterval(timer));
  const scan = async (sql) => {
    await add(sql);
    const before = ticks;
    await sql.rows(endless(sql, 500_000));
    return ticks - before;
  };
  const [, ticked] = await Promise.all([addOften(10), database.write(scan, "acme"), addOften(10)]);
  expect(ticked).toBeGreaterThan(3);

  const large = "x".repeat(2 ** 20);
  for (let round = 0; round < 20; round++) {
    const store = (sql) => sql.send("INSERT INTO nf_meta VALUES (?, ?)", [`t ${round}`, large + large]);
    await Promise.all([addOften(5), database.write(store, "acme")]);
  }
  expect(statSync(`${db}-wal`).size).toBeLessThan(30 * 2 ** 20);
  expect(await read(database.reader)).toBe(100 + 30 + 500 + 21 + 100);
  expect(other.pragma("quick_check", { simple: true })).toBe("ok");
});
