import { expect, test } from "vitest";
import { serveOrders } from "../support/orders.js";

const times = (count, task) => Promise.all(Array.from({ length: count }, (_, index) => task(index)));
const tally = (replies) =>
  replies.reduce((counts, { status }) => ({ ...counts, [status]: (counts[status] ?? 0) + 1 }), {});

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
