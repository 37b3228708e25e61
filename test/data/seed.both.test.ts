import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { applySeed, parseSeed } from "../../src/index.js";
import { findSigningSecrets } from "../../src/store/keys.js";
import { client } from "../support/client.js";
import { freshDatabase } from "../support/database.js";
import { examplePath, ROOT, scratchFile } from "../support/files.js";
import { ninefold, startServer } from "../support/process.js";
import { serve } from "../support/service.js";

const SPEC = `ninefold: 1
resources:
  room:
    fields:
      name: { type: string, required: true, unique: true }
      rate: { type: decimal, scale: 2, readOnly: true }
      twin: { type: ref, to: room }
  stay:
    fields:
      room: { type: ref, to: room, required: true }
      label: { type: string, default: =self.room.name }
      pin: { type: string, writeOnly: true }
states:
  stay:
    status:
      values: [held, open, closed]
      initial: held
      transitions:
        arrive: { from: held, to: open }
        close: { from: open, to: closed, after: 1h }
events:
  types: { stay.created: stay.create }
auth:
  schemes: { key: { type: apiKey, recoverable: true } }
  allow: { "*": true, stay.arrive: false, $event.list: true }
`;

const SEED = `tenant: acme
keys:
  - { secret: sk_fixture, subject: ada }
records:
  stay:
    - { id: s1, room: r1, status: open, created_at: 2020-01-02T03:04:05Z }
    - { id: s2, room: r2, pin: "1234" }
  room:
    - { id: r1, name: One, rate: 12345678901234567.10, twin: r2 }
    - { id: r2, name: Two, twin: r1 }
    - { name: Three }
`;

async function start(options = {}) {
  const served = await serve(SPEC, options);
  const { engine, model } = served.service;
  return {
    ...served,
    engine,
    seed: async (text, settings = {}) => applySeed(engine, parseSeed(model, text), settings),
  };
}

test("a seed adds fixed records and keys once, with timers and without events", async () => {
  const { seed, api, anonymous, clock, service } = await start();
  expect(await seed(SEED)).toEqual({ tenant: "acme", records: 5, keys: 1, skipped: 0 });
  const fixture = anonymous.with({ authorization: "Bearer sk_fixture" });
  const stay = { status: "open", label: "One", created_at: "2020-01-02T03:04:05.000Z" };
  expect((await fixture.get("/stays/s1")).body).toMatchObject(stay);
  expect((await api.get("/rooms/r1")).body).toMatchObject({ rate: "12345678901234567.10", twin: "r2" });
  expect(await api.all("/events")).toEqual([]);

  await api.patch("/rooms/r2", { name: "Renamed" });
  await service.keys.revoke("sk_fixture");
  const rooms = await api.all("/rooms");
  expect(await seed(SEED)).toMatchObject({ records: 0, keys: 0, skipped: 6 });
  expect(await api.all("/rooms")).toEqual(rooms);
  expect((await fixture.get("/rooms")).status).toBe(401);

  await expect(seed(SEED, { tenant: "other" })).rejects.toThrow("seed.yaml:3:");
  expect(await seed(SEED, { tenant: "other", keys: false })).toMatchObject({ records: 5, keys: 0 });
  clock.advance(3_700_000);
  await expect.poll(async () => (await api.get("/stays/s1")).body.status).toBe("closed");
});

test.each([
  ["room: r2", "room: r9", /:7:\d+: error: "room" must be the id of an existing room/],
  ["twin: r1", "twin: r9", /:10:\d+: error: "twin" must be the id/],
  ["name: Two", "name: One", /:(9|10):\d+: error: "name" is taken/],
  ["name: Two, ", "", /:10:\d+: error: "name" is required/],
  ["status: open", "status: ajar", /:6:\d+: error: "status" must be one of/],
  ["id: s2", "id: s1", /:7:\d+: error: An earlier stay/],
  ["id: s2, ", "", /:7:\d+: error: This record needs "id"/],
  ["  room:", "  rooms:", /:8:3: error: There is no resource "rooms". Did you mean "room"/],
  ["subject: ada", "subject: $system", /:3:\d+: error: A subject/],
])("a seed with %s as %s names the line and adds nothing", async (right, wrong, message) => {
  const { seed, api, service } = await start();
  await expect(seed(SEED.replace(right, wrong))).rejects.toThrow(message);
  expect(await api.all("/rooms")).toEqual([]);
  expect(await service.keys.verify("sk_fixture")).toBeUndefined();
});

test("the system skips allow and nothing else", async () => {
  const { seed, service, api } = await start();
  await seed(SEED);
  const run = (operation, rest = {}) => service.run({ tenant: "acme", operation, ...rest });
  const arrived = await run("stay.arrive", { id: "s2" });
  expect(arrived).toMatchObject({ status: "open" });
  expect(arrived).not.toHaveProperty("pin");
  await expect(run("stay.arrive", { id: "s2" })).rejects.toMatchObject({ code: "invalid_state" });
  await expect(run("stay.get", { id: "s2", tenant: "other" })).rejects.toMatchObject({ code: "not_found" });
  await expect(run("stay.create")).rejects.toThrow("room is required");
  await run("stay.create", { input: { room: "r1" } });
  expect(await api.all("/events")).toHaveLength(1);
  expect(await run("stay.list", { input: { room: "r1" } })).toMatchObject([{ id: "s1" }, { status: "held" }]);
});

test("a recoverable key is sealed, and signs until it ends", async () => {
  const { seed, engine, service } = await start({ encryptionKeys: ["k".repeat(32)] });
  await seed(SEED);
  const { reader } = engine.database;
  const find = () => findSigningSecrets(reader, "acme", Date.now() + 1000, "ada");
  expect(await find()).toEqual(["sk_fixture"]);
  expect(JSON.stringify(await reader.rows("SELECT * FROM nf_key"))).not.toContain("sk_fixture");
  const { secret } = await service.keys.rotate("sk_fixture");
  expect(await find()).toEqual([secret]);
});

test("the commands seed the manual's example, run operations, and never migrate", async () => {
  const example = /```json\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/guides/data.md"), "utf8"))?.[1];
  const [spec, file, db] = [
    examplePath("orders"),
    scratchFile("seed.json", `\uFEFF${example}`),
    await freshDatabase(),
  ];
  expect((await ninefold(["seed", spec, file, "--db", db])).stdout).toContain("Added 2 records and 1 key");
  const run = (from, ...flags) =>
    ninefold(["run", from, "customer.update", "--db", db, "--tenant", "acme", "--id", "cus_ada", ...flags]);
  const done = await run(spec, "--input", `@${scratchFile("input.json", '{"name":"Grace"}')}`);
  expect(JSON.parse(done.stdout)).toMatchObject({ id: "cus_ada", name: "Grace" });
  const marked = scratchFile("input.json", Buffer.from('\uFEFF\uFEFF{"name":"Zoë"}', "utf16le"));
  expect(JSON.parse((await run(spec, "--input", `@${marked}`)).stdout).name).toBe("Zoë");
  expect(await run(spec, "--input", '{"name":1}')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("name must be"),
  });
  const grown = readFileSync(spec, "utf8").replace(
    /^resources:\n/m,
    "$&  extra: { fields: { a: { type: string } } }\n",
  );
  expect(await run(scratchFile("service.yaml", grown))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("migrate"),
  });

  const { url } = await startServer(["serve", spec, "--db", await freshDatabase(), "--seed", file]);
  const api = client(url, { authorization: "Bearer sk_test_fixture" });
  expect((await api.get("/v1/orders/ord_1")).body).toMatchObject({ status: "paid" });
});

test("a seed is held to invariants, and counters go on after its numbers", async () => {
  const { service, api } = await serve(`ninefold: 1
auth: none
resources:
  slot:
    fields:
      number: { type: integer, counter: true }
      room: { type: string }
      start: { type: integer }
      end: { type: integer }
    invariants:
      named: { unique: [room, start] }
      free: { exclusive: { from: start, to: end, per: room } }
`);
  const seed = (end) => {
    const slots = [
      "{ room: b, start: 1, end: 9, number: 7 }",
      `{ room: a, start: 1, end: ${end} }`,
      "{ room: a, start: 5, end: 9 }",
    ];
    return applySeed(service.engine, parseSeed(service.model, ["records:\n slot:", ...slots].join("\n  - ")));
  };
  await expect(seed(6)).rejects.toThrow(/seed.yaml:4:\d+: error: .*overlaps/);
  expect(await api.all("/slots")).toEqual([]);
  expect(await seed(5)).toMatchObject({ records: 3 });
  expect(await seed(5)).toMatchObject({ records: 0 });
  expect((await api.create("/slots")).number).toBe(10);
});

async function startCounting() {
  const served = await serve(`ninefold: 1
auth: none
resources:
  tag:
    id: { kind: counter }
    fields: { name: { type: string, unique: true } }
  invoice:
    id: { kind: counter, prefix: INV-, length: 4 }
    fields:
      name: { type: string, unique: true }
      book: { type: string, default: "='main'" }
      number: { type: integer, counter: { per: book } }
      tag: { type: ref, to: tag }
`);
  const { engine, model } = served.service;
  const seed = async (records) => applySeed(engine, parseSeed(model, JSON.stringify({ records })));
  const byName = async (path, ...fields) =>
    Object.fromEntries(
      (await served.api.all(path)).map((one) => [one.name, fields.map((f) => one[f]).join()]),
    );
  return { ...served, seed, byName };
}

test("a counter passes over the numbers that a seed names further down", async () => {
  const { seed, byName } = await startCounting();
  const records = {
    tag: [{ name: "red" }, { id: 1, name: "blue" }, { name: "green" }, { id: 9, name: "grey" }],
    invoice: [
      { name: "a", tag: 1 },
      { name: "b", id: "INV-0001", number: 3 },
      { name: "c", book: "side" },
      { name: "d", book: "side", number: 1 },
    ],
  };
  expect(await seed(records)).toMatchObject({ records: 8, skipped: 0 });
  expect(await seed(records)).toMatchObject({ records: 0, skipped: 8 });
  expect(await byName("/tags", "id")).toEqual({ red: "2", blue: "1", green: "3", grey: "9" });
  expect(await byName("/invoices", "id", "number")).toEqual({
    a: "INV-0002,1",
    b: "INV-0001,3",
    c: "INV-0003,2",
    d: "INV-0004,1",
  });
});

test("counters go on after a seed's numbers, even once those records are deleted", async () => {
  const { seed, api } = await startCounting();
  await seed({
    tag: [{ id: 5 }],
    invoice: [
      { id: "INV-0003", number: 7 },
      { id: "old-99", book: "side" },
    ],
  });
  for (const path of ["/tags/5", "/invoices/INV-0003"]) expect((await api.delete(path)).status).toBe(204);
  expect((await api.create("/tags")).id).toBe(6);
  expect(await api.create("/invoices")).toMatchObject({ id: "INV-0004", number: 8 });
});

test.each([
  [{ tag: [{ id: 1, name: "red" }, { name: "red" }] }, '"name" is taken'],
  [{ invoice: [{ id: "" }] }, '"id" must have at least 1'],
  [{ invoice: [{ id: "x".repeat(256) }] }, '"id" must have at most 255'],
])("a seeded record that could not be kept or reached is a mistake: %#", async (records, message) => {
  const { seed, api } = await startCounting();
  await expect(seed(records)).rejects.toThrow(message);
  expect([await api.all("/tags"), await api.all("/invoices")]).toEqual([[], []]);
});

test("run creates the tables of a new database", async () => {
  const spec = scratchFile("service.yaml", "ninefold: 1\nauth: none\nresources: { note: {} }");
  const db = await freshDatabase();
  const made = await ninefold(["run", spec, "note.create", "--db", db]);
  expect(made.code, made.stderr).toBe(0);
  const listed = await ninefold(["run", spec, "note.list", "--db", db]);
  expect(JSON.parse(listed.stdout)).toEqual([JSON.parse(made.stdout)]);
});
