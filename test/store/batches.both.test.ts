// Writes that arrive together share a transaction. Nobody may be able to tell.
import { expect, test } from "vitest";
import { KeyedTable } from "../../src/store/keyed-table.js";
import { runSql } from "../support/database.js";
import { receiver } from "../support/receiver.js";
import { seeded } from "../support/random.js";
import { serveOpen } from "../support/service.js";

const SPEC = `
resources:
  account:
    id: { kind: client }
    fields:
      balance: { type: integer, default: 10, required: true }
      name: { type: string, unique: true }
    invariants:
      covered: { that: =self.balance >= 0, else: invalid_state }
  move:
    id: { kind: client }
    fields:
      from: { type: ref, to: account, required: true }
      to: { type: ref, to: account, required: true }
      amount: { type: integer, required: true }
      number: { type: integer, counter: true }
    operations:
      create:
        effects:
          - { update: =self.from, set: { balance: =self.from.balance - self.amount } }
          - { update: =self.to, set: { balance: =self.to.balance + self.amount } }
  hold:
    id: { kind: client }
    fields:
      note: { type: string }
      until: { type: timestamp }
states:
  hold:
    status:
      values: [open, lapsed]
      initial: open
      transitions:
        lapse: { from: open, to: lapsed, at: =self.until }
events:
  types:
    account.created: account.create
    account.updated: account.update
    account.deleted: account.delete
    move.created: move.create
endpoints:
  routes:
    POST /accounts: account.create
    GET /accounts: account.list
    PATCH /accounts/{id}: account.update
    DELETE /accounts/{id}: account.delete
    POST /moves: move.create
    GET /moves: move.list
    DELETE /moves/{id}: move.delete
    POST /holds: hold.create
    PATCH /holds/{id}: hold.update
    GET /events: $event.list
    POST /webhooks: $webhook.create
    DELETE /webhooks/{id}: $webhook.delete`;

const FROZEN = Date.parse("2030-01-01T00:00:00Z");

/** `call` goes to the handler itself, so that calls of one moment keep their order and land in one batch. */
async function start() {
  const served = await serveOpen(SPEC, { clock: { now: () => FROZEN, ahead: () => [] } });
  async function call([method, url, body = {}, key]: any[]) {
    const reply = await served.service.handle({
      method,
      url,
      headers: { "content-type": "application/json", "idempotency-key": key },
      address: "127.0.0.1",
      origin: "http://localhost",
      readBody: async () => Buffer.from(JSON.stringify(body)),
    });
    const { request_id: _, ...shown } = JSON.parse(reply.body ?? "{}");
    return { status: reply.status, etag: reply.headers.etag, body: shown };
  }
  async function together(requests) {
    const replies: any[] = [];
    for (const request of requests) {
      replies.push(call(request));
      // Long enough for it to be queued, and too short for the batch to begin.
      await Promise.resolve().then(() => new Promise((resolve) => process.nextTick(resolve)));
    }
    return Promise.all(replies);
  }
  return { ...served, call, together };
}

function drawRequests(seed) {
  const { below, pick } = seeded(seed);
  const account = () => pick(["a", "b", "c", "d"]);
  const name = () => pick(["x", "y", "z", null]);
  const move = () => [
    "POST",
    "/moves",
    { id: `m${below(30)}`, from: account(), to: account(), amount: below(15) },
  ];
  return Array.from({ length: 150 }, () =>
    pick([
      () => ["POST", "/accounts", { id: account(), name: name() }],
      () => ["PATCH", `/accounts/${account()}`, { balance: below(20) - 3 }],
      () => ["PATCH", `/accounts/${account()}`, { name: name() }],
      () => ["PATCH", `/accounts/${account()}`, { balance: 7 }, `key ${below(5)}`],
      () => ["DELETE", `/accounts/${account()}`],
      () => ["DELETE", `/moves/m${below(30)}`],
      move,
      move,
    ])(),
  );
}

/** A record with a client's id starts at a random revision, so tags are compared by record and count from there. */
function withCountedTags(replies) {
  const starts: number[] = [];
  function count(text: string) {
    const revision = Number(text);
    const isStart = (start) => revision >= start && revision <= start + replies.length;
    if (!starts.some(isStart)) starts.push(revision);
    const record = starts.findIndex(isStart);
    return `${record}+${revision - starts[record]}`;
  }
  return replies.map((reply) => ({ ...reply, etag: reply.etag?.replace(/\d+/, count) }));
}

test.each([1, 2, 3])(
  "batched writes end as they would one by one, and refused ones leave nothing (seed %i)",
  async (seed) => {
    const [batched, serial, requests] = [await start(), await start(), drawRequests(seed)];
    const expected: any[] = [];
    for (const request of requests) expected.push(await serial.call(request));
    const unrefused = await start();
    for (const [at, request] of requests.entries())
      if (expected[at].status < 400) await unrefused.call(request);
    expect(new Set(expected.map(({ status }) => status))).toEqual(new Set([200, 201, 204, 404, 409, 422]));
    expect(withCountedTags(await batched.together(requests))).toEqual(withCountedTags(expected));

    const stored = async ({ api }) => [
      await api.all("/accounts?limit=100"),
      await api.all("/moves?limit=100"),
      (await api.all("/events?limit=100")).map(({ type, data }) => [type, data]),
    ];
    expect(await stored(batched)).toEqual(await stored(unrefused));
    expect(batched.faults()).toEqual([]);
  },
);

test("a statement that the database refuses fails its own write, and no other of the batch", async () => {
  const { api, db, together, faults } = await start();
  await runSql(db, "CREATE UNIQUE INDEX by_hand ON account (balance)");
  const balances = [1, 2, 1, 3, 2, 4];
  const replies = await together(
    balances.map((balance, at) => ["POST", "/accounts", { id: `a${at}`, balance }]),
  );
  expect(replies.map(({ status }) => status)).toEqual([201, 201, 500, 201, 500, 201]);
  const kept = ["a5", "a3", "a1", "a0"];
  expect((await api.all("/accounts?limit=100")).map(({ id }) => id)).toEqual(kept);
  expect((await api.all("/events?limit=100")).map(({ data }) => data.id)).toEqual(kept);
  expect(faults()).toEqual([expect.stringMatching(/unique/i), expect.stringMatching(/unique/i)]);
});

test("a webhook gets the events of its batch from when it is made until it is deleted", async () => {
  const { api, db, together } = await start();
  const webhook = { url: (await receiver()).url, events: ["account.created"] };
  const { id } = await api.create("/webhooks", webhook);
  await together([
    ["POST", "/accounts", { id: "first" }],
    ["DELETE", `/webhooks/${id}`],
    ["POST", "/accounts", { id: "between" }],
    ["POST", "/webhooks", webhook],
    ["POST", "/accounts", { id: "last" }],
  ]);
  const rows = await runSql(
    db,
    "SELECT e.data FROM nf_delivery d JOIN nf_event e ON e.id = d.event ORDER BY d.nf_seq",
  );
  expect(rows.map(({ data }) => JSON.parse(data).id)).toEqual(["first", "last"]);
});

test("what a write read of its own changes is forgotten when it fails", async () => {
  const { database } = (await start()).service.engine;
  const meta = new KeyedTable("nf_meta", "key");
  const read = (sql) => meta.select(["value"], ["key"]).rows(sql, ["k"]);
  const undone = async (sql) => {
    await meta.insert(["key", "value"]).send(sql, ["k", "undone"]);
    throw new Error(`saw ${String(await read(sql))}`);
  };
  const outcomes = [undone, read].map((work) => database.write(work, "acme").catch(({ message }) => message));
  expect(await Promise.all(outcomes)).toEqual(["saw undone", []]);
});

test("a remembered read sees a change to any table or key that it reaches", async () => {
  const { database } = (await start()).service.engine;
  const [meta, rates] = [new KeyedTable("nf_meta", "key"), new KeyedTable("nf_rate", "name")];
  const read = meta.select(["value"], ["key"], rates.least("granted", ["name"]));
  const changes = [
    [meta.insert(["value", "key"]), ["first", "k"]],
    [rates.insert(["nf_tenant", "name", "ends_at", "granted"]), ["acme", "r", 9e15, 7]],
    [meta.upsert(["key"], ["value"]), ["k", "second"]],
    [meta.update(["value"], ["value"]), ["third", "second"]],
    [meta.update(["key"], ["key"]), ["away", "k"]],
    [meta.update(["key"], ["key"]), ["k", "away"]],
    [rates.delete(["nf_tenant"]), ["acme"]],
  ] as const;
  const seen = await database.write(async (sql) => {
    const answers = [await read.rows(sql, ["r", "k"])];
    for (const [change, parameters] of changes) {
      await change.send(sql, parameters);
      answers.push(await read.rows(sql, ["r", "k"]));
    }
    return answers.map(String);
  }, "acme");
  expect(seen).toEqual(["", "first,", "first,7", "second,7", "third,7", "", "third,7", "third,"]);
});

test("a timer that falls due in a batch fires before the next write to its record", async () => {
  const { api, together } = await start();
  for (const id of ["due", "other"]) await api.create("/holds", { id, until: "2031-01-01T00:00:00Z" });
  const replies = await together([
    ["PATCH", "/holds/due", { note: "first" }],
    ["PATCH", "/holds/due", { until: "2029-01-01T00:00:00Z" }],
    ["PATCH", "/holds/other", { note: "beside it" }],
    ["PATCH", "/holds/due", { note: "late" }],
  ]);
  expect(replies.map(({ body }) => body.status)).toEqual(["open", "open", "open", "lapsed"]);
});

test("ids that no column can hold do not disturb the rest of a batch", async () => {
  const { api, together, faults } = await start();
  await api.create("/accounts", { id: "a" });
  const replies = await together([
    ["PATCH", "/accounts/%00", { balance: 1 }],
    ["POST", "/moves", { id: "m", from: "\u0000", to: { a: 1 }, amount: 1 }],
    ["PATCH", "/accounts/a", { balance: 2 }],
  ]);
  expect(replies.map(({ status }) => status)).toEqual([404, 422, 200]);
  expect(faults()).toEqual([]);
});

test("a read sees what another connection committed just before it was asked for", async () => {
  const { api, db, call } = await start();
  await api.create("/accounts", { id: "a" });
  for (let balance = 1; balance <= 3; balance++) {
    await runSql(db, `UPDATE account SET balance = ${balance}`);
    const pages = await Promise.all([call(["GET", "/accounts"]), call(["GET", "/accounts"])]);
    expect(pages.map(({ body }) => body.data[0].balance)).toEqual([balance, balance]);
  }
});
