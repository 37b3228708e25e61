import { expect, test } from "vitest";
import { example } from "../support/files.js";
import { serveOrders } from "../support/orders.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

test("a subscription outlives an event type that it names, and still gets the others", async () => {
  const [before, hooks] = [await serveOrders(), await receiver()];
  await before.api.create("/v1/webhooks", { url: hooks.url, events: ["order.shipped", "order.created"] });
  await before.stop();
  const { api } = await serve(example("orders").replace("    order.shipped: order.ship\n", ""), {
    db: before.db,
  });
  await api.create("/v1/orders", { customer: before.customer.id, amount: 1 });
  await expect.poll(() => hooks.events().map(({ type }) => type)).toEqual(["order.created"]);
});
