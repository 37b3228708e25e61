// Where the two databases differ by nature, and the service must not.
import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { times } from "../support/nodes.js";
import { serveOpen } from "../support/service.js";

test("long text can be unique, filtered and sorted, even where it differs only at the end", async () => {
  const { api } = await serveOpen(`
resources:
  page:
    fields:
      key: { type: string, unique: true, filter: true }
      text: { type: string, filter: true, sort: true }`);
  // Random, so that it cannot be compressed into an index entry.
  const long = `m\\${randomBytes(2500).toString("hex")}`;
  const sorted = [
    "a",
    long.slice(0, 99),
    long.slice(0, 100),
    long.slice(0, 101),
    `${long}a`,
    `${long}b`,
    `${long}c`,
    "z",
  ];
  for (const index of [5, 7, 2, 6, 0, 4, 3, 1])
    await api.create("/pages", { key: sorted[index], text: sorted[index] });
  const found = async (query) => (await api.all(`/pages?${query}`)).map(({ text }) => sorted.indexOf(text));

  expect(await found("sort=text&limit=1")).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  expect(await found("sort=-text&limit=3")).toEqual([7, 6, 5, 4, 3, 2, 1, 0]);
  for (const [index, text] of sorted.entries()) {
    const value = encodeURIComponent(text);
    expectError(await api.post("/pages", { key: text }), 409, "already_exists");
    for (const filter of ["key", "text", "text[in]"])
      expect(await found(`${filter}=${value}`)).toEqual([index]);
    expect(await found(`text[gt]=${value}`)).toHaveLength(7 - index);
    expect(await found(`text[lte]=${value}`)).toHaveLength(index + 1);
  }
});

test("names that a database keeps for itself, and numbers at their limits, are stored like any other", async () => {
  const { api } = await serveOpen(`
resources:
  table:
    fields:
      xmin: { type: number, filter: true, sort: true }
      ctid: { type: integer, filter: true }
      select: { type: string, filter: true }
endpoints:
  routes: { POST /boxes: table.create, GET /boxes: table.list }`);
  const boxes = [
    { xmin: -1.7976931348623157e308, ctid: -Number.MAX_SAFE_INTEGER, select: "? $1 '\"" },
    { xmin: 5e-324, ctid: 0, select: "" },
    { xmin: 0.1 + 0.2, ctid: Number.MAX_SAFE_INTEGER, select: "😀" },
  ];
  for (const box of boxes) await api.create("/boxes", box);
  expect(await api.all("/boxes?sort=xmin&limit=1")).toMatchObject(boxes);
  for (const box of boxes)
    for (const [name, value] of Object.entries(box))
      expect(await api.all(`/boxes?${name}=${encodeURIComponent(value)}`)).toMatchObject([box]);
});

test("a write that throws, or whose statement fails, takes nothing else of its batch with it", async () => {
  const { database } = (await serveOpen("resources: { note: {} }")).service.engine;
  const insert = "INSERT INTO nf_meta (key, value) VALUES (?, 'test')";
  const outcomes = await times(12, (index) =>
    database
      .write(async (sql) => {
        await sql.send(insert, [`k${index}`]);
        if (index % 3 === 1) throw new Error("refused");
        if (index % 3 === 2) await sql.send(insert, ["k0"]);
        return "kept";
      }, "acme")
      .catch(({ message }) => (/unique/i.test(message) ? "clashed" : message)),
  );
  expect(outcomes.join()).toBe(Array(4).fill("kept,refused,clashed").join());
  const stored = await database.reader.rows("SELECT key FROM nf_meta WHERE value = 'test' ORDER BY key");
  expect(stored.flat()).toEqual(["k0", "k3", "k6", "k9"]);
});

test("a snapshot sees no later write, and holds none up", async () => {
  const { api, service } = await serveOpen("resources: { note: {} }");
  await api.create("/notes");
  const counts = await service.engine.database.snapshot(async (sql) => {
    const before = await sql.rows("SELECT COUNT(*) FROM note");
    await api.create("/notes");
    return [before, await sql.rows("SELECT COUNT(*) FROM note")];
  });
  expect(counts.flat(2)).toEqual([1, 1]);
});
