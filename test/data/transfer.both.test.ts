import { existsSync, readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { runMigration } from "../../src/data/migrate/migrate.js";
import { openDatabase } from "../../src/store/open.js";
import { exportData } from "../../src/data/transfer/export.js";
import { loadData } from "../../src/data/transfer/load.js";
import { freshDatabase, freshSqlite, runSql } from "../support/database.js";
import { scratchFile } from "../support/files.js";
import { itemSpec } from "../support/migration.js";
import { compile, serve } from "../support/service.js";
import { exportOf, exportShop, loadInto, moveShop, SHOP, shopCommand } from "../support/transfer.js";

async function exported({ service }, meanwhile = async () => {}) {
  let text = "";
  await exportData(service.engine.database, service.model, async (more) => {
    text += more;
    await meanwhile();
  });
  return text;
}

async function emptyTarget() {
  const db = await freshDatabase();
  const database = await openDatabase(db, "shop");
  onTestFinished(() => database.close());
  // In small pieces, so that lines and characters are split between them.
  const load = (text: string | Buffer) => {
    const bytes = Buffer.from(text);
    const pieces = Array.from({ length: Math.ceil(bytes.length / 61) }, (_, n) =>
      bytes.subarray(n * 61, n * 61 + 61),
    );
    return loadData(database, compile(SHOP), Readable.from(pieces));
  };
  return { db, load };
}

test("a bad line is named and changes nothing, and a file saved on Windows loads", async () => {
  const source = await serve(SHOP);
  for (const name of ["ä😀", "b", "c"]) await source.api.create("/items", { name, price: "1.00", tags: [] });
  const text = await exported(source);
  const lines = text.trimEnd().split("\n");
  const at = lines.findIndex((line) => line.includes('"name":"c"'));
  const change = (edit) => lines.with(at, edit(lines[at])).join("\n");
  const { db, load } = await emptyTarget();
  const line = `line ${at + 1}: `;
  for (const [bad, message] of [
    [change((row) => row.slice(0, 30)), `${line}it is not JSON`],
    [change(() => "[]"), `${line}it is not a JSON object`],
    [change(() => "{}"), `${line}it is not a row`],
    [change((row) => row.replace('"name":"c"', '"name":7')), `${line}item.name must be text`],
    [change((row) => row.replace('"name":"c"', '"name":"\\u0000"')), `${line}item.name must hold no NUL`],
    [change((row) => row.replace('"name":"c"', '"nom":"c"')), `${line}item has no column "nom"`],
    [change((row) => row.replace('"name":"c"', '"name":"b"')), `${line}item has a row with the same`],
    [change((row) => row.replace('"[]"', '"["')), `${line}item.tags must be the JSON text of an array`],
    [change((row) => row.replace('"1.00"', '"1,00"')), `${line}item.price must be a decimal`],
    [change((row) => row.replace('"fresh"', '"rotten"')), `${line}item.status must be one of`],
    [lines.toSpliced(at, 1).join("\n"), `line ${lines.length - 1}: the export had`],
    [lines.slice(0, -1).join("\n"), "cut short"],
    [text.slice(0, -5), "cut short"],
    [text + text, `line ${lines.length + 1}: nothing may follow`],
    [text.replace('"shop"', '"zoo"'), 'line 1: this is an export of "zoo"'],
    [text.replace('"weight",', ""), "item.weight is only in the database"],
    [Buffer.from(text.replace("😀", ""), "latin1"), "it is not UTF-8"],
    [Buffer.from(text, "utf16le"), "line 1: it has a zero byte. It may be UTF-16 without a byte-order mark"],
    ["", "line 1: the file is empty"],
  ] as const) {
    await expect(load(bad)).rejects.toThrow(message);
    expect(await runSql(db, "SELECT id FROM item UNION ALL SELECT id FROM nf_key")).toEqual([]);
  }
  await load(`\uFEFF${text.replaceAll("\n", "\r\n")}\r\n`);
  await expect(load(text)).rejects.toThrow("is not empty");
  expect(await (await serve(SHOP, { db })).api.all("/items")).toEqual(await source.api.all("/items"));
});

test("an export that was saved as UTF-16 with a byte-order mark loads unchanged", async () => {
  const source = await serve(SHOP);
  // The first two have a newline's byte in them.
  await source.api.create("/items", { name: "\u010A\u0A0A\uFFFD😀" });
  const { db, load } = await emptyTarget();
  await load(Buffer.from(`\uFEFF${await exported(source)}`, "utf16le"));
  expect(await (await serve(SHOP, { db })).api.all("/items")).toEqual(await source.api.all("/items"));
});

test("an export shows one moment, whatever is written meanwhile", async () => {
  const source = await serve(SHOP);
  await Promise.all(Array.from({ length: 100 }, () => source.api.create("/items")));
  const text = await exported(source, () => source.api.create("/items"));
  const { db, load } = await emptyTarget();
  await load(text);
  for (const table of ["item", "nf_event", "nf_timer"])
    expect(await runSql(db, `SELECT 1 FROM ${table}`)).toHaveLength(100);
});

test("one tenant moves to a database that others are using", async () => {
  const [source, target] = [await serve(SHOP), await serve(SHOP, { db: await freshDatabase() })];
  const [mover, resident] = [await source.as({ tenant: "mover" }), target.api];
  for (const name of ["a", "b", "c"])
    for (const api of [source.api, mover, resident]) await api.create("/items", { name });
  const residents = await resident.all("/items");

  expect(await moveShop(source.db, target.db, ["--tenant", "mover"])).toContain("start their lists anew");
  const moved = await target.as({ tenant: "mover" });
  for (const path of ["/items?limit=2", "/events?limit=2"])
    expect(await moved.all(path)).toEqual(await mover.all(path));
  expect(await resident.all("/items")).toEqual(residents);
  await moved.create("/items", { name: "d" });

  const again = await shopCommand("load", target.db, [
    "-i",
    await exportShop(source.db, ["--tenant", "mover"]),
  ]);
  expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining('has the tenant "mover" already') });
  const unknown = await shopCommand("export", source.db, ["--tenant", "nobody"]);
  expect(unknown).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("holds nothing of") });
});

test("rows neither leave nor enter under a spec that stores them differently", async () => {
  const source = await serve(SHOP);
  const other = compile(SHOP.replace("scale: 2", "scale: 3"));
  const { database } = source.service.engine;
  await expect(exportData(database, other, async () => {})).rejects.toThrow("last migrated to another spec");
  const file = Readable.from([Buffer.from(await exported(source))]);
  await expect(loadData(database, other, file)).rejects.toThrow(
    "line 1: its rows are in the shape of another spec",
  );
});

test("export writes over no file, and a failed load leaves none", async () => {
  const { db } = await serve(SHOP);
  const file = scratchFile("precious.jsonl", "precious");
  expect(await shopCommand("export", db, ["-o", file])).toMatchObject({ code: 1 });
  expect(readFileSync(file, "utf8")).toBe("precious");
  const target = freshSqlite();
  const { code, stderr } = await shopCommand("load", target, ["-i", file]);
  expect([code, existsSync(target)]).toEqual([1, false]);
  expect(stderr).toContain("precious.jsonl, line 1: it is not JSON");
});

test("expired idempotency records are deleted, and others are not", async () => {
  const first = await serve(SHOP);
  await first.api.post("/items", {}, { "idempotency-key": "fresh" });
  await first.stop();
  await runSql(
    first.db,
    `INSERT INTO nf_replay (nf_tenant, caller, key, fingerprint, record, reply, expires_at)
     WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1200)
     SELECT 'acme', 'someone', CAST(n AS text), '', '', '', n FROM numbers`,
  );
  await serve(SHOP, { db: first.db });
  await expect.poll(() => runSql(first.db, "SELECT key FROM nf_replay")).toEqual([{ key: "fresh" }]);
});

test("a moved database remembers its conversions, and so still refuses the way back", async () => {
  const cents = itemSpec('amount: { type: integer, backfill: "=int(old.amount * 100)" }');
  const whole = itemSpec("amount: { type: decimal, scale: 2 }");
  const first = await serve(whole);
  await first.api.create("/items", { amount: "12.34" });
  await first.stop();
  const [source, db] = [await serve(cents, { db: first.db }), await freshDatabase()];
  await loadInto(db, compile(cents), await exportOf(source));
  const database = await openDatabase(db, "shop");
  onTestFinished(() => database.close());
  await expect(runMigration(database, compile(whole), { revert: true })).rejects.toThrow("item.amount");
  expect(await (await serve(cents, { db })).api.all("/items")).toMatchObject([{ amount: 1234 }]);
});
