// Where the two databases differ by nature, and the service must not.
import { randomBytes, randomInt } from "node:crypto";
import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { runSql } from "../support/database.js";
import { times } from "../support/nodes.js";
import { serve, serveOpen, testClock } from "../support/service.js";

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

/** Text that does not compress, of characters that take four bytes each. */
const noise = (length) => String.fromCodePoint(...Array.from({ length }, () => 0x20000 + randomInt(0xa000)));

const COUNTED = `
resources:
  line:
    fields:
      book: { type: string }
      number: { type: integer, counter: { per: book } }`;

test("a counter counts per text of any length", async () => {
  const { api } = await serveOpen(COUNTED);
  const long = noise(4000);
  const lines: any[] = [];
  for (const book of [long, `${long}x`, long]) lines.push(await api.create("/lines", { book }));
  expect(lines.map(({ number }) => number)).toEqual([1, 1, 2]);
  await api.delete(`/lines/${lines[2].id}`);
  expect((await api.create("/lines", { book: long })).number).toBe(3);
});

test("a count that is stored under the whole of a long text goes on", async () => {
  const { api, db } = await serveOpen(COUNTED);
  const book = "b".repeat(2000);
  await runSql(db, `INSERT INTO nf_counter VALUES ('default', 'line', 'number', '["${book}"]', 41)`);
  for (const number of [42, 43]) {
    const line = await api.create("/lines", { book });
    expect(line.number).toBe(number);
    await api.delete(`/lines/${line.id}`);
  }
});

test.each([
  ["eight long texts", 8, "{ type: string }", () => noise(150)],
  ["forty short texts", 40, "{ type: string }", () => noise(1)],
  ["forty numbers", 40, "{ type: number }", () => Math.random()],
  ["four refs to long ids", 4, "{ type: ref, to: part }", () => noise(255)],
])("a key and a range can be made of %s", async (_, count, type, draw) => {
  const names = Array.from({ length: count }, (__, index) => `f${index}`);
  const fields = names.map((name) => `${name}: ${type}`).join(", ");
  const { api } = await serveOpen(`
resources:
  part: { id: { kind: client } }
  whole:
    fields: { ${fields} }
    invariants: { one: { unique: [${names.join()}] } }
  span:
    fields: { ${fields}, from: { type: integer }, to: { type: integer } }
    invariants: { free: { exclusive: { from: from, to: to, per: [${names.join()}] } } }`);
  const [other, ...values] = [draw(), ...names.map(draw)];
  if (type.includes("ref")) for (const id of [other, ...values]) await api.create("/parts", { id });
  const body = Object.fromEntries(names.map((name, index) => [name, values[index]]));
  for (const [path, range] of [
    ["/wholes", {}],
    ["/spans", { from: 1, to: 2 }],
  ] as const) {
    for (const last of [values.at(-1), other, null, null])
      await api.create(path, { ...body, ...range, [`f${count - 1}`]: last });
    expectError(await api.post(path, { ...body, ...range }), 409, "already_exists");
  }
});

test("a long member of an enum can be filtered and unique", async () => {
  const kind = noise(1000);
  const { api } = await serveOpen(`
resources:
  note:
    fields:
      kind: { type: string, enum: [a, ${kind}], filter: true }
      key: { type: string, enum: [a, ${kind}], unique: true }`);
  const notes = [
    await api.create("/notes", { kind, key: kind }),
    await api.create("/notes", { kind: "a", key: "a" }),
  ];
  expect(await api.all("/notes?kind=a")).toEqual([notes[1]]);
  expectError(await api.post("/notes", { key: kind }), 409, "already_exists");
});

test("the longest tenant, caller, id and idempotency key fit together", async () => {
  const name = () => String.fromCodePoint(...Array.from({ length: 255 }, () => 0x4e00 + randomInt(0x5000)));
  const tenant = name();
  const { as, clock, faults } = await serve(
    `ninefold: 1
resources:
  part: { id: { kind: client }, history: true }
states:
  part:
    status: { values: [new, old], initial: new, transitions: { age: { from: new, to: old, after: 1h } } }
events: { types: { part.created: part.create } }
limits: { idempotency: { field: once } }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }`,
    { clock: testClock([tenant]) },
  );
  const api = await as({ tenant, subject: name() });
  const body = { id: noise(255), once: name() };
  const first = await api.create("/parts", body);
  expect(await api.create("/parts", body)).toEqual(first);
  clock.advance(3_700_000);
  await expect.poll(async () => (await api.all("/parts"))[0].status).toBe("old");
  expect(faults()).toEqual([]);
});

test('fields named "true" and "false" change the meaning of no query', async () => {
  const { as } = await serve(`ninefold: 1
resources:
  vote:
    fields: { "true": { type: integer }, "false": { type: integer }, owner: { type: string } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [admin]
  allow: { "*": true, vote.get: "='admin' in caller.roles || !self.owner.startsWith('x')" }`);
  const [admin, other] = [await as({ roles: ["admin"] }), await as()];
  const open = await admin.create("/votes", { true: 0, false: 1, owner: "a" });
  await admin.create("/votes", { true: 0, false: 1, owner: "x" });
  expect(await admin.all("/votes")).toHaveLength(2);
  expect(await other.all("/votes")).toEqual([open]);
});

test("a resource can have the name that PostgreSQL gives another's key or sequence", async () => {
  const spec = (more) => `resources: { item: {}, item_pkey: {}, ${more} }`;
  const first = await serveOpen(spec("spare: {}"));
  const made = [await first.api.create("/items"), await first.api.create("/item_pkeys")];
  const spare = await first.api.create("/spares");
  await first.stop();
  const { api } = await serveOpen(spec("item_nf_seq_seq: { was: spare }"), { db: first.db });
  expect([await api.all("/item_pkeys"), await api.all("/item_nf_seq_seqs")]).toEqual([[made[1]], [spare]]);
  const next = await api.create("/items");
  expect(await api.all("/items")).toEqual([next, made[0]]);
});
