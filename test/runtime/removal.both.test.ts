// A deletion that is too much for one commit is gone for readers at once, and removed in batches.
import { expect, test } from "vitest";
import { fireTimer } from "../../src/runtime/engine/fire.js";
import { listDueTimers } from "../../src/store/timers.js";
import { expectError } from "../support/client.js";
import { copyRecord, countRows } from "../support/copies.js";
import { freshDatabase } from "../support/database.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const DAY = 86_400_000;

const specWith = ({ line = "", other = "", limits = "{ records: 100 }" } = {}) => `
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $event.*: true }
resources:
  store:
    fields:
      sold: { type: integer, required: true, default: 0 }
      line_count: { type: integer, computed: =self.lines.count() }
    children: { lines: { resource: line } }
    ${other}
  order:
    history: true
    fields: { code: { type: string, unique: true }, touched: { type: integer, required: true, default: 0 } }
    children: { lines: { resource: line } }
    invariants: { whole: { that: "=self.lines.count() != 7" } }
  line:
    fields:
      order: { type: ref, to: order, required: true, onDelete: cascade, filter: true }
      store: { type: ref, to: store, required: true }
      locked: { type: boolean, required: true, default: false }
    ${line}
  remark:
    fields:
      line: { type: ref, to: line, onDelete: cascade }
      reply_to: { type: ref, to: remark, onDelete: cascade }
  claim: { fields: { line: { type: ref, to: line } } }
  pin: { fields: { order: { type: ref, to: order, onDelete: unset } } }
events: { types: { order.changed: order.update, order.deleted: order.delete, line.deleted: line.delete } }
limits: ${limits}`;

/** Its clock is ahead and no worker knows, so a removal goes on only when the test says. */
async function stock(spec, count = 300) {
  const served = await serve(spec, { clock: { now: () => Date.now() + DAY, ahead: () => [] } });
  const { api, db, service } = served;
  const { id: store } = await api.create("/stores");
  const [order, kept] = [(await api.create("/orders", { code: "a" })).id, (await api.create("/orders")).id];
  const [line, keptLine] = [
    (await api.create("/lines", { order, store })).id,
    (await api.create("/lines", { order: kept, store })).id,
  ];
  await copyRecord(db, "line", line, count - 1);
  async function step() {
    const [timer] = await listDueTimers(service.engine.database.reader, Date.now() + 2 * DAY, 1, "acme");
    return timer !== undefined && (await fireTimer(service.engine, timer));
  }
  const finish = async () => {
    while (await step());
  };
  return { ...served, store, order, kept, line, keptLine, step, finish };
}

const idsOf = async (api, path) => (await api.all(path)).map(({ id }) => id);

test("the whole family is gone at once, and each record then goes through its own delete", async () => {
  const effects = `operations: { delete: { effects: [{ update: =self.store, set: { sold: =self.store.sold + 1 } }, { update: =self.order, set: { touched: =self.order.touched + 1 } }] } }`;
  const { api, db, store, order, kept, line, keptLine, step, finish, faults } = await stock(
    specWith({ line: effects }),
  );
  const remark = await api.create("/remarks", { line: `${line}_299` });
  const reply = await api.create("/remarks", {
    reply_to: (await api.create("/remarks", { reply_to: remark.id })).id,
  });
  const keptRemark = await api.create("/remarks", { line: keptLine });
  const pin = await api.create("/pins", { order });
  expect((await api.get(`/stores/${store}`)).body.line_count).toBe(301);

  const headers = { "idempotency-key": "once" };
  expect((await api.delete(`/orders/${order}`, headers)).status).toBe(204);
  expect(await countRows(db, "line")).toBe(301);
  for (let round = 0; round < 2; round++, await step()) {
    for (const path of [`/orders/${order}`, `/lines/${line}_298`, `/remarks/${reply.id}`]) {
      expectError(await api.get(path), 404, "not_found");
      expectError(await api.patch(path, {}), 404, "not_found");
      expectError(await api.delete(path), 404, "not_found");
    }
    expect(await Promise.all(["/orders", "/lines", "/remarks"].map((path) => idsOf(api, path)))).toEqual([
      [kept],
      [keptLine],
      [keptRemark.id],
    ]);
    expect((await api.get(`/stores/${store}?expand=lines`)).body).toMatchObject({
      line_count: 1,
      lines: [{ id: keptLine }],
    });
    expectError(await api.post("/lines", { order, store }), 422, "validation_failed");
    expectError(await api.post("/claims", { line: `${line}_298` }), 422, "validation_failed");
    expect((await api.post("/orders", { code: "a" })).body.detail).toMatch(/is taken|still being removed/);
    expect((await api.delete(`/orders/${order}`, headers)).status).toBe(204);
  }
  expect(await countRows(db, "line")).toBeLessThan(301);

  await finish();
  const counts = ['"order"', "line", "remark", "nf_timer"].map((table) => countRows(db, table));
  expect(await Promise.all(counts)).toEqual([1, 1, 1, 0]);
  expect((await api.get(`/stores/${store}`)).body).toMatchObject({ sold: 300, line_count: 1 });
  expect((await api.get(`/pins/${pin.id}`)).body.order).toBe(null);
  const types = ["line.deleted", "order.deleted", "order.changed"];
  expect(await Promise.all(types.map((type) => countRows(db, `nf_event WHERE type = '${type}'`)))).toEqual([
    300, 1, 0,
  ]);
  expect(await countRows(db, "nf_event WHERE type = 'order.deleted' AND actor = '$system'")).toBe(0);
  await api.create("/orders", { code: "a" });
  expect(faults()).toEqual([]);
});

test("one that fits in a commit is removed in it", async () => {
  const { api, db, order } = await stock(specWith({ limits: "{}" }));
  expect((await api.delete(`/orders/${order}`)).status).toBe(204);
  expect([await countRows(db, "line"), await countRows(db, "nf_timer")]).toEqual([1, 0]);
});

test("a removal of more than a write may change goes on after a restart, beside other tenants", async () => {
  const spec = specWith({ limits: "{}" })
    .replace(", line.deleted: line.delete", "")
    .replace(/  (remark|claim):(.|\n)*?(?=  pin)/, "");
  const { api, db, order, stop } = await stock(spec, 10_001);
  expect((await api.delete(`/orders/${order}`)).status).toBe(204);
  await stop();
  const again = await serve(spec, { db });
  await (await again.as({ tenant: "other" })).create("/orders", { code: "a" });
  again.clock.advance(2 * DAY);
  await expect.poll(() => countRows(db, '"order"'), { interval: 200, timeout: 50_000 }).toBe(2);
  expect(await countRows(db, "line")).toBe(1);
  expect(again.faults()).toEqual([]);
});

async function expectRefused({ api, db, order }, status, code, detail) {
  const reply = await api.delete(`/orders/${order}`);
  expectError(reply, status, code);
  expect(reply.body.detail).toContain(detail);
  expect((await api.get(`/orders/${order}`)).status).toBe(200);
  expect([await countRows(db, "nf_timer"), await countRows(db, "nf_event")]).toEqual([0, 0]);
}

test("a child's require, or a ref to it, refuses the deletion before anything is gone", async () => {
  const stocked = await stock(
    specWith({
      line: `operations: { delete: { require: [{ that: "=!self.locked", else: invalid_state }] } }`,
    }),
  );
  const { api, order, line, keptLine } = stocked;
  await api.patch(`/lines/${keptLine}`, { locked: true });
  await api.create("/claims", { line: keptLine });
  await api.patch(`/lines/${line}_250`, { locked: true });
  await expectRefused(stocked, 409, "invalid_state", "line");
  await api.patch(`/lines/${line}_250`, { locked: false });
  const claim = await api.create("/claims", { line: `${line}_251` });
  await expectRefused(stocked, 409, "still_referenced", "claim");
  await api.delete(`/claims/${claim.id}`);
  expect((await api.delete(`/orders/${order}`)).status).toBe(204);
});

test.each([
  [
    "the rule stocked of store reads them",
    { other: `invariants: { stocked: { that: "=self.lines.count() < 999" } }` },
  ],
  [
    'cannot test the "require" of line.delete',
    {
      line: `operations: { delete: { require: [{ that: "=self.store.sold + 1 > 0", else: invalid_state }] } }`,
    },
  ],
])("what might object halfway refuses it: %s", async (detail, parts) => {
  await expectRefused(await stock(specWith(parts)), 422, "validation_failed", detail);
});

test("a removal whose effect is refused is reported, stays hidden, and goes on once it can", async () => {
  const { api, db, store, order, finish, step, observed } = await stock(
    specWith({
      line: "operations: { delete: { effects: [{ update: =self.store, set: { sold: =self.store.sold + 1 } }] } }",
      other: `invariants: { few: { that: "=self.sold <= 200" } }`,
    }),
  );
  await api.delete(`/orders/${order}`);
  await finish();
  for (let tries = 0; tries < 7; tries++) expect(await step()).toBe(false);
  expect(observed.at(-1)).toMatchObject({
    kind: "timer",
    operation: "order.delete",
    record: order,
    outcome: "retrying",
  });
  expect(await api.all(`/lines?order=${order}`)).toEqual([]);
  await api.patch(`/stores/${store}`, { sold: 0 });
  await finish();
  expect(await countRows(db, "line")).toBe(1);
});

const BANK = `
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $event.*: true }
resources:
  store:
    fields:
      sold: { type: integer, required: true, default: 0 }
      left: { type: integer }
      worth: { type: integer, computed: "=self.orders.sum(o, o.worth * 1)" }
    children: { orders: { resource: order } }
    invariants: { covered: { that: "=self.orders.sum(o, o.worth * 1) >= 0" } }
  order:
    fields:
      code: { type: string }
      store: { type: ref, to: store }
      worth: { type: integer, required: true, default: 0 }
      share: { type: integer, computed: "=self.worth == 0 ? 0 : 600 / self.lines.count()" }
    children: { lines: { resource: line } }
    operations:
      delete: { effects: [{ update: =self.store, set: { left: =self.lines.count() } }] }
  line:
    fields:
      order: { type: ref, to: order, required: true, onDelete: cascade }
      store: { type: ref, to: store, required: true }
    operations: { delete: { effects: [{ update: =self.store, set: { sold: =self.store.sold + 1 } }] } }
  claim: { fields: { order: { type: ref, to: order } } }
  pin:
    fields: { order: { type: ref, to: order, onDelete: unset }, firm: { type: boolean, required: true, default: false } }
    invariants: { attached: { that: "=!self.firm || has(self.order)" } }
  note:
    fields: { order: { type: ref, to: order, onDelete: unset }, step: { type: integer, required: true, default: 0 } }
    operations:
      update:
        effects:
          - { delete: =self.order, when: =self.step == 1 }
          - { create: claim, set: { order: =self.order }, when: =self.step == 2 }
events: { types: { order.deleted: order.delete } }
limits: { records: 100 }`;

const withoutPins = BANK.replace(/    invariants: { attached.*\n/, "");

test("a deleted record no longer covers its parent's invariant, and the total still runs", async () => {
  const { api, db, store, order, kept, finish } = await stock(withoutPins);
  await api.patch(`/orders/${kept}`, { store });
  await copyRecord(db, "order", kept, 250);
  await api.patch(`/orders/${order}`, { store, worth: 100 });
  expect((await api.delete(`/orders/${order}`)).status).toBe(204);
  expect((await api.get(`/stores/${store}`)).body.worth).toBe(0);
  expectError(await api.patch(`/orders/${kept}`, { worth: -50 }), 422, "validation_failed");
  expect((await api.patch(`/orders/${kept}`, { worth: 5 })).status).toBe(200);
  await finish();
  expect((await api.get(`/stores/${store}`)).body.worth).toBe(5);
  expect(await countRows(db, "nf_timer")).toBe(0);
});

test("the effects of a deletion find no children left, however many there were", async () => {
  const { api, store, order } = await stock(withoutPins);
  await api.patch(`/orders/${order}`, { store });
  expect((await api.delete(`/orders/${order}`)).status).toBe(204);
  expect((await api.get(`/stores/${store}`)).body.left).toBe(0);
});

test("effects of other records neither delete a deleted one again nor point to it", async () => {
  const { api, db, order, finish } = await stock(withoutPins);
  const note = await api.create("/notes", { order });
  await api.delete(`/orders/${order}`);
  expect((await api.patch(`/notes/${note.id}`, { step: 1 })).status).toBe(200);
  expect(await countRows(db, "nf_event")).toBe(1);
  expectError(await api.patch(`/notes/${note.id}`, { step: 2 }), 422, "validation_failed");
  await finish();
  expect(await countRows(db, "nf_timer")).toBe(0);
});

test("a last child that deletes its parent does not delete it twice", async () => {
  const effect = `{ delete: =self.order, when: "=self.order.lines.count() == 0" }`;
  const { api, db, order, finish } = await stock(
    specWith({ line: `operations: { delete: { effects: [${effect}] } }` }).replace(/ +invariants: .*\n/, ""),
  );
  await api.delete(`/orders/${order}`);
  await finish();
  const counts = ["line", "nf_timer", "nf_event WHERE type = 'order.deleted'"].map((from) =>
    countRows(db, from),
  );
  expect(await Promise.all(counts)).toEqual([1, 0, 1]);
});

test("what the effects of a removal may read stays until they have run", async () => {
  const { api, store, order, keptLine, finish } = await stock(withoutPins);
  await api.delete(`/lines/${keptLine}`);
  await api.delete(`/orders/${order}`);
  const refused = await api.delete(`/stores/${store}`);
  expectError(refused, 409, "still_referenced");
  expect(refused.body.detail).toContain("still being removed");
  await finish();
  expect((await api.get(`/stores/${store}`)).body.sold).toBe(301);
  expect((await api.delete(`/stores/${store}`)).status).toBe(204);
});

test("what only quiet rows point to can be deleted at once", async () => {
  const { api, store, order, keptLine } = await stock(specWith());
  await api.delete(`/lines/${keptLine}`);
  await api.delete(`/orders/${order}`);
  expect((await api.delete(`/stores/${store}`)).status).toBe(204);
});

test("an invariant that may need an unset ref refuses the deletion", async () => {
  const stocked = await stock(BANK);
  const { api, order } = stocked;
  const pin = await api.create("/pins", { order, firm: true });
  await expectRefused(stocked, 422, "validation_failed", "the rule attached of pin");
  await api.delete(`/pins/${pin.id}`);
  expect((await api.delete(`/orders/${order}`)).status).toBe(204);
});

test("events show the same during a removal as after it", async () => {
  const spec = withoutPins.replace(
    "order.deleted: order.delete }",
    `order.deleted: order.delete, line.deleted: { on: line.delete, body: { code: =self.order.code } } }`,
  );
  const { api, order, step, finish, faults } = await stock(spec, 120);
  await api.patch(`/orders/${order}`, { worth: 1 });
  await api.delete(`/orders/${order}`);
  await step();
  const during = await api.get("/events?limit=100");
  expect([during.status, faults()]).toEqual([200, []]);
  expect(during.body.data).toContainEqual({ code: "a" });
  await finish();
  expect(await api.all("/events?limit=100")).toEqual(expect.arrayContaining(during.body.data));
});

test("a tree that is deeper than a request may load is removed, with refs to its root", async () => {
  const { api, db, finish } = await stock(
    specWith().replace("      reply_to:", "      top: { type: ref, to: remark }\n      reply_to:"),
    2,
  );
  const { id } = await api.create("/remarks");
  await copyRecord(db, "remark", id, 150, {
    reply_to: "CASE WHEN nf_n = 1 THEN id ELSE id || '_' || (nf_n - 1) END",
    top: "id",
  });
  expect((await api.delete(`/remarks/${id}`)).status).toBe(204);
  await finish();
  expect([await countRows(db, "remark"), await countRows(db, "nf_timer")]).toEqual([0, 0]);
});

test("a removal whose events each copy a large record takes smaller batches", async () => {
  const spec = specWith({ limits: "{ body: 64kb, record: 64kb, reply: 128kb, records: 100 }" }).replace(
    "line.deleted: line.delete",
    "line.deleted: { on: line.delete, body: { code: =self.order.code } }",
  );
  const { api, db, order, finish } = await stock(spec.replace(/, unique: true| +invariants: .*\n/g, ""), 110);
  await api.patch(`/orders/${order}`, { code: "x".repeat(30_000) });
  expect((await api.delete(`/orders/${order}`)).status).toBe(204);
  expect(await countRows(db, "line")).toBe(111);
  await finish();
  const counts = ["line", "nf_timer", "nf_event WHERE type = 'line.deleted'"].map((from) =>
    countRows(db, from),
  );
  expect(await Promise.all(counts)).toEqual([1, 0, 110]);
});

test("an export from the middle of a removal loads, and the removal goes on from there", async () => {
  const spec = specWith().replace("count() != 7", "count() != 280");
  const stocked = await stock(spec);
  const { api, service, order, keptLine, step } = stocked;
  await api.delete(`/orders/${order}`);
  await step();
  await step();
  expect(await countRows(stocked.db, `line WHERE "order" = '${order}'`)).toBe(280);
  const db = await freshDatabase();
  await loadInto(db, service.model, await exportOf(stocked));
  const loaded = await serve(spec, { db });
  expect(await idsOf(loaded.api, "/lines")).toEqual([keptLine]);
  loaded.clock.advance(2 * DAY);
  await expect.poll(() => countRows(db, '"order"')).toBe(1);
  expect([await countRows(db, "line"), loaded.faults()]).toEqual([1, []]);
});
