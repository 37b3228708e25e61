import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serveOrders } from "../support/orders.js";
import { receiver } from "../support/receiver.js";

test("an order goes from creation to refund, and the official verifier accepts its webhooks", async () => {
  const { api, as, customer, faults } = await serveOrders();
  const hooks = await receiver();
  const { secret } = await api.create("/v1/webhooks", { url: hooks.url, events: ["*"] });

  const created = await api.post("/v1/orders", { customer: customer.id, amount: 1000, note: "🎁 gift" });
  const path = `/v1/orders/${created.body.id}`;
  expect(created.headers.get("location")).toBe(path);
  expect(created.body).toEqual({
    id: expect.stringMatching(/^ord_[0-9A-Za-z]{24}$/),
    customer: customer.id,
    amount: 1000,
    currency: "usd",
    note: "🎁 gift",
    tags: null,
    metadata: null,
    refunded: 0,
    tracking: null,
    paid_at: null,
    status: "pending",
    created_at: expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/),
    updated_at: created.body.created_at,
  });
  const refund = (amount) => api.post("/v1/refunds", { order: created.body.id, amount });
  expectError(await refund(1), 409, "order_not_paid");

  const paid = (await api.post(`${path}/pay`)).body;
  expect(paid).toMatchObject({ status: "paid", paid_at: paid.updated_at });
  expectError(await api.patch(path, { note: "late" }), 409, "invalid_state");
  expectError(await api.post(`${path}/ship`, { tracking: "T1" }), 403, "forbidden");
  const warehouse = await as({ roles: ["warehouse"] });
  expectViolations(await warehouse.post(`${path}/ship`), "/tracking required");
  expect((await warehouse.post(`${path}/ship`, { tracking: "T1" })).body).toMatchObject({
    status: "shipped",
    tracking: "T1",
  });

  expect((await refund(400)).status).toBe(201);
  const tooLarge = await refund(601);
  expect(tooLarge.headers.get("content-type")).toBe("application/problem+json");
  expect(tooLarge.body).toEqual({
    type: "about:blank",
    title: "Unprocessable Entity",
    status: 422,
    detail: "Refunds cannot exceed the order's amount.",
    code: "refund_too_large",
    request_id: tooLarge.headers.get("request-id"),
  });
  expect((await api.get(path)).body.refunded).toBe(400);

  const events = await api.all("/v1/events?sort=created_at&limit=2");
  expect(events.map(({ type }) => type)).toEqual([
    "order.created",
    "order.paid",
    "order.shipped",
    "refund.created",
    "order.updated",
  ]);
  expect(events[0]).toEqual({
    id: events[0].id,
    type: "order.created",
    timestamp: created.body.created_at,
    data: created.body,
  });
  await expect.poll(() => hooks.requests.length).toBe(5);
  for (const { body, headers } of hooks.requests) {
    expect(new Webhook(secret).verify(body, headers)).toEqual(
      events.find(({ id }) => id === headers["webhook-id"]),
    );
    expect(() => new Webhook(secret).verify(`${body} `, headers)).toThrow("No matching signature");
  }
  expect(faults()).toEqual([]);
});
