// What a caller can make larger has a limit, and data that is past it already stays in reach.
import { expect, test } from "vitest";
import { expectError, type Reply } from "../support/client.js";
import { runSql } from "../support/database.js";
import { receiver } from "../support/receiver.js";
import { compile, serve, serveOpen } from "../support/service.js";
import { openStream } from "../support/stream.js";

const KB = 1024;
const text = (kilobytes, sign = "x") => sign.repeat(kilobytes * KB);

const specWith = (limits, more = "") => `
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $event.*: true, $webhook.*: true }
resources:
  item:
    fields:
      n: { type: integer, sort: true }
      note: { type: string }
      data: { type: map, values: { type: string } }
      related: { type: array, items: { type: ref, to: item }, onDelete: unset }
    children: { parts: { resource: part, create: true } }
  part:
    fields:
      item: { type: ref, to: item, required: true }
      name: { type: string }
states:
  item:
    status:
      values: [new, forwarded]
      initial: new
      transitions: { forward: { from: new, to: forwarded } }
events: { types: { item.changed: item.update, part.made: part.create } }
limits: ${limits}
${more}`;

function expectLimit(reply: Reply, status, name) {
  expectError(reply, status, status === 400 ? "malformed_request" : "validation_failed");
  expect(reply.body.detail).toContain(name);
}

async function addItems(api, count, fields = {}) {
  const items = [];
  for (let n = 0; n < count; n++) items.push(await api.create("/items", { n, ...fields }));
  return items;
}

test("a record grows up to its limit in bytes, and no further", async () => {
  const { api } = await serve(specWith("{ record: 64kb }"));
  const path = `/items/${(await api.create("/items", { data: { a: text(30) } })).id}`;
  expect((await api.patch(path, { data: { b: text(30) } })).status).toBe(200);
  expectLimit(await api.patch(path, { data: { c: text(5) } }), 422, "larger than 64kb (limits.record)");
  expectLimit(await api.patch(path, { note: text(2, "€") }), 422, "limits.record");
  expectLimit(await api.post("/items", { data: { a: text(11, "\u0001") } }), 422, "limits.record");
  expect(Object.keys((await api.get(path)).body.data)).toEqual(["a", "b"]);
  expect((await api.patch(path, { data: { a: null, c: text(30) } })).status).toBe(200);
  expect(await api.all("/events")).toHaveLength(2);
});

test("the limits of a record and a reply follow that of a body, and must fit each other", () => {
  const limitsOf = (limits) => compile(specWith(limits)).limits;
  expect(limitsOf("{ body: 1kb }")).toMatchObject({ record: 4 * KB * KB, reply: 16 * KB * KB });
  expect(limitsOf("{ body: 10mb }")).toMatchObject({ record: 40 * KB * KB, reply: 160 * KB * KB });
  expect(limitsOf("{ body: 128mb }")).toMatchObject({ record: 256 * KB * KB, reply: 256 * KB * KB });
  expect(() => limitsOf("{ reply: 1mb }")).toThrow("A reply must have room for one record");
});

test("records that are past every limit can be read, listed, streamed, changed a little and deleted", async () => {
  const before = await serve(specWith("{}"));
  const items = await addItems(before.api, 3, { data: { a: text(200) } });
  for (const { id } of items) await before.api.patch(`/items/${id}`, { data: { b: text(200) } });
  await before.stop();
  const { api, url, service } = await serve(specWith("{ record: 16kb, reply: 32kb }"), { db: before.db });
  const path = `/items/${items[0].id}`;
  expect((await api.get(path)).body.data).toEqual({ a: text(200), b: text(200) });
  expect((await api.all("/items?sort=n")).map(({ n, data }) => [n, data.b.length])).toEqual(
    [0, 1, 2].map((n) => [n, 200 * KB]),
  );
  expect(await api.all("/events")).toHaveLength(3);
  const { secret } = await service.keys.create({ tenant: "acme" });
  const stream = await openStream(`${url}/events/stream?last_event_id=0`, {
    authorization: `Bearer ${secret}`,
  });
  await expect.poll(stream.events).toHaveLength(3);

  expect((await api.post(`${path}/forward`)).body.status).toBe("forwarded");
  expect((await api.patch(path, { note: "seen" })).status).toBe(200);
  expectLimit(await api.patch(path, { data: { c: "more" } }), 422, "limits.record");
  expectLimit(await api.patch(path, { note: text(2) }), 422, "limits.record");
  expect((await api.patch(path, { data: { a: null } })).status).toBe(200);
  expect((await api.delete(`/items/${items[1].id}`)).status).toBe(204);
});

test("a page ends early by bytes, and its cursors pass over nothing in either direction", async () => {
  const list = `endpoints: { replies: { list: { body: { data: =items, has_more: =page.has_more, next_cursor: =page.next_cursor, back: =page.previous_cursor } } } }`;
  const { api } = await serve(specWith("{ record: 100kb, reply: 400kb }", list));
  for (let n = 0; n < 12; n++) await api.create("/items", { n, note: text(n % 3 === 0 ? 1 : 40) });
  const pages = [(await api.get("/items?sort=n&limit=10")).body];
  while (pages.at(-1).has_more)
    pages.push((await api.get(`/items?sort=n&limit=10&cursor=${pages.at(-1).next_cursor}`)).body);
  const numbers = ({ data }) => data.map(({ n }) => n);
  expect(pages.map(numbers)).toEqual([
    [0, 1, 2, 3],
    [4, 5, 6],
    [7, 8, 9],
    [10, 11],
  ]);
  expect(pages.flatMap(({ data }) => data).every(({ n, note }) => note === text(n % 3 === 0 ? 1 : 40))).toBe(
    true,
  );
  expect(numbers((await api.get(`/items?sort=n&limit=10&cursor=${pages[3].back}`)).body)).toEqual([
    6, 7, 8, 9,
  ]);
});

test("a page that clients count their way to is whole, or refused", async () => {
  const { api } = await serve(
    specWith("{ record: 100kb, reply: 400kb }", "endpoints: { list: { by: page } }"),
  );
  await addItems(api, 12, { note: text(40) });
  expect((await api.get("/items?limit=8")).body.data).toHaveLength(8);
  expectLimit(await api.get("/items?limit=12"), 400, "(limits.reply). Ask for a smaller page.");
});

test("records that list each other cannot be expanded without end, and a write that asks for it is undone", async () => {
  const { api } = await serve(specWith("{}"));
  const related = (await addItems(api, 30)).map(({ id }) => id);
  for (const id of related) await api.patch(`/items/${id}`, { related });
  const path = `/items/${related[0]}`;
  const { body } = await api.get(`${path}?expand=related.related`);
  expect(body.related[29].related[28]).toMatchObject({ n: 28, related });
  const deep = "?expand=related.related.related.related";
  expectLimit(await api.get(path + deep), 400, "(limits.re");
  expectLimit(await api.get(`/items${deep}`), 400, "(limits.re");
  expectLimit(await api.patch(path + deep, { note: "changed" }), 422, "(limits.re");
  expect((await api.get(path)).body.note).toBe(null);
});

test("a page ends early by what it expands to", async () => {
  const { api } = await serve(specWith("{ records: 100 }"));
  await addItems(api, 8, { parts: Array.from({ length: 30 }, () => ({})) });
  const first = (await api.get("/items?expand=parts&limit=8")).body;
  expect([first.data.length, first.has_more]).toEqual([2, true]);
  const all = await api.all("/items?expand=parts&limit=8&sort=n");
  expect(all.map(({ n, parts }) => [n, parts.length])).toEqual([0, 1, 2, 3, 4, 5, 6, 7].map((n) => [n, 30]));
});

test("what a computed field repeats counts towards the reply", async () => {
  const { api } = await serveOpen(`
resources:
  book: { fields: { text: { type: string } } }
  copy: { fields: { book: { type: ref, to: book, required: true }, text: { type: string, computed: =self.book.text } } }
endpoints: { list: { by: offset } }
limits: { record: 100kb, reply: 400kb }`);
  const { id: book } = await api.create("/books", { text: text(90) });
  for (let count = 0; count < 6; count++) await api.create("/copies", { book });
  expect((await api.get("/copies?limit=4")).body.data).toHaveLength(4);
  expectLimit(await api.get("/copies?limit=6"), 400, "limits.reply");
});

test("a tenant has so many subscriptions, and a write so many deliveries", async () => {
  const { api, as, db } = await serve(specWith("{ subscriptions: 3, deliveries: 10 }"));
  const hook = await receiver();
  const subscription = { url: hook.url, events: ["part.made"] };
  const { id } = await api.create("/webhooks", subscription);
  for (const events of [["*"], ["item.changed"]]) await api.create("/webhooks", { ...subscription, events });
  expectLimit(
    await api.post("/webhooks", subscription),
    422,
    "more than 3 subscriptions (limits.subscriptions)",
  );
  await (await as({ tenant: "other" })).create("/webhooks", subscription);

  const parts = (length) => ({ parts: Array.from({ length }, () => ({})) });
  expectLimit(await api.post("/items", parts(6)), 422, "more than 10 deliveries (limits.deliveries)");
  for (const table of ["part", "nf_event", "nf_delivery"])
    expect(await runSql(db, `SELECT 1 FROM ${table}`)).toEqual([]);
  await api.create("/items", parts(5));
  await expect.poll(() => hook.requests.length).toBe(10);
  await api.delete(`/webhooks/${id}`);
  await api.create("/webhooks", subscription);
});

test("large events reach each receiver whole", async () => {
  const { api, faults } = await serve(specWith("{}"));
  const hook = await receiver();
  for (let count = 0; count < 3; count++) await api.create("/webhooks", { url: hook.url, events: ["*"] });
  const { id } = await api.create("/items");
  for (const size of [1, 5, 300]) await api.patch(`/items/${id}`, { note: text(size) });
  await expect
    .poll(() =>
      hook
        .events()
        .map(({ data }) => data.note.length / KB)
        .toSorted((a, b) => a - b),
    )
    .toEqual([1, 1, 1, 5, 5, 5, 300, 300, 300]);
  expect(faults()).toEqual([]);
});

test("JSON of very many small objects counts as the memory that it takes", async () => {
  const { api } = await serveOpen(`
resources:
  box: { children: { items: { resource: item } } }
  item: { fields: { box: { type: ref, to: box }, data: { type: json } } }
limits: { body: 64kb, record: 64kb, reply: 256kb }`);
  const { id: box } = await api.create("/boxes");
  const data = Array.from({ length: 20_000 }, () => ({}));
  for (let count = 0; count < 3; count++) await api.create("/items", { box, data });
  const refused = await api.get(`/boxes/${box}?expand=items`);
  expect([refused.status, refused.body.detail]).toEqual([400, expect.stringContaining("limits.reply")]);
  expect(await api.all("/items")).toMatchObject([{ box }, { box }, { box }]);
});

test("events that each copy a large record count towards what a write holds", async () => {
  const { api } = await serveOpen(`
resources:
  box:
    fields: { text: { type: string }, size: { type: integer, required: true, default: 0 } }
    children: { items: { resource: item, create: true } }
  item:
    fields: { box: { type: ref, to: box, required: true } }
    operations: { create: { effects: [{ update: =self.box, set: { size: =self.box.size + 1 } }] } }
events: { types: { grown: box.update } }
limits: { body: 64kb, record: 64kb, reply: 256kb }`);
  const boxOf = (length) => ({ text: "x".repeat(50_000), items: Array.from({ length }, () => ({})) });
  expect((await api.create("/boxes", boxOf(5))).size).toBe(5);
  const refused = await api.post("/boxes", boxOf(20));
  expectError(refused, 422, "validation_failed");
  expect(refused.text).toContain("limits.reply");
});
