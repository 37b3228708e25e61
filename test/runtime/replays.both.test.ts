import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../src/index.js";
import { client, expectError } from "../support/client.js";
import { serve } from "../support/service.js";

const KEY = { "idempotency-key": "k" };

const spec = ({ field = "", children = "", extra = "", line = "self.owner == caller.id" }) => `
ninefold: 1
resources:
  box:
    fields:
      label: { type: string }
      ${field}
    children: { lines: { resource: line, ${children} } }
  line:
    fields:
      box: { type: ref, to: box, required: true, onDelete: cascade }
      amount: { type: integer, required: true }
      owner: { type: string, readOnly: true, default: =caller.id }
auth:
  schemes: { key: { type: apiKey } }
  roles: [boss]
  allow:
    "*": true
    line.get: ="boss" in caller.roles || ${line}
limits: { idempotency: { by: tenant } }
${extra}`;

async function start(text) {
  const started = await serve(text);
  const { as } = started;
  const [alice, bob] = [await as({ subject: "alice" }), await as({ subject: "bob" })];
  return { ...started, alice, bob, boss: await as({ subject: "carol", roles: ["boss"] }) };
}

const computed = (expression, type = "integer") => `seen: { type: ${type}, computed: "=${expression}" }`;
const SUM = "self.lines.sum(l, l.amount)";

test.each([
  ["a sum", { field: computed(SUM) }],
  ["a count", { field: computed("size(self.lines)") }],
  ["a test of children", { field: computed("self.lines.exists(l, l.amount > 5)", "boolean") }],
  [
    "a sum in a header",
    {
      extra: `endpoints:
  routes:
    POST /boxes: box.create
    PATCH /boxes/{id}: { operation: box.update, headers: { X-Sum: "=${SUM}" } }
    POST /lines: line.create
    DELETE /lines/{id}: line.delete`,
    },
  ],
  ["embedded children", { children: "embed: true" }],
  [
    "a sum under a rule that reads the time",
    { field: computed(SUM), line: "self.owner == caller.id && self.created_at <= now" },
  ],
])("%s is replayed only to those who may see what it is made of", async (_, parts) => {
  const { alice, bob, boss, clock } = await start(spec(parts));
  const box = await alice.create("/boxes");
  const line = await alice.create("/lines", { box: box.id, amount: 4711 });
  const repeat = (api) => api.patch(`/boxes/${box.id}`, { label: "a" }, KEY);
  const { text } = await repeat(alice);
  for (const change of [() => clock.advance(1000), () => alice.delete(`/lines/${line.id}`)]) {
    await change();
    expectError(await repeat(bob), 403, "forbidden");
    for (const api of [alice, boss]) expect((await repeat(api)).text).toBe(text);
  }
});

test("a sum over a field that the caller may not read is not replayed to them", async () => {
  const rule = `amount: { read: '=self.owner == caller.id', `;
  const { alice, bob } = await start(
    spec({ field: computed(SUM), line: "true" }).replace("amount: { ", rule),
  );
  const box = await alice.create("/boxes");
  await alice.create("/lines", { box: box.id, amount: 4711 });
  const repeat = (api) => api.patch(`/boxes/${box.id}`, { label: "a" }, KEY);
  expect((await repeat(alice)).body.seen).toBe(4711);
  expectError(await repeat(bob), 403, "forbidden");
});

test("a reply that holds nothing of anyone's own is replayed to another caller", async () => {
  const { alice, bob } = await start(spec({ field: computed(SUM) }));
  const first = await alice.post("/boxes", {}, KEY);
  expect(await bob.post("/boxes", {}, KEY)).toMatchObject({ status: 201, text: first.text });
});

test("a caller who has lost a role does not get the sum that it gave", async () => {
  const { alice, boss, as } = await start(spec({ field: computed(SUM) }).replace("by: tenant", "by: caller"));
  const box = await alice.create("/boxes");
  await alice.create("/lines", { box: box.id, amount: 4711 });
  const repeat = (api) => api.patch(`/boxes/${box.id}`, { label: "a" }, KEY);
  expect((await repeat(boss)).body.seen).toBe(4711);
  expectError(await repeat(await as({ subject: "carol" })), 403, "forbidden");
});

test.each([
  ["a field computed for its caller", { field: computed("caller.id == 'alice' ? 'hers' : ''", "string") }],
  [
    "a field that is shown once",
    { field: "code: { type: string, generate: { bytes: 16 }, readOnly: true, shownOnce: true }" },
  ],
  [
    "a template that reads the caller",
    { extra: "endpoints: { replies: { created: { body: { by: =caller.id } } } }" },
  ],
])("%s is replayed to that caller alone", async (_, parts) => {
  const { alice, bob, as } = await start(spec(parts));
  const { text } = await alice.post("/boxes", {}, KEY);
  expectError(await bob.post("/boxes", {}, KEY), 403, "forbidden");
  expect((await (await as({ subject: "alice" })).post("/boxes", {}, KEY)).text).toBe(text);
  expect(await bob.all("/boxes")).toHaveLength(1);
});

test("a template that reads only the tenant is replayed to all of it", async () => {
  const { alice, bob } = await start(spec({ field: computed("'of ' + caller.tenant", "string") }));
  const first = await alice.post("/boxes", {}, KEY);
  await alice.patch(`/boxes/${first.body.id}`, { label: "changed" });
  expect((await bob.post("/boxes", {}, KEY)).text).toBe(first.text);
});

test("deleting a hidden record does not open its replay to others", async () => {
  const { alice, bob, boss } = await start(spec({}));
  const line = { box: (await alice.create("/boxes")).id, amount: 1 };
  const first = await alice.post("/lines", line, KEY);
  expectError(await bob.post("/lines", line, KEY), 404, "not_found");
  await alice.delete(`/lines/${first.body.id}`);
  expectError(await bob.post("/lines", line, KEY), 403, "forbidden");
  for (const api of [alice, boss]) expect((await api.post("/lines", line, KEY)).text).toBe(first.text);
});

test("a reply that was stored without its caller is replayed only where it fits", async () => {
  const { alice, bob, service } = await start(spec({ field: computed(SUM) }));
  const box = await alice.create("/boxes");
  await alice.create("/lines", { box: box.id, amount: 4711 });
  const repeat = (api) => api.patch(`/boxes/${box.id}`, { label: "a" }, KEY);
  const { text } = await repeat(alice);
  const forget = `UPDATE nf_replay SET reply = replace(reply, '"standpoint"', '"other"') WHERE reply LIKE '%standpoint%'`;
  expect(await service.engine.database.write((sql) => sql.run(forget), "acme")).toBe(1);
  expectError(await repeat(bob), 403, "forbidden");
  expect((await repeat(alice)).text).toBe(text);
});

async function startPublic(idempotency = "{}") {
  const { service } = await serve(`
ninefold: 1
resources:
  cart: { fields: { note: { type: string } } }
auth:
  schemes: { key: { type: apiKey } }
  public: [cart.create]
  allow: { "*": true }
limits: { idempotency: ${idempotency} }`);
  const server = await listen(service.handle, { trustProxy: ["127.0.0.1"] });
  onTestFinished(() => server.close());
  return async (address, key, body = {}) =>
    client(server.url, { "x-forwarded-for": address, "idempotency-key": key }).create("/carts", body);
}

test.each(["{}", "{ by: tenant, mismatch: replay }"])(
  "callers without credentials share no keys, under %s",
  async (idempotency) => {
    const post = await startPublic(idempotency);
    const first = await post("203.0.113.1", "1");
    expect(await post("203.0.113.1", "1")).toEqual(first);
    expect((await post("203.0.113.2", "1")).id).not.toBe(first.id);
    expect(await post("203.0.113.1", "1", { note: "a neighbour's" })).toMatchObject({
      note: "a neighbour's",
    });
  },
);

test.each([
  ["is a UUID", "3f2b8c1e-7a4d-4e59-9c03-b6d1f8a27e45", true],
  ["holds a UUID", "retry-3f2b8c1e-7a4d-4e59-9c03-b6d1f8a27e45", true],
  ["is a ULID", "01J9ZQ4V7K8M2N3P5R6S7T8V9W", true],
  ["is 128 bits in hex", "9f86d081884c7d659a2feaa0c55ad015", true],
  ["is the nil UUID", "00000000-0000-0000-0000-000000000000", false],
  ["is a date and a count", "order-2030-01-01-000001", false],
  ["is a time", "20300101120000000000", false],
])("from a new address, a key without credentials that %s (%s) repeats: %s", async (_, key, repeats) => {
  const post = await startPublic();
  const first = await post("203.0.113.1", key);
  expect((await post("203.0.113.2", key)).id === first.id).toBe(repeats);
  expect((await post("203.0.113.2", key, { note: "other" })).id).not.toBe(first.id);
});
