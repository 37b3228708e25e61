// On PostgreSQL, each race is spread over two nodes.
import { expect, test } from "vitest";
import { example } from "../support/files.js";
import { serveNodes, tally, times } from "../support/nodes.js";
import { seeded } from "../support/random.js";
import { SPEC } from "../support/reference.js";

async function serveOrders() {
  const { api } = await serveNodes(example("orders"));
  const customer = await api.create("/v1/customers", { email: "ada@example.com" });
  return { api, customer, order: () => api.create("/v1/orders", { customer: customer.id, amount: 1000 }) };
}

test("of 30 concurrent pay calls exactly one wins", async () => {
  const { api, order } = await serveOrders();
  const { id } = await order();
  expect(tally(await times(30, () => api.post(`/v1/orders/${id}/pay`)))).toEqual({ 200: 1, 409: 29 });
  expect(await api.all("/v1/events?type=order.paid")).toHaveLength(1);
});

test("concurrent refunds never exceed the order", async () => {
  const { api, order } = await serveOrders();
  const { id } = await order();
  await api.post(`/v1/orders/${id}/pay`);
  expect(tally(await times(25, () => api.post("/v1/refunds", { order: id, amount: 150 })))).toEqual({
    201: 6,
    422: 19,
  });
  expect((await api.get(`/v1/orders/${id}`)).body.refunded).toBe(900);
  expect(await api.all("/v1/refunds")).toHaveLength(6);
});

test("concurrent creates with one unique value store one record", async () => {
  const { api } = await serveOrders();
  expect(tally(await times(20, () => api.post("/v1/customers", { email: "same@example.com" })))).toEqual({
    201: 1,
    409: 19,
  });
});

test("concurrent repeats of one idempotency key create one order", async () => {
  const { api, customer } = await serveOrders();
  const replies = await times(20, () =>
    api.post("/v1/orders", { customer: customer.id, amount: 5 }, { "idempotency-key": "k" }),
  );
  const [only, ...others] = await api.all("/v1/orders");
  expect(others).toEqual([]);
  expect(replies.map(({ body }) => body.id)).toEqual(replies.map(() => only.id));
});

test("of concurrent updates with one ETag exactly one wins", async () => {
  const { api, order } = await serveOrders();
  const path = `/v1/orders/${(await order()).id}`;
  const etag = (await api.get(path)).headers.get("etag");
  expect(
    tally(await times(20, (index) => api.patch(path, { amount: index + 1 }, { "if-match": etag }))),
  ).toEqual({ 200: 1, 412: 19 });
});

test("a delete never wins against a new ref to the same record", async () => {
  const { api } = await serveOrders();
  const outcomes = await times(20, async (index) => {
    const { id } = await api.create("/v1/customers", { email: `c${index}@example.com` });
    const replies = await Promise.all([
      api.post("/v1/orders", { customer: id, amount: 1 }),
      api.delete(`/v1/customers/${id}`),
    ]);
    return replies.map(({ status }) => status).join();
  });
  expect(outcomes.filter((outcome) => outcome !== "201,409" && outcome !== "422,204")).toEqual([]);
});

test("paging events oldest first, while they are written, skips none", async () => {
  const { api, order } = await serveOrders();
  await order();
  let written = false;
  const writing = times(10, async () => {
    for (let count = 0; count < 20; count++) await order();
  }).then(() => (written = true));
  const seen = new Set<string>();
  for (let cursor = "", last = false; !last;) {
    const complete = written;
    const { body } = await api.get(`/v1/events?sort=created_at&limit=2${cursor}`);
    for (const { id } of body.data) seen.add(id);
    if (body.has_more) cursor = `&cursor=${body.next_cursor}`;
    last = complete && !body.has_more;
  }
  await writing;
  expect(seen.size).toBe(201);
});

test("1,000 concurrent transfers among four accounts neither make nor lose money, and none fails", async () => {
  const { api, faults } = await serveNodes(SPEC);
  const ids = await times(4, async (index) => (await api.create("/accounts", { name: `a${index}` })).id);
  const { pick, below } = seeded(1);
  const replies = await times(1000, () =>
    api.post("/transfers", { from: pick(ids), to: pick(ids), amount: 1 + below(8) }),
  );
  const transfers = await api.all("/transfers?limit=100");
  expect(tally(replies)).toEqual({ 201: transfers.length, 422: 1000 - transfers.length });
  const sum = (side, id) =>
    transfers.reduce((total, each) => total + (each[side] === id ? each.amount : 0), 0);
  for (const { id, balance } of await api.all("/accounts")) {
    expect(balance).toBe(10 + sum("to", id) - sum("from", id));
    expect(balance).toBeGreaterThanOrEqual(0);
  }
  expect(faults()).toEqual([]);
}, 120_000);

test("of 50 concurrent bookings that overlap, exactly one is made", async () => {
  const { api } = await serveNodes(`
ninefold: 1
auth: none
resources:
  booking:
    fields:
      room: { type: string, required: true }
      from: { type: integer, required: true }
      to: { type: integer, required: true }
    invariants:
      free: { exclusive: { from: from, to: to, per: room }, else: taken }
errors:
  codes:
    taken: { status: 409, message: The room is taken. }`);
  const replies = await times(50, (index) =>
    api.post("/bookings", { room: "a", from: index, to: 50 + index }),
  );
  expect(tally(replies)).toEqual({ 201: 1, 409: 49 });
  expect(await api.all("/bookings")).toHaveLength(1);
});
