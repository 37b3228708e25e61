// A parent with many children has its counts and sums kept running. They must be what counting afresh would give.
import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { copyRecord, countRows } from "../support/copies.js";
import { runSql } from "../support/database.js";
import { seeded } from "../support/random.js";
import { serve, serveOpen } from "../support/service.js";

const shop = (computed = true, more = "") => `
resources:
  order:
    fields:
      cap: { type: integer, required: true, default: 100000 }
      ${
        computed
          ? `count: { type: integer, computed: =self.lines.count() }
      big: { type: integer, computed: "=self.lines.count(l, l.qty > 5)" }
      total: { type: decimal, scale: 2, computed: "=self.lines.sum(l, l.price * l.qty)" }
      gross: { type: decimal, scale: 2, computed: "=self.lines.filter(l, l.qty != 3).sum(l, l.gross)" }
      free: { type: boolean, computed: "=self.lines.exists(l, l.price == 0)" }
      single: { type: boolean, computed: "=self.lines.all(l, l.qty == 1)" }`
          : ""
      }
    children: { lines: { resource: line, create: true, limit: 400 } }
    ${computed ? `invariants: { capped: { that: "=self.lines.sum(l, l.qty) <= self.cap" } }` : ""}
  line:
    fields:
      order: { type: ref, to: order, required: true, filter: true }
      qty: { type: integer, required: true, default: 1 }
      price: { type: decimal, scale: 2, required: true, default: 1.25 }
      gross: { type: decimal, scale: 2, computed: =self.price * 2 }
${more}`;

/** An order with so many lines, stored before any has been counted. */
async function stock({ api, db }, count) {
  const { id: order } = await api.create("/orders");
  const { id } = await api.create("/lines", { order });
  await copyRecord(db, "line", id, count - 1);
  return { order, line: id };
}

async function countAfresh(db, order) {
  const rows = await runSql(db, `SELECT qty, price FROM line WHERE "order" = '${order}'`);
  const lines = rows.map(({ qty, price }) => ({ qty: Number(qty), cents: Math.round(price * 100) }));
  const add = (term) => (lines.reduce((sum, line) => sum + term(line), 0) / 100).toFixed(2);
  return {
    count: lines.length,
    big: lines.filter(({ qty }) => qty > 5).length,
    total: add(({ qty, cents }) => qty * cents),
    gross: add(({ qty, cents }) => (qty === 3 ? 0 : 2 * cents)),
    free: lines.some(({ cents }) => cents === 0),
    single: lines.every(({ qty }) => qty === 1),
  };
}

test("totals follow random writes, also those that come while they are first counted or are refused", async () => {
  // So few records that no request could have loaded the lines.
  const served = await serveOpen(shop(true, "limits: { records: 100 }"));
  const { api, db, faults } = served;
  const families = [await stock(served, 1700), await stock(served, 600)];
  const { below } = seeded(7);
  async function write() {
    const [{ line }, { order }] = [families[below(2)], families[below(2)]];
    const path = `/lines/${line}_${1 + below(599)}`;
    const fields = { qty: below(9) === 0 ? 200_000 : below(9), price: `${below(3)}.${below(2) * 5}0` };
    const reply = await [
      () => api.post("/lines", { order, ...fields }),
      () => api.patch(path, fields),
      () => api.patch(path, { order }),
      () => api.delete(path),
    ][below(4)]();
    expect([200, 201, 204, 404, 422], reply.text).toContain(reply.status);
  }
  for (let round = 0; round < 6; round++) {
    await Promise.all(Array.from({ length: 20 }, write));
    for (const { order } of families)
      expect((await api.get(`/orders/${order}`)).body).toMatchObject(await countAfresh(db, order));
  }
  expect(await countRows(db, "line WHERE qty > 100")).toBe(0);
  expect(faults()).toEqual([]);
});

test("a tally that is being made follows writes on both sides of where it has got to", async () => {
  const served = await serveOpen(shop().replace(/invariants: .*/, "") + "limits: { records: 100 }");
  const { api, db } = served;
  const { order, line } = await stock(served, 3000);
  const reading = api.get(`/orders/${order}`);
  for (let at = 1; at < 3000; at += 250) await api.patch(`/lines/${line}_${at}`, { qty: 7 });
  expect((await reading).status).toBe(200);
  expect((await api.get(`/orders/${order}`)).body).toMatchObject({
    ...(await countAfresh(db, order)),
    big: 12,
  });
});

test("an invariant holds to the unit when many write at once", async () => {
  const served = await serveOpen(shop());
  const { api } = served;
  const { order } = await stock(served, 300);
  await api.patch(`/orders/${order}`, { cap: 310 });
  const replies = await Promise.all(Array.from({ length: 30 }, () => api.post("/lines", { order })));
  expect(replies.filter(({ status }) => status === 201)).toHaveLength(10);
  expect((await api.get(`/orders/${order}`)).body.count).toBe(310);
});

test("a parent can be made with many children, and an emptied one has no tally left", async () => {
  const { api, db } = await serveOpen(shop());
  const made = await api.create("/orders", { lines: Array.from({ length: 210 }, () => ({})) });
  expect(made).toMatchObject({ count: 210, total: "262.50" });
  expect((await api.get("/orders")).body.data).toMatchObject([{ count: 210 }]);
  expect(await countRows(db, "nf_tally WHERE parent <> ''")).toBe(1);
  await Promise.all((await api.all("/lines?limit=100")).map(({ id }) => api.delete(`/lines/${id}`)));
  expect((await api.get(`/orders/${made.id}`)).body).toMatchObject({ count: 0, total: "0.00", single: true });
  expect(await countRows(db, "nf_tally WHERE parent <> ''")).toBe(0);
});

test("a spec that keeps other totals, or none, leaves no stale ones behind", async () => {
  const plain = shop().replace(/invariants: .*/, "");
  const first = await serveOpen(plain);
  const { db } = first;
  const { order } = await stock(first, 300);
  const expectRight = async () =>
    expect((await first.api.get(`/orders/${order}`)).body).toMatchObject(await countAfresh(db, order));
  await expectRight();
  for (const spec of [
    shop(false),
    plain.replace("l.qty > 5", "l.qty > 6"),
    plain.replace("self.price * 2", "self.price * 3"),
  ]) {
    const other = await serveOpen(spec, { db });
    await other.api.create("/lines", { order, qty: 6 });
    await other.api.get(`/orders/${order}`);
    await expectRight();
    await other.stop();
  }
});

test("totals show a caller only the children that they may see, and each tenant its own", async () => {
  const { api, as, db } = await serve(`
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, line.get: =self.order.owner == caller.id, note.get: =self.author == caller.id }
resources:
  order:
    id: { kind: client }
    fields:
      owner: { type: string, required: true }
      line_count: { type: integer, computed: =self.lines.count() }
      note_count: { type: integer, computed: =self.notes.count() }
    children: { lines: { resource: line }, notes: { resource: note } }
  line: { fields: { order: { type: ref, to: order, required: true } } }
  note: { fields: { order: { type: ref, to: order, required: true }, author: { type: string, required: true } } }`);
  const [ann, stranger] = [await as({ subject: "ann" }), await as({ tenant: "other", subject: "ann" })];
  for (const caller of [ann, stranger]) await caller.create("/orders", { id: "o", owner: "ann" });
  await copyRecord(db, "line", (await ann.create("/lines", { order: "o" })).id, 299);
  await copyRecord(db, "note", (await ann.create("/notes", { order: "o", author: "ann" })).id, 299, {
    author: "CASE WHEN nf_n < 10 THEN 'ann' ELSE 'bob' END",
  });
  expect((await ann.get("/orders/o")).body).toMatchObject({ line_count: 300, note_count: 10 });
  expect((await api.get("/orders/o")).body).toMatchObject({ line_count: 0, note_count: 0 });
  await stranger.create("/lines", { order: "o" });
  expect((await stranger.get("/orders/o")).body.line_count).toBe(1);
  expect((await ann.get("/orders/o")).body.line_count).toBe(300);
});

test("what cannot be kept running is loaded, up to the limit", async () => {
  const spec = shop(false).replace(
    "      cap:",
    `      rel: { type: integer, computed: "=self.lines.sum(l, l.qty * self.cap)" }\n      cap:`,
  );
  const served = await serveOpen(`${spec}limits: { records: 1000 }`);
  const [fits, exceeds] = [await stock(served, 700), await stock(served, 1100)];
  expect((await served.api.get(`/orders/${fits.order}`)).body.rel).toBe(70_000_000);
  const refused = await served.api.get(`/orders/${exceeds.order}`);
  expectError(refused, 400, "malformed_request");
  expect(refused.body.detail).toContain("more than 1000 records at once (limits.records)");
});

test("holds that have all expired count for nothing, at once", async () => {
  const clock = { offset: 0, now: () => Date.now() + clock.offset, ahead: () => [] };
  const { api, db, faults } = await serveOpen(
    `
resources:
  show:
    children: { holds: { resource: hold, create: true, limit: 400 } }
    invariants: { seats: { that: "=self.holds.count(h, h.status == 'held') <= 350" } }
  hold: { fields: { show: { type: ref, to: show, required: true } } }
states:
  hold:
    status: { values: [held, expired], initial: held, transitions: { expire: { from: held, to: expired, after: 1h } } }`,
    { clock },
  );
  const { id: show } = await api.create("/shows", { holds: Array.from({ length: 350 }, () => ({})) });
  expectError(await api.post("/holds", { show }), 422, "validation_failed");
  // No worker is told of this clock, so the writes themselves must fire the timers.
  clock.offset = 2 * 3_600_000;
  await Promise.all([1, 2, 3].map(() => api.create("/holds", { show })));
  expect(await countRows(db, "hold WHERE status = 'held'")).toBe(3);
  expect(faults()).toEqual([]);
});

test("children that one write loads again and again count for little", async () => {
  const { api } = await serveOpen(`
resources:
  order:
    fields: { squares: { type: integer, readOnly: true } }
    children: { lines: { resource: line, create: true } }
  line:
    fields: { order: { type: ref, to: order, required: true }, q: { type: integer, required: true } }
    operations:
      create: { effects: [{ update: =self.order, set: { squares: "=self.order.lines.sum(l, l.q * l.q)" } }] }
limits: { records: 400 }`);
  const lines = Array.from({ length: 80 }, () => ({ q: 3 }));
  expect((await api.create("/orders", { lines })).squares).toBe(720);
});
